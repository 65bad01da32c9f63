#include "launch/markers.h"

#include "device/dump.h"
#include "launch/probes.h"
#include "launch/visibility.h"

#include "state/handles.h"

enum { MOST_BATCHES = 64 };

// While other work runs, the program could notice a longer wait.
#define BRIEF_WAIT (MILLISECOND / 5)

static struct device_job *close_batch(struct launch *last, bool with_probes, CUstream stream) {
    struct device_job *marker = with_probes ? probes_after(last) : NULL;
    if (!marker) marker = device_job_mark(last->context, stream);
    if (marker) pending_close_batch(last, marker);
    return marker;
}

struct device_job *mark_launch(struct launch *launch) {
    return close_batch(launch, true, launch->stream);
}

// A capture would record our kernel, or be ruined by it.
static bool can_take_kernel(const struct open_batch *batch) {
    return batch->stream_is_usable && !stream_is_capturing(batch->last->stream);
}

void mark_streams(struct streams which) {
    struct open_batch batches[MOST_BATCHES];
    for (size_t i = pending_open_batches(which, UINT64_MAX, batches, MOST_BATCHES); i-- > 0;) {
        struct launch *last = batches[i].last;
        if (can_take_kernel(&batches[i]))
            device_job_release(close_batch(last, batches[i].probes_are_due, last->stream));
        launch_release(last);
    }
}

// A store from a warp that has exited is dumped only once another kernel follows, and until then the
// program's wait succeeds. So a batch that has taken long enough to have faulted still needs its marker.
static void confirm_batch(const struct open_batch *batch, bool others_running) {
    struct launch *last = batch->last;
    bool with_probes = batch->probes_are_due && can_take_kernel(batch) && !others_running;
    bool may_have_faulted = dump_enabled() && clock_now() - batch->since > QUICKER_THAN_ANY_FAULT;
    if (!with_probes && !may_have_faulted) {
        pending_close_batch(last, NULL);
        return;
    }
    if (others_running && streams_may_share_queue()) return; // It could stand behind them.
    struct device_job *marker =
        close_batch(last, with_probes, with_probes ? last->stream : context_own_stream(last->context));
    device_job_await(marker, others_running ? BRIEF_WAIT : LONGEST_WAIT);
    device_job_release(marker);
}

void mark_after_wait(struct streams which, uint64_t position) {
    struct open_batch batches[MOST_BATCHES];
    pending_collect();
    size_t count = pending_open_batches(which, position, batches, MOST_BATCHES);
    bool others_running = count && pending_any_beyond(which, position);
    for (size_t i = 0; i < count; i++) {
        confirm_batch(&batches[i], others_running);
        launch_release(batches[i].last);
    }
    pending_collect();
}

static bool all_marked_ended(const void *unused) {
    (void)unused;
    pending_collect();
    return !pending_any_marked();
}

bool mark_and_await_all(uint64_t patience) {
    mark_streams((struct streams){0});
    struct stall stall = pending_stall();
    if (stall.launch) context_await(stall.launch->context, patience, all_marked_ended, NULL);
    launch_release(stall.launch);
    return !pending_any();
}
