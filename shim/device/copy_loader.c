#include "device/copy_loader.h"

#include "base/arena.h"
#include "base/lock.h"
#include "device/device_job.h"
#include "device/device_pool.h"
#include "real/driver.h"
#include "state/handles.h"

#include <stdatomic.h>
#include <stdlib.h>

#define MOST_WORKSPACE_BYTES (64 * MIB)
#define MOST_SHADOW_BYTES (128 * MIB)

static atomic_int blockers;

// A stream that the context cannot have, as a green context may lack the default ones, has no work.
static bool stream_is_idle(CUstream stream) {
    CUresult status = driver.cuStreamQuery(stream);
    return status != CUDA_ERROR_NOT_READY && !status_is_fatal((int)status);
}

// LOCK_STREAM_USE keeps streams from being destroyed, and captures from beginning.
static bool is_idle(const void *context) {
    HOLD(LOCK_STREAM_USE);
    return !blockers && !streams_any_capturing() && stream_is_idle(CU_STREAM_LEGACY) &&
           stream_is_idle(CU_STREAM_PER_THREAD) && handles_every_stream(context, stream_is_idle);
}

bool context_becomes_idle(const struct context *context, uint64_t patience) {
    if (blockers || context->ended || context->fatal_status) return false;
    USE_CONTEXT(context->handle);
    IGNORE_OTHER_CAPTURES();
    return context_await(context, patience, is_idle, context);
}

void loader_count_blocker(int change) {
    HOLD(LOCK_COPY_LOADS);
    blockers += change;
}

static void refuse(struct kernel_copy *copy, const char *what, const char *name, CUresult result) {
    struct text detail = text_in(copy->reply.detail, sizeof copy->reply.detail);
    text_add(&detail, "%s%s gave error %d", what, name, result);
    copy->function = NULL;
}

static bool stock_memory(struct context *context, bool with_heap) {
    struct context_pools *pools = context->pools;
    if (!pools && (pools = arena_take(sizeof *pools))) {
        *pools = (struct context_pools){{context, MOST_WORKSPACE_BYTES}, {context, MOST_SHADOW_BYTES}};
        device_pool_stock(&pools->workspaces);
        context->pools = pools;
    }
    if (pools && with_heap && !pools->heap) {
        device_pool_stock(&pools->workspaces);
        pools->heap = device_buffer_take(&pools->workspaces, HEAP_SLOTS * sizeof(struct heap_block), true);
    }
    return pools && context_own_kernel(context, OWN_EXCHANGE);
}

static void load(struct kernel_copy *copy, struct context *context, CUmodule original) {
    CUresult result = CUDA_ERROR_OUT_OF_MEMORY;
    copy->variables = calloc(copy->reply.given_root_count + 1, sizeof *copy->variables);
    if (copy->variables && stock_memory(context, copy->reply.facts.uses_heap))
        result = driver.cuModuleLoadData(&copy->module, copy->cubin);
    if (!result) result = driver.cuModuleGetFunction(&copy->function, copy->module, copy->strings);
    if (result) refuse(copy, "loading it with checks", "", result);
    for (size_t i = 0; !result && i < copy->reply.given_root_count; i++) {
        const struct copy_root *root = &copy->roots[i];
        CUdeviceptr address = 0;
        if (root->root.kind != ROOT_VARIABLE) continue;
        result = driver.cuModuleGetGlobal_v2(&address, &copy->variables[i].size, original,
                                             copy_string(copy, root->symbol));
        copy->variables[i].start = address;
        if (result) refuse(copy, "looking for its variable ", copy_string(copy, root->readable_name), result);
    }
    free(copy->cubin);
    copy->cubin = NULL;
    copy->loaded = true;
}

void loader_load_ready(struct context *context) {
    if (!copies_may_await_loading()) return;
    HOLD(LOCK_COPY_LOADS);
    USE_CONTEXT(context->handle);
    IGNORE_OTHER_CAPTURES();
    CUmodule original;
    bool idle = true;
    for (struct kernel_copy *copy; idle && (copy = copies_next_to_load(context, &original));
         copy_release(copy))
        if ((idle = context_becomes_idle(context, 0))) load(copy, context, original);
}

// In a busy context the copy's code stays where it is.
void loader_drop_obsolete(void) {
    HOLD(LOCK_COPY_LOADS);
    struct context *context;
    for (struct kernel_copy *copy; (copy = copies_take_obsolete(&context));) {
        for (struct kernel_copy *next; copy; copy = next) {
            next = copy->next;
            if (copy->module && context_becomes_idle(context, 0)) {
                USE_CONTEXT(context->handle);
                driver.cuModuleUnload(copy->module);
            }
            copy_release(copy);
        }
    }
}

static int attribute_of(CUfunction function, CUfunction_attribute attribute) {
    int value = 0;
    driver.cuFuncGetAttribute(&value, attribute, function);
    return value;
}

static bool mirror_attribute(CUfunction copy, CUfunction original, CUfunction_attribute attribute) {
    int value = attribute_of(original, attribute);
    return value == attribute_of(copy, attribute) || !driver.cuFuncSetAttribute(copy, attribute, value);
}

