// Why a launch was refused: the limit that it broke, and the fix.
#include "check/explain.h"
#include "real/driver.h"
#include "real/objects.h"

struct refusal {
    struct finding *finding;
    const struct shape *shape;
    const struct kernel *kernel;
    CUdevice device;
    int status;
};

static unsigned limit(const struct refusal *refusal, CUdevice_attribute attribute) {
    return (unsigned)driver_attribute(refusal->device, attribute);
}

static int of_kernel(const struct refusal *refusal, CUfunction_attribute attribute) {
    return refusal->kernel ? kernel_attribute(refusal->kernel, attribute, refusal->device) : -1;
}

static bool explain_missing_code(const struct refusal *refusal) {
    bool too_new = refusal->status == CUDA_ERROR_UNSUPPORTED_PTX_VERSION;
    if (refusal->status != CUDA_ERROR_NO_BINARY_FOR_GPU && !too_new) return false;
    unsigned architecture = driver_architecture(refusal->device);
    refusal->finding->rule = RULE_NO_KERNEL_IMAGE;
    finding_extend_title(refusal->finding, "the program has no code for this GPU (sm_%u)%s", architecture,
                         too_new ? ", and its PTX is too new for the driver" : "");
    finding_help(refusal->finding, "build with -arch=sm_%u or -arch=native", architecture);
    return true;
}

static bool explain_empty(const struct refusal *refusal) {
    bool no_blocks = dim3_volume(refusal->shape->grid) == 0;
    if (!no_blocks && dim3_volume(refusal->shape->block) != 0) return false;
    finding_extend_title(refusal->finding, "its %s has a dimension of 0", no_blocks ? "grid" : "block");
    finding_help(
        refusal->finding,
        no_blocks
            ? "integer division rounds down: use (n + threads - 1) / threads, and skip the launch when n is 0"
            : "every dimension is at least 1, also the unused ones");
    return true;
}

static bool explain_dimension(const struct refusal *refusal, const char *what, dim3 size,
                              CUdevice_attribute first_limit) {
    unsigned sizes[] = {size.x, size.y, size.z};
    for (unsigned axis = 0; axis < 3; axis++) {
        unsigned most = limit(refusal, first_limit + axis);
        if (!most || sizes[axis] <= most) continue;
        finding_extend_title(refusal->finding, "its %s has %c = %u, and the limit is %u", what, "xyz"[axis],
                             sizes[axis], most);
        if ((int)sizes[axis] < 0)
            finding_help(refusal->finding, "as an int that is %d: a count has overflowed or gone negative",
                         (int)sizes[axis]);
        else
            finding_help(refusal->finding,
                         "put the long dimension in x, or let each thread loop over several elements");
        return true;
    }
    return false;
}

static bool explain_threads(const struct refusal *refusal) {
    uint64_t threads = dim3_volume(refusal->shape->block);
    uint64_t blocks = dim3_volume(refusal->shape->grid);
    unsigned most = limit(refusal, CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK);
    if (!most || threads <= most) return false;
    finding_extend_title(refusal->finding, "its block has %lu threads, and the limit is %u", threads, most);
    if (blocks <= most && blocks % 32 == 0)
        finding_help(refusal->finding,
                     "the grid and the block look swapped: the order is <<<blocks, threads>>>");
    else
        finding_help(refusal->finding,
                     "use a block of 256 threads, such as 16 x 16, and enough blocks to cover the data");
    return true;
}

static bool explain_registers(const struct refusal *refusal) {
    uint64_t threads = dim3_volume(refusal->shape->block);
    int most = of_kernel(refusal, CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK);
    if (most <= 0 || threads <= (uint64_t)most) return false;
    unsigned registers = (unsigned)of_kernel(refusal, CU_FUNC_ATTRIBUTE_NUM_REGS);
    finding_extend_title(refusal->finding, "its block has %lu threads, and this kernel allows %d", threads,
                         most);
    if (refusal->status == CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES)
        finding_help(refusal->finding,
                     "each thread takes %u registers of the block's %u: use at most %d threads, or add "
                     "__launch_bounds__(%lu)",
                     registers, limit(refusal, CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_BLOCK), most, threads);
    else
        finding_help(refusal->finding, "use at most %d threads, or raise the kernel's __launch_bounds__",
                     most);
    return true;
}

static bool explain_shared_memory(const struct refusal *refusal) {
    size_t asked = refusal->shape->shared_bytes;
    int allowed = of_kernel(refusal, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES);
    if (allowed < 0) allowed = (int)limit(refusal, CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK);
    if (asked <= (size_t)allowed) return false;
    int fixed = of_kernel(refusal, CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES);
    size_t possible = limit(refusal, CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN) -
                      (size_t)(fixed > 0 ? fixed : 0);
    finding_extend_title(refusal->finding, "it asks for %zu B of dynamic shared memory, and the limit is %d",
                         asked, allowed);
    if (asked <= possible)
        finding_help(
            refusal->finding,
            "raise it first: cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, %zu)",
            asked);
    else
        finding_help(refusal->finding,
                     "this GPU can give at most %zu B; the size is for one block, not the whole grid",
                     possible);
    return true;
}

static bool explain_cluster(const struct refusal *refusal) {
    dim3 grid = refusal->shape->grid;
    dim3 cluster = refusal->shape->cluster;
    if (!dim3_volume(cluster) || !(grid.x % cluster.x || grid.y % cluster.y || grid.z % cluster.z))
        return false;
    finding_extend_title(refusal->finding, "its grid is not a whole number of clusters");
    finding_help(refusal->finding, "round each dimension of the grid up to a multiple of the cluster's");
    return true;
}

static bool explain_cooperation(const struct refusal *refusal) {
    if (refusal->status != CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE) return false;
    finding_extend_title(refusal->finding, "a cooperative grid must fit on the GPU all at once");
    finding_help(refusal->finding,
                 "use at most %u times cudaOccupancyMaxActiveBlocksPerMultiprocessor blocks",
                 limit(refusal, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT));
    return true;
}

void explain_failed_launch(struct finding *finding, struct call *call) {
    const struct context *context = context_current();
    // cudart refuses some launches by itself, and then the driver layer has made no record.
    struct launch unseen = {.label = "a kernel", .shape = call->request.launch.shape, .stream = call->stream};
    if (!call->launch && call->request.launch.function)
        unseen.kernel = kernel_of(call->request.launch.function);
    const struct launch *launch = call->launch ? call->launch : &unseen;
    struct refusal refusal = {finding, &launch->shape, launch->kernel, context ? context->device : 0,
                              call->status};

    finding_start(finding, RULE_BAD_LAUNCH, call_stack(call), "%s did not run: ", launch_title(launch).text);
    name_kernel(finding, launch);
    finding_quote(finding, call_stack(call));
    bool explained =
        context &&
        (explain_missing_code(&refusal) || explain_empty(&refusal) || explain_threads(&refusal) ||
         explain_dimension(&refusal, "block", launch->shape.block, CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X) ||
         explain_dimension(&refusal, "grid", launch->shape.grid, CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X) ||
         explain_registers(&refusal) || explain_shared_memory(&refusal) || explain_cluster(&refusal) ||
         explain_cooperation(&refusal));
    if (!explained)
        finding_extend_title(finding, "%s",
                             call->reason ? call->reason : status_meaning(call->info->layer, call->status));
    finding_note(finding, "the launch was %s, and it returned %s", launch_configuration(launch).text,
                 status_name(call->info->layer, call->status));
}
