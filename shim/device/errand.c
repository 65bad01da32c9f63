#include "device/errand.h"

#include "base/arena.h"
#include "base/lock.h"
#include "device/dump.h"
#include "real/driver.h"
#include "report/summary.h"
#include "state/accesses.h"

#include <sched.h>
#include <stdatomic.h>
#include <sys/mman.h>

enum { ERRANDS = 1024 };
#define RECEIPT_BYTES (ERRANDS * MOST_BANDS * sizeof(struct band_receipt))
#define SHARED_BYTES (RECEIPT_BYTES + SNAPSHOTS * SNAPSHOT_BYTES)

extern const char device_image[];

struct errand {
    struct equipment *equipment;
    struct errand *next_idle;
    volatile struct band_receipt *receipts;
    atomic_size_t count;
    _Atomic uint64_t releases;
    unsigned char *snapshot;
};

struct equipment {
    CUmodule module;
    _Atomic CUfunction kernels[OWN_KERNELS];
    CUstream stream;
    ptrdiff_t device_offset; // From a receipt's host address to the one that kernels use.
    unsigned char *snapshots;
    atomic_uint snapshots_taken;
    struct errand *idle;
    struct errand errands[ERRANDS];
};

// These mark a context whose equipment is being made, or could not be.
static struct equipment *const IN_PROGRESS = (struct equipment *)1;
static struct equipment *const IMPOSSIBLE = (struct equipment *)2;

// The driver loads each kernel when it is first asked for, and most runs need only one.
static CUresult load_kernel(struct equipment *equipment, enum own_kernel which) {
    static const char *const names[OWN_KERNELS] = {[OWN_BANDS] = "cudaguard_bands",
                                                   [OWN_SCAN] = "cudaguard_scan",
                                                   [OWN_CROWD] = "cudaguard_crowd",
                                                   [OWN_FILL_SHARED] = "cudaguard_fill_shared"};
    CUfunction kernel = NULL;
    CUresult result = driver.cuModuleGetFunction(&kernel, equipment->module, names[which]);
    if (result == CUDA_SUCCESS) equipment->kernels[which] = kernel;
    return result;
}

static CUresult load(struct equipment *equipment, struct band_receipt *receipts) {
    CUdeviceptr on_device = 0;
    int lowest_priority = 0;
    int highest_priority = 0;
    driver.cuCtxGetStreamPriorityRange(&lowest_priority, &highest_priority);
    CUresult result = driver.cuModuleLoadData(&equipment->module, device_image);
    if (!result) result = load_kernel(equipment, OWN_BANDS);
    if (!result)
        result =
            driver.cuStreamCreateWithPriority(&equipment->stream, CU_STREAM_NON_BLOCKING, highest_priority);
    if (!result) result = driver.cuMemHostRegister_v2(receipts, SHARED_BYTES, CU_MEMHOSTREGISTER_DEVICEMAP);
    if (!result) result = driver.cuMemHostGetDevicePointer_v2(&on_device, receipts, 0);
    equipment->device_offset = (ptrdiff_t)(on_device - (uintptr_t)receipts);
    return result;
}