static bool mirror_attributes(CUfunction copy, CUfunction original) {
    static const CUfunction_attribute mirrored[] = {CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT,
                                                    CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED,
                                                    CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_WIDTH,
                                                    CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_HEIGHT,
                                                    CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_DEPTH,
                                                    CU_FUNC_ATTRIBUTE_CLUSTER_SCHEDULING_POLICY_PREFERENCE};
    FOR_EACH_ITEM (attribute, mirrored)
        if (!mirror_attribute(copy, original, *attribute)) return false;
    return true;
}

// The checks may have added static shared memory, so this asks only for what the launch needs.
static bool allow_shared_memory(CUfunction copy, const struct launch *launch) {
    int needed = (int)launch->shape.shared_bytes;
    return needed <= attribute_of(copy, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES) ||
           driver.cuFuncSetAttribute(copy, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, needed) ==
               CUDA_SUCCESS;
}

static uint64_t resident_blocks(CUfunction function, const struct launch *launch) {
    int each = 0;
    driver.cuOccupancyMaxActiveBlocksPerMultiprocessor(&each, function, (int)dim3_volume(launch->shape.block),
                                                       launch->shape.shared_bytes);
    return (uint64_t)each *
           (uint64_t)driver_attribute(launch->context->device, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT);
}

// Blocks that wait for each other must all be on the GPU at once.
static bool relies_on_residence(const struct launch *launch) {
    struct kernel_facts facts = launch->kernel->facts;
    return launch->cooperative || facts.waits_for_memory;
}

// To grow the threads' stacks, the driver waits for the context.
static bool needs_larger_stack(CUfunction copy, CUfunction original) {
    size_t needed = (size_t)attribute_of(copy, CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES);
    size_t limit = 0;
    return needed > (size_t)attribute_of(original, CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES) &&
           driver.cuCtxGetLimit(&limit, CU_LIMIT_STACK_SIZE) == CUDA_SUCCESS && needed > limit;
}

enum copy_fit copy_adapt(const struct kernel_copy *copy, CUfunction original, const struct launch *launch) {
    uint64_t threads = dim3_volume(launch->shape.block);
    if (!launch_threads(launch) ||
        threads > (uint64_t)attribute_of(original, CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK) ||
        launch->shape.shared_bytes >
            (size_t)attribute_of(original, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES))
        return COPY_ORIGINAL_FAILS;
    if (threads > (uint64_t)attribute_of(copy->function, CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK) ||
        !mirror_attributes(copy->function, original) || !allow_shared_memory(copy->function, launch) ||
        (needs_larger_stack(copy->function, original) && !context_becomes_idle(launch->context, 0)))
        return COPY_TOO_LARGE;
    if (!relies_on_residence(launch)) return COPY_FITS;
    uint64_t blocks = dim3_volume(launch->shape.grid);
    uint64_t natively = resident_blocks(original, launch);
    if (launch->cooperative && blocks > natively) return COPY_ORIGINAL_FAILS;
    return resident_blocks(copy->function, launch) >= smaller(blocks, natively) ? COPY_FITS : COPY_TOO_LARGE;
}

// Registers are handed out eight at a time to each thread.
static size_t registers_given_to(CUfunction function) {
    return round_up((size_t)attribute_of(function, CU_FUNC_ATTRIBUTE_NUM_REGS), 8);
}

bool copy_becomes_equal(const struct kernel_copy *copy, CUfunction original) {
    enum { FREE_REGISTERS = 32 }; // With so many, a multiprocessor still holds all the threads that it can.
    static const CUfunction_attribute needs[] = {CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK,
                                                 CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES,
                                                 CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES};
    FOR_EACH_ITEM (need, needs)
        if (attribute_of(copy->function, *need) != attribute_of(original, *need)) return false;
    return (size_t)attribute_of(copy->function, CU_FUNC_ATTRIBUTE_NUM_REGS) <=
               larger(registers_given_to(original), FREE_REGISTERS) &&
           mirror_attributes(copy->function, original) &&
           mirror_attribute(copy->function, original, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES);
}

// Registers go to warps in fours.
unsigned copy_register_limit(CUfunction original, const struct launch *launch) {
    enum { REGISTER_FILE = 65536, MOST_EACH = 255, FEWEST_EACH = 24, FOUR_WARPS = 128 };
    size_t natively = registers_given_to(original);
    size_t threads = round_up(dim3_volume(launch->shape.block), 32);
    if (relies_on_residence(launch)) {
        size_t processors =
            (size_t)driver_attribute(launch->context->device, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT);
        size_t blocks = smaller(dim3_volume(launch->shape.grid), resident_blocks(original, launch));
        threads *= larger(round_up(blocks, larger(processors, 1)) / larger(processors, 1), 1);
    }
    size_t limit = round_down(REGISTER_FILE / round_up(threads, FOUR_WARPS), 8);
    return (unsigned)smaller(larger(larger(limit, natively), FEWEST_EACH), MOST_EACH);
}
