// Times kernels and copies by reading the GPU's clock before and after each, in its own stream.
#include "base/host_memory.h"
#include "base/lock.h"
#include "common/options.h"
#include "device/errand.h"
#include "hooks/families.h"
#include "report/summary.h"
#include "report/timeline.h"
#include "state/allocations.h"
#include "state/describe.h"
#include "state/handles.h"

#include <sys/syscall.h>
#include <unistd.h>

// Each holds two of the context's errands.
static struct lap {
    struct errand *start, *stop;
    struct context *context;
    struct launch *launch; // NULL for a copy or a set.
    const struct call_info *call;
    const struct stack *stack;
    struct stream_name stream;
    size_t bytes;
} laps[256];
static size_t laps_begun, laps_ended;

static struct errand *read_clock(struct context *context, CUstream stream) {
    return errand_start(context, stream, BANDS_CLOCK, NULL, 0);
}

static uint64_t reading_of(const struct errand *errand) {
    struct band_receipt receipt = errand_receipt(errand, 0);
    return (uint64_t)receipt.last << 32 | receipt.first;
}

// The two clocks drift apart. A reading that was slow to come back is used only if there is no other.
static void set_clock(struct context *context) {
    uint64_t asked = clock_now();
    if (asked - context->clock_set_at < SECOND) return;
    struct errand *errand = read_clock(context, context_own_stream(context));
    bool answered = errand_await(errand, context, context->clock_offset ? MILLISECOND / 20 : LONGEST_WAIT);
    HOLD(LOCK_TIMING);
    context->clock_set_at = clock_now();
    if (answered) context->clock_offset = (int64_t)(context->clock_set_at - reading_of(errand));
    errand_release(errand);
}

static void pass_on(const struct lap *lap) {
    uint64_t start = reading_of(lap->start) + (uint64_t)lap->context->clock_offset;
    uint64_t stop = reading_of(lap->stop) + (uint64_t)lap->context->clock_offset;
    const struct launch *launch = lap->launch;
    if (launch && options.audit) audit_time(launch, stop - start);
    if (!*options.timeline) return;
    TEXT(track, 64);
    TEXT(detail, 1400);
    text_add(&track, "GPU %d, %s", lap->context->device, lap->stream.text);
    if (launch) text_add(&detail, "launch %lu", launch->number);
    if (launch && launch->kernel)
        text_add(&detail, " %s with %s", launch_configuration(launch).text, launch_arguments(launch).text);
    if (!launch) text_add(&detail, "%zu B", lap->bytes);
    struct call_name name = call_name_of(lap->call);
    const char *launched = launch && launch->kernel ? launch->kernel->name : name.text;
    timeline_span(track.data, launched, start, stop, lap->stack, detail.data);
}

void timing_collect(void) {
    HOLD(LOCK_TIMING);
    for (; laps_ended < laps_begun; laps_ended++) {
        struct lap *lap = &laps[laps_ended % COUNT_OF(laps)];
        bool done = errand_done(lap->stop);
        if (!done && !lap->context->ended && !lap->context->fatal_status) return;
        if (done) pass_on(lap);
        errand_release(lap->start);
        errand_release(lap->stop);
        launch_release(lap->launch);
    }
}

static bool has_room(const void *unused) {
    (void)unused;
    timing_collect();
    HOLD(LOCK_TIMING);
    return laps_begun - laps_ended < COUNT_OF(laps);
}

static bool is_launch(const struct call *call) {
    return call->request.action == LAUNCH || call->request.action == LAUNCH_GRAPH;
}

void timing_start(struct call *call) {
    call->began = clock_now();
    bool is_work = is_launch(call) || (call->request.action == TRANSFER && *options.timeline);
    if (!is_work || call->captured || call_outermost(call)->reported) return;
    // Stream 0 would ruin the capture of another stream.
    if (call->stream == CU_STREAM_LEGACY && streams_any_capturing()) return;
    struct context *context = context_of_stream(call->stream);
    if (!context || context->fatal_status || !context_equip(context)) return;
    if (*options.timeline) set_clock(context);
    if (context_await(context, inspections_abandoned() ? 0 : 10 * MILLISECOND, has_room, NULL))
        call->stopwatch = read_clock(context, call->stream);
    if (!call->stopwatch)
        summary_caveat("not timed: some work that was queued behind %zu others", COUNT_OF(laps));
}

static void add_lap(struct call *call) {
    struct context *context = context_of_stream(call->stream);
    struct lap lap = {call->stopwatch,
                      call->status == 0 && context ? read_clock(context, call->stream) : NULL,
                      context,
                      .call = call_outermost(call)->info,
                      .stack = call_stack(call),
                      .stream = stream_name(call->stream)};
    struct transfer transfer;
    for (size_t i = 0; !is_launch(call) && transfer_at(&call->request.transfer, i, &transfer); i++)
        lap.bytes += transfer.width * transfer.height * transfer.depth;
    HOLD(LOCK_TIMING);
    if (lap.stop && laps_begun - laps_ended < COUNT_OF(laps)) {
        lap.launch = is_launch(call) ? launch_hold(call_outermost(call)->launch) : NULL;
        laps[laps_begun++ % COUNT_OF(laps)] = lap;
    } else {
        errand_release(lap.start);
        errand_release(lap.stop);
    }
}

void timing_stop(struct call *call) {
    if (call->stopwatch) add_lap(call);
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
