#include "device/resources.h"

#include "base/arena.h"
#include "base/lock.h"
#include "common/range_map.h"
#include "real/driver.h"
#include "report/summary.h"

#include <sched.h>
#include <stdatomic.h>
#include <sys/mman.h>

#define SMALLEST_BUFFER ((size_t)64)
#define PINNED_AT_ONCE MIB
enum { SIZE_CLASSES = 32 };

extern const char device_image[];

struct context_resources {
    CUmodule module;
    _Atomic CUfunction kernels[OWN_KERNELS];
    CUstream stream;
    // Under LOCK_JOBS.
    struct result_buffer uncut; // Pinned memory that no buffer has been cut from yet.
    struct result_buffer *unused[SIZE_CLASSES];
};

// These mark a context whose resources are being loaded, or could not be.
static struct context_resources *const IN_PROGRESS = (struct context_resources *)1;
static struct context_resources *const IMPOSSIBLE = (struct context_resources *)2;

// The driver loads each kernel when it is first asked for, and most runs need only two.
static CUresult load_kernel(struct context_resources *resources, enum own_kernel which) {
    static const char *const names[OWN_KERNELS] = {
        [OWN_MARKER] = "cudaguard_marker",     [OWN_PATTERNS] = "cudaguard_patterns",
        [OWN_EXCHANGE] = "cudaguard_exchange", [OWN_SCAN] = "cudaguard_scan",
        [OWN_CROWD] = "cudaguard_crowd",       [OWN_FILL_SHARED] = "cudaguard_fill_shared"};
    CUfunction kernel = NULL;
    CUresult result = driver.cuModuleGetFunction(&kernel, resources->module, names[which]);
    if (result == CUDA_SUCCESS) resources->kernels[which] = kernel;
    return result;
}

static struct pinned {
    struct range range;
    const struct pinned *older;
} * _Atomic newest_pinned;

static void note_pinned(struct range range) {
    struct pinned *pinned = arena_take(sizeof *pinned);
    if (!pinned) return;
    HOLD(LOCK_JOBS);
    *pinned = (struct pinned){range, newest_pinned};
    newest_pinned = pinned;
}

bool result_buffers_hold(uintptr_t address) {
    const struct pinned *pinned = newest_pinned;
    while (pinned && !range_holds(pinned->range, address)) pinned = pinned->older;
    return pinned != NULL;
}

// Our own pages rather than the driver's, so that they stay readable when the context ends.
static CUresult pin_pages(const struct context *context, size_t bytes, struct result_buffer *pages) {
    void *host = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (host == MAP_FAILED) return CUDA_ERROR_OUT_OF_MEMORY;
    USE_CONTEXT(context->handle);
    IGNORE_OTHER_CAPTURES();
    *pages = (struct result_buffer){host, .size = bytes};
    CUresult result = driver.cuMemHostRegister_v2(host, bytes, CU_MEMHOSTREGISTER_DEVICEMAP);
    if (result != CUDA_SUCCESS) {
        munmap(host, bytes);
        return result;
    }
    note_pinned((struct range){(uintptr_t)host, bytes});
    return driver.cuMemHostGetDevicePointer_v2(&pages->device, host, 0);
}

static CUresult load(const struct context *context, struct context_resources *resources) {
    USE_CONTEXT(context->handle);
    IGNORE_OTHER_CAPTURES();
    int lowest_priority = 0;
    int highest_priority = 0;
    driver.cuCtxGetStreamPriorityRange(&lowest_priority, &highest_priority);
    CUresult result = driver.cuModuleLoadData(&resources->module, device_image);
    if (!result) result = load_kernel(resources, OWN_MARKER);
    if (!result) result = load_kernel(resources, OWN_PATTERNS);
    if (!result)
        result =
            driver.cuStreamCreateWithPriority(&resources->stream, CU_STREAM_NON_BLOCKING, highest_priority);
    return result ? result : pin_pages(context, PINNED_AT_ONCE, &resources->uncut);
}

