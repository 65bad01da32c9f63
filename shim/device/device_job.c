#include "device/device_job.h"

#include "base/arena.h"
#include "base/lock.h"
#include "device/dump.h"
#include "real/driver.h"
#include "state/launch.h"

#include <sched.h>
#include <stdatomic.h>
#include <sys/queue.h>

struct device_job {
    STAILQ_ENTRY(device_job) in_released;
    atomic_int holders;
    struct context *context;
    bool is_marker;
    struct grid_count grids;
    size_t completion_count;
    struct result_buffer *buffer; // The completions, and then the result.
};

// Under LOCK_JOBS.
static struct recycler recycler = {.record_size = sizeof(struct device_job)};
static STAILQ_HEAD(, device_job) released = STAILQ_HEAD_INITIALIZER(released); // While still running.

static volatile struct completion *completions_of(const struct device_job *job) { return job->buffer->host; }

bool device_job_done(const struct device_job *job) {
    for (size_t i = 0; job && i < job->completion_count; i++)
        if (!__atomic_load_n(&completions_of(job)[i].done, __ATOMIC_ACQUIRE)) return false;
    return job != NULL;
}

// Puts away the job, or the oldest of those released earlier, if it is over. Returns its buffer.
static struct result_buffer *put_away(struct device_job *job) {
    HOLD(LOCK_JOBS);
    if (!job && (job = STAILQ_FIRST(&released))) STAILQ_REMOVE_HEAD(&released, in_released);
    if (!job) return NULL;
    if (!device_job_done(job) && !job->context->ended) {
        STAILQ_INSERT_TAIL(&released, job, in_released);
        return NULL;
    }
    struct result_buffer *buffer = job->buffer;
    recycler_give(&recycler, job);
    return buffer;
}

struct device_job *device_job_hold(struct device_job *job) {
    if (job) job->holders++;
    return job;
}

void device_job_release(struct device_job *job) {
    if (!job || --job->holders > 0) return;
    result_buffer_give(put_away(job));
    result_buffer_give(put_away(NULL));
}

static struct device_job *take_record(void) {
    HOLD(LOCK_JOBS);
    return recycler_take_unzeroed(&recycler);
}

struct device_job *device_job_new(struct context *context, size_t completions, size_t result_bytes,
                                  struct job_addresses *addresses) {
    size_t result_at = completions * sizeof(struct completion);
    struct result_buffer *buffer = result_buffer_take(context, saturating_add(result_at, result_bytes));
    struct device_job *job = buffer ? take_record() : NULL;
    if (!job) {
        result_buffer_give(buffer);
        return NULL;
    }
    *job = (struct device_job){
        .holders = 1, .context = context, .completion_count = completions, .buffer = buffer};
    memset(buffer->host, 0, result_at);
    *addresses = (struct job_addresses){(struct completion *)buffer->device, buffer->device + result_at};
    return job;
}

void device_job_abandon(struct device_job *job) {
    job->completion_count = 0;
    device_job_release(job);
}

static struct device_job *job_if_queued(struct device_job *job, bool is_queued) {
    if (!is_queued) device_job_abandon(job);
    return is_queued ? job : NULL;
}

struct device_job *device_job_launch(struct device_job *job, CUstream stream, enum own_kernel kernel,
                                     struct job_shape shape, void *argument) {
    if (!job) return NULL;
    CUfunction function = context_own_kernel(job->context, kernel);
    job->is_marker = kernel == OWN_MARKER;
    job->grids = grids_count_launch();
    USE_CONTEXT(job->context->handle);
    return job_if_queued(job,
                         function && driver.cuLaunchKernel(function, shape.columns, shape.rows, 1,
                                                           shape.threads, 1, 1, shape.shared_bytes, stream,
                                                           (void *[]){argument}, NULL) == CUDA_SUCCESS);
}

struct device_job *device_job_mark(struct context *context, CUstream stream) {
    struct job_addresses addresses;
    struct device_job *job = device_job_new(context, 1, 0, &addresses);
    return device_job_launch(job, stream, OWN_MARKER, (struct job_shape){1, 1, 1, 0}, &addresses.completions);
}

struct device_job *device_job_mark_by_write(struct context *context, CUstream stream) {
    struct job_addresses addresses;
    struct device_job *job = device_job_new(context, 1, 0, &addresses);
    if (!job) return NULL;
    grids_count_possible(1);
    USE_CONTEXT(context->handle);
    return job_if_queued(job,
                         driver.cuStreamWriteValue32_v2(stream, (CUdeviceptr)&addresses.completions->done, 1,
                                                        CU_STREAM_WRITE_VALUE_DEFAULT) == CUDA_SUCCESS);
}

struct device_job *device_job_start(struct context *context, CUstream stream, enum pattern_task task,
                                    const struct pattern_range *ranges, size_t count) {
    struct job_addresses addresses;
    struct device_job *job =
        device_job_new(context, count, task == TASK_COPY ? ranges->length : 0, &addresses);
    if (!job) return NULL;
    struct pattern_job argument = {addresses.completions, addresses.result, .range_count = (uint32_t)count};
    memset(argument.tasks, (int)task, count);
    memcpy(argument.ranges, ranges, count * sizeof *ranges);
    return device_job_launch(job, stream, OWN_PATTERNS,
                             (struct job_shape){(unsigned)count, 1, PATTERN_THREADS, 0}, &argument);
}

void device_job_learn_grid_id(const struct device_job *job) {
    struct completion result = device_job_completion(job, 0);
    if (job->is_marker && result.done) grids_learn_id(job->grids, (uint64_t)result.last << 32 | result.first);
}

static bool is_done(const void *job) { return device_job_done(job); }

bool device_job_await(const struct device_job *job, uint64_t patience) {
    return job && context_await(job->context, patience, is_done, job);
}

struct completion device_job_completion(const struct device_job *job, size_t index) {
    return completions_of(job)[index];
}

const void *device_job_result(const struct device_job *job) {
    return (const struct completion *)job->buffer->host + job->completion_count;
}

bool context_await(const struct context *context, uint64_t patience, bool (*finished)(const void *state),
                   const void *state) {
    uint64_t start = clock_now();
    uint64_t next_look = MILLISECOND;
    uint64_t next_query = SECOND;
    while (!finished(state)) {
        uint64_t waited = clock_now() - start;
        // On a busy GPU a dump can be slow to begin, and the program must not get there first.
        if (waited > saturating_add(patience, waited > patience && dump_is_coming() ? 2 * SECOND : 0))
            return false;
        if (waited < next_look) continue;
        // A query at the wrong moment can cost us the dump of a failed assertion. But some faults leave no
        // dump.
        bool may_query = !dump_enabled() || (waited > next_query && !dump_is_announced());
        if (context->ended || dump_begun() || (may_query && context_fault_status(context))) return false;
        if (may_query) next_query = waited + SECOND;
        next_look = waited + MILLISECOND / 4;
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

size_t window_ranges(struct range block, uint32_t pattern, struct pattern_range *ranges) {
    struct range windows[CHANGE_WINDOWS];
    size_t count = change_windows(block, windows);
    for (size_t i = 0; i < count; i++)
        ranges[i] = (struct pattern_range){windows[i].start, (uint32_t)windows[i].size, pattern};
    return count;
}