static struct equipment *make_equipment(const struct context *context) {
    // Our own pages rather than the driver's, so that they stay readable when the context ends.
    struct band_receipt *receipts =
        mmap(NULL, SHARED_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    struct equipment *equipment = arena_take(sizeof *equipment);
    USE_CONTEXT(context->handle);
    IGNORE_OTHER_CAPTURES();
    CUresult result =
        receipts == MAP_FAILED || !equipment ? CUDA_ERROR_OUT_OF_MEMORY : load(equipment, receipts);
    if (result != CUDA_SUCCESS) {
        summary_caveat(
            "not checked: canaries on device %d, and no wait followed its kernels, because loading "
            "cudaguard's own kernel gave error %d",
            context->device, result);
        return IMPOSSIBLE;
    }
    equipment->snapshots = (unsigned char *)receipts + RECEIPT_BYTES;
    for (size_t i = ERRANDS; i-- > 0;) {
        equipment->errands[i] =
            (struct errand){equipment, equipment->idle, .receipts = receipts + i * MOST_BANDS};
        equipment->idle = &equipment->errands[i];
    }
    return equipment;
}

static struct equipment *equipment_of(const struct context *context) {
    struct equipment *equipment = context->equipment;
    return equipment == IN_PROGRESS || equipment == IMPOSSIBLE || context->ended ? NULL : equipment;
}

bool context_equip(struct context *context) {
    struct equipment *none = NULL;
    if (!context->equipment && atomic_compare_exchange_strong(&context->equipment, &none, IN_PROGRESS))
        context->equipment = make_equipment(context);
    for (uint64_t start = 0; context->equipment == IN_PROGRESS; sched_yield()) {
        if (!start) start = clock_now();
        if (clock_now() - start > SECOND) break;
    }
    return equipment_of(context) != NULL;
}

CUstream context_own_stream(const struct context *context) {
    const struct equipment *equipment = equipment_of(context);
    return equipment ? equipment->stream : NULL;
}

int context_probe(const struct context *context) {
    if (context->ended) return 0;
    USE_CONTEXT(context->handle);
    IGNORE_OTHER_CAPTURES();
    CUstream stream = context_own_stream(context);
    int status = (int)driver.cuStreamQuery(stream ? stream : CU_STREAM_PER_THREAD);
    return status_is_fatal(status) ? status : 0;
}

static struct errand *take_idle(struct equipment *equipment) {
    HOLD(LOCK_ERRANDS);
    struct errand **link = &equipment->idle;
    while (*link && !errand_done(*link)) link = &(*link)->next_idle;
    struct errand *errand = *link;
    if (errand) *link = errand->next_idle;
    return errand;
}

CUfunction context_own_kernel(const struct context *context, enum own_kernel which) {
    struct equipment *equipment = equipment_of(context);
    if (equipment && !equipment->kernels[which]) {
        USE_CONTEXT(context->handle);
        load_kernel(equipment, which);
    }
    return equipment ? equipment->kernels[which] : NULL;
}

struct errand *errand_prepare(struct context *context, size_t receipts, bool needs_snapshot,
                              struct errand_addresses *addresses) {
    struct equipment *equipment = equipment_of(context);
    struct errand *errand = equipment ? take_idle(equipment) : NULL;
    if (!errand) return NULL;
    errand->count = receipts;
    for (volatile struct band_receipt *receipt = errand->receipts; receipt < errand->receipts + receipts;
         receipt++) {
        receipt->changed = receipt->first = receipt->last = 0;
        __atomic_store_n(&receipt->done, 0, __ATOMIC_RELAXED);
    }
    unsigned slot = needs_snapshot ? equipment->snapshots_taken++ % SNAPSHOTS : 0;
    errand->snapshot = equipment->snapshots + slot * SNAPSHOT_BYTES;
    *addresses =
        (struct errand_addresses){(void *)((uintptr_t)errand->receipts + (uintptr_t)equipment->device_offset),
                                  (uintptr_t)errand->snapshot + (uintptr_t)equipment->device_offset, slot};
    return errand;
}

struct errand *errand_launch(struct errand *errand, const struct context *context, CUstream stream,
                             CUfunction kernel, struct errand_shape shape, void *job) {
    USE_CONTEXT(context->handle);
    if (kernel && driver.cuLaunchKernel(kernel, shape.columns, shape.rows, 1, shape.threads, 1, 1,
                                        shape.shared_bytes, stream, (void *[]){job}, NULL) == CUDA_SUCCESS)
        return errand;
    errand->count = 0;
    errand_release(errand);
    return NULL;
}

size_t window_bands(struct range block, uint32_t pattern, struct band *bands) {
    struct range windows[CHANGE_WINDOWS];
    size_t count = change_windows(block, windows);
    for (size_t i = 0; i < count; i++)
        bands[i] = (struct band){windows[i].start, (uint32_t)windows[i].size, pattern};
    return count;
}

struct errand *errand_start(struct context *context, CUstream stream, enum band_task task,
                            const struct band *bands, size_t count) {
    struct errand_addresses addresses;
    struct errand *errand = errand_prepare(context, larger(count, 1), task == BANDS_COPY, &addresses);
    if (!errand) return NULL;
    struct band_job job = {addresses.receipts, addresses.snapshot, .task = task};
    if (count) memcpy(job.bands, bands, count * sizeof *bands);
    return errand_launch(errand, context, stream, errand->equipment->kernels[OWN_BANDS],
                         (struct errand_shape){(unsigned)errand->count, 1, BAND_THREADS, 0}, &job);
}

static bool is_done(const void *errand) { return errand_done(errand); }

bool errand_await(const struct errand *errand, const struct context *context, uint64_t patience) {
    return errand && context_await(context, patience, is_done, errand);
}

bool errand_done(const struct errand *errand) {
    for (size_t i = 0; i < errand->count; i++)
        if (!__atomic_load_n(&errand->receipts[i].done, __ATOMIC_ACQUIRE)) return false;
    return true;
}

struct band_receipt errand_receipt(const struct errand *errand, size_t band) {
    return errand->receipts[band];
}

const unsigned char *errand_snapshot(const struct errand *errand) { return errand->snapshot; }

uint64_t errand_releases(const struct errand *errand) { return errand->releases; }

void errand_release(struct errand *errand) {
    if (!errand) return;
    HOLD(LOCK_ERRANDS);
    errand->releases++;
    errand->next_idle = errand->equipment->idle;
    errand->equipment->idle = errand;
}

bool context_await(const struct context *context, uint64_t patience, bool (*finished)(const void *state),
                   const void *state) {
    uint64_t start = clock_now();
    uint64_t next_probe = MILLISECOND;
    while (!finished(state)) {
        uint64_t waited = clock_now() - start;
        // On a busy GPU a dump can be slow to begin, and the program must not get there first.
        if (waited > saturating_add(patience, waited > patience && dump_is_coming() ? 2 * SECOND : 0))
            return false;
        if (waited < next_probe) continue;
        // A query at the wrong moment can cost us the dump of a failed assertion.
        if (context->ended || (dump_enabled() ? dump_begun() : context_probe(context) != 0)) return false;
        next_probe = waited + MILLISECOND / 4;
        sched_yield();
    }
    return true;
}

static bool is_idle(const void *stream) {
    return driver.cuStreamQuery((CUstream)stream) != CUDA_ERROR_NOT_READY;
}

bool context_await_own_stream(const struct context *context, uint64_t patience) {
    return context_await(context, patience, is_idle, context_own_stream(context));
}
