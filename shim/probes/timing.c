#include "probes/timing.h"

#include "base/lock.h"
#include "common/options.h"
#include "probes/probe.h"
#include "report/timeline.h"
#include "state/audit.h"
#include "state/describe.h"
#include "state/handles.h"

#include <stdlib.h>
#include <sys/queue.h>
#include <sys/syscall.h>
#include <unistd.h>

// Two readings of the GPU's clock, and what ran between them.
struct stopwatch {
    STAILQ_ENTRY(stopwatch) in_order;
    struct device_job *start, *stop;
    struct context *context;
    struct launch *launch; // NULL for a copy or a set.
    const struct call_info *call;
    const struct stack *stack;
    struct stream_name stream;
    size_t bytes;
};
static STAILQ_HEAD(, stopwatch) stopped = STAILQ_HEAD_INITIALIZER(stopped);

bool timing_is_on(void) { return options.audit || *options.timeline; }

static struct device_job *read_clock(struct context *context, CUstream stream) {
    return device_job_start(context, stream, TASK_CLOCK, &(struct pattern_range){0}, 1);
}

static uint64_t reading_of(const struct device_job *job) {
    struct completion completion = device_job_completion(job, 0);
    return (uint64_t)completion.last << 32 | completion.first;
}

// The two clocks drift apart. A reading that was slow to come back is used only if there is no other.
static void set_clock(struct context *context) {
    uint64_t asked = clock_now();
    if (asked - context->clock_set_at < SECOND) return;
    struct device_job *job = read_clock(context, context_own_stream(context));
    bool answered = device_job_await(job, context->clock_offset ? MILLISECOND / 20 : LONGEST_WAIT);
    HOLD(LOCK_TIMING);
    context->clock_set_at = clock_now();
    if (answered) context->clock_offset = (int64_t)(context->clock_set_at - reading_of(job));
    device_job_release(job);
}

static void pass_on(const struct stopwatch *watch) {
    uint64_t start = reading_of(watch->start) + (uint64_t)watch->context->clock_offset;
    uint64_t stop = reading_of(watch->stop) + (uint64_t)watch->context->clock_offset;
    const struct launch *launch = watch->launch;
    if (launch && options.audit) audit_time(launch, stop - start);
    if (!*options.timeline) return;
    TEXT(track, 64);
    TEXT(detail, 1400);
    text_add(&track, "GPU %d, %s", watch->context->device, watch->stream.text);
    if (launch) text_add(&detail, "launch %lu", launch->number);
    if (launch && launch->kernel)
        text_add(&detail, " %s with %s", launch_configuration(launch).text, launch_arguments(launch).text);
    if (!launch) text_add(&detail, "%zu B", watch->bytes);
    struct call_name name = call_name_of(watch->call);
    const char *launched = launch && launch->kernel ? launch->kernel->name : name.text;
    timeline_span(track.data, launched, start, stop, watch->stack, detail.data);
}

static void discard(struct stopwatch *watch) {
    if (!watch) return;
    device_job_release(watch->start);
    device_job_release(watch->stop);
    launch_release(watch->launch);
    free(watch);
}

void timing_collect(void) {
    HOLD(LOCK_TIMING);
    for (struct stopwatch *watch; (watch = STAILQ_FIRST(&stopped)); discard(watch)) {
        bool done = device_job_done(watch->stop);
        if (!done && !watch->context->ended && !watch->context->fatal_status) return;
        if (done) pass_on(watch);
        STAILQ_REMOVE_HEAD(&stopped, in_order);
    }
}

static struct stopwatch *start_watch(struct context *context, CUstream stream, struct call *call) {
    // Stream 0 would ruin the capture of another stream.
    struct stopwatch *watch =
        stream == CU_STREAM_LEGACY && streams_any_capturing() ? NULL : malloc(sizeof *watch);
    if (!watch) return NULL;
    if (*options.timeline) set_clock(context);
    *watch = (struct stopwatch){.start = read_clock(context, stream),
                                .context = context,
                                .call = call_outermost(call)->info,
                                .stack = call_stack(call),
                                .stream = stream_name(stream)};
    return watch;
}

// Takes the stopwatch over.
static void stop_watch(struct stopwatch *watch, CUstream stream) {
    watch->stop = watch->start ? read_clock(watch->context, stream) : NULL;
    HOLD(LOCK_TIMING);
    if (watch->stop)
        STAILQ_INSERT_TAIL(&stopped, watch, in_order);
    else
        discard(watch);
}

static enum probe_steps plan(struct launch *launch, void **state) {
    (void)state;
    if (!timing_is_on()) return PROBE_SKIPS;
    launch->plan.follow = FOLLOW_AT_ONCE; // The user has asked for a time, and no later reading gives it.
    return PROBE_RUNS;
}

static void before(struct launch *launch, void **state) {
    *state = start_watch(launch->context, launch->stream, current_call);
}

static struct device_job *after(struct launch *launch, void **state) {
    struct stopwatch *watch = *state;
    if (!watch) return NULL;
    *state = NULL;
    watch->launch = launch_hold(launch);
    stop_watch(watch, launch->stream);
    return NULL;
}

static void finish(struct launch *launch, void *state, bool ran) {
    (void)launch, (void)ran;
    discard(state);
}

const struct probe timing_probe = {plan, before, after, finish};

void timing_before_call(struct call *call) {
    call->began = clock_now();
    if (call->request.action != TRANSFER || !*options.timeline || call->captured ||
        call_outermost(call)->reported)
        return;
    struct context *context = context_of_stream(call->stream);
    if (context && !context->fatal_status && context_load_resources(context))
        call->stopwatch = start_watch(context, call->stream, call);
}

void timing_after_call(struct call *call) {
    struct transfer transfer;
    if (call->stopwatch && call->status == CUDA_SUCCESS) {
        for (size_t i = 0; transfer_at(&call->request.transfer, i, &transfer); i++)
            call->stopwatch->bytes += transfer.width * transfer.height * transfer.depth;
        stop_watch(call->stopwatch, call->stream);
    } else {
        discard(call->stopwatch);
    }
    timing_collect();
    if (!call->began || !call->request.blocking || call->request.probe || !*options.timeline) return;
    TEXT(track, 32);
    text_add(&track, "host thread %ld", syscall(SYS_gettid));
    timeline_span(track.data, call_name(call).text, call->began, clock_now(), call_stack(call), NULL);
}

void timing_note_memory(void) {
    if (*options.timeline)
        timeline_counter("device memory in use, B", clock_now(), allocations_device_bytes());
}