static struct context_resources *make_resources(const struct context *context) {
    struct context_resources *resources = arena_take(sizeof *resources);
    CUresult result = resources ? load(context, resources) : CUDA_ERROR_OUT_OF_MEMORY;
    if (result == CUDA_SUCCESS) return resources;
    summary_caveat("not checked: canaries on device %d, and no wait followed its kernels, because loading "
                   "cudaguard's own kernel gave error %d",
                   context->device, result);
    return IMPOSSIBLE;
}

static struct context_resources *resources_of(const struct context *context) {
    struct context_resources *resources = context->resources;
    return resources == IN_PROGRESS || resources == IMPOSSIBLE || context->ended ? NULL : resources;
}

bool context_load_resources(struct context *context) {
    struct context_resources *none = NULL;
    if (!context->resources && atomic_compare_exchange_strong(&context->resources, &none, IN_PROGRESS))
        context->resources = make_resources(context);
    for (uint64_t start = 0; context->resources == IN_PROGRESS; sched_yield()) {
        if (!start) start = clock_now();
        if (clock_now() - start > SECOND) break;
    }
    return resources_of(context) != NULL;
}

CUstream context_own_stream(const struct context *context) {
    const struct context_resources *resources = resources_of(context);
    return resources ? resources->stream : NULL;
}

CUfunction context_own_kernel(const struct context *context, enum own_kernel which) {
    struct context_resources *resources = resources_of(context);
    if (resources && !resources->kernels[which]) {
        USE_CONTEXT(context->handle);
        load_kernel(resources, which);
    }
    return resources ? resources->kernels[which] : NULL;
}

int context_fault_status(const struct context *context) {
    if (context->ended) return 0;
    USE_CONTEXT(context->handle);
    IGNORE_OTHER_CAPTURES();
    CUstream stream = context_own_stream(context);
    int status = (int)driver.cuStreamQuery(stream ? stream : CU_STREAM_PER_THREAD);
    return status_is_fatal(status) ? status : 0;
}

static unsigned size_class_of(size_t bytes) {
    unsigned size_class = 0;
    while (size_class < SIZE_CLASSES && SMALLEST_BUFFER << size_class < bytes) size_class++;
    return size_class;
}

// `fresh`, if given, takes the place of what was left uncut.
static struct result_buffer *reuse_or_cut(struct context_resources *resources, unsigned size_class,
                                          const struct result_buffer *fresh) {
    HOLD(LOCK_JOBS);
    struct result_buffer *buffer = resources->unused[size_class];
    struct result_buffer *uncut = &resources->uncut;
    size_t size = SMALLEST_BUFFER << size_class;
    if (fresh) *uncut = *fresh;
    if (buffer) {
        resources->unused[size_class] = buffer->next_unused;
    } else if (uncut->size >= size && (buffer = arena_take(sizeof *buffer))) {
        uncut->size -= size;
        *buffer = (struct result_buffer){(char *)uncut->host + uncut->size, uncut->device + uncut->size, size,
                                         resources};
    }
    return buffer;
}

struct result_buffer *result_buffer_take(const struct context *context, size_t bytes) {
    struct context_resources *resources = resources_of(context);
    unsigned size_class = size_class_of(bytes);
    if (!resources || size_class == SIZE_CLASSES) return NULL;
    struct result_buffer *buffer = reuse_or_cut(resources, size_class, NULL);
    struct result_buffer fresh;
    if (!buffer &&
        pin_pages(context, (SMALLEST_BUFFER << size_class) + PINNED_AT_ONCE, &fresh) == CUDA_SUCCESS)
        buffer = reuse_or_cut(resources, size_class, &fresh);
    return buffer;
}

void result_buffer_give(struct result_buffer *buffer) {
    if (!buffer) return;
    HOLD(LOCK_JOBS);
    struct result_buffer **list = &buffer->owner->unused[size_class_of(buffer->size)];
    buffer->next_unused = *list;
    *list = buffer;
}
