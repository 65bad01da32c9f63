#include "launch/markers.h"

#include "base/lock.h"
#include "device/dump.h"
#include "launch/probes.h"
#include "launch/visibility.h"

#include "state/handles.h"

#include <stdlib.h>

enum { MOST_BATCHES = 64 };

// While other work runs, the program could notice a longer wait.
#define BRIEF_WAIT (MILLISECOND / 5)

static struct device_job *close_batch(struct launch *last, bool with_probes, CUstream stream,
                                      enum marker_kind kind) {
    struct device_job *marker = with_probes ? probes_after(last) : NULL;
    if (!marker && kind == MARKER_WRITE) marker = device_job_mark_by_write(last->context, stream);
    if (!marker) marker = device_job_mark(last->context, stream);
    if (marker) pending_close_batch(last, marker);
    return marker;
}

struct device_job *mark_launch(struct launch *launch) {
    return close_batch(launch, true, launch->stream, MARKER_KERNEL);
}

// A capture would record our kernel, or be ruined by it.
static bool can_take_kernel(const struct open_batch *batch) {
    return batch->stream_is_usable && !stream_is_capturing(batch->last->stream);
}

static struct device_job *close_in_stream(const struct open_batch *batch, enum marker_kind kind) {
    for (struct launch *late = batch->first_late; late; late = late->next_late) probes_after_late(late);
    return close_batch(batch->last, batch->probes_are_due, batch->last->stream, kind);
}

static void close_open_batches(struct streams which, enum marker_kind kind) {
    struct open_batch batches[MOST_BATCHES];
    for (size_t i = pending_open_batches(which, UINT64_MAX, batches, MOST_BATCHES); i-- > 0;) {
        if (can_take_kernel(&batches[i])) device_job_release(close_in_stream(&batches[i], kind));
        pending_release_batch(&batches[i]);
    }
}

void mark_stream(const struct context *context, CUstream stream, enum marker_kind kind) {
    close_open_batches((struct streams){context, stream}, kind);
}

struct carried_marker {
    struct launch *last; // Of the batch that it closes.
    struct device_job *job;
    uint32_t *flag;
    void *arguments[];
};

static struct carried_marker *new_carried_marker(const struct launch *launch, struct launch *last) {
    size_t count = launch->kernel->parameter_count;
    struct job_addresses addresses;
    struct carried_marker *marker = malloc(sizeof *marker + (count + 1) * sizeof *marker->arguments);
    if (!marker || !(marker->job = device_job_new(launch->context, 1, 0, &addresses))) {
        free(marker);
        return NULL;
    }
    marker->last = launch_hold(last);
    marker->flag = &addresses.completions->done;
    launch_list_arguments(launch, marker->arguments, &marker->flag);
    return marker;
}

void carry_marker(struct launch *launch) {
    struct open_batch batch;
    if (pending_open_batches((struct streams){launch->context, launch->stream}, UINT64_MAX, &batch, 1)) {
        if (!batch.probes_are_due && !batch.first_late)
            launch->carried_marker = new_carried_marker(launch, batch.last);
        if (!launch->carried_marker && can_take_kernel(&batch))
            device_job_release(close_in_stream(&batch, MARKER_WRITE));
        pending_release_batch(&batch);
    }
    if (launch->carried_marker)
        launch->plan.arguments = launch->carried_marker->arguments;
    else
        launch->plan.function = NULL;
}

void count_carried_marker(struct launch *launch, bool was_launched) {
    struct carried_marker *marker = launch->carried_marker;
    if (!marker) return;
    launch->carried_marker = NULL;
    if (was_launched && launch->plan.function) {
        pending_close_batch(marker->last, marker->job);
        device_job_release(marker->job);
    } else {
        device_job_abandon(marker->job);
    }
    launch_release(marker->last);
    free(marker);
}

// A store from a warp that has exited is dumped only once another kernel follows, and until then the
// program's wait succeeds. So a batch that has taken long enough to have faulted still needs its marker.
static struct device_job *confirm_batch(const struct open_batch *batch, bool others_running) {
    struct launch *last = batch->last;
    bool may_have_faulted = dump_enabled() && clock_now() - batch->since > QUICKER_THAN_ANY_FAULT;
    if ((batch->probes_are_due || batch->first_late) && !others_running && can_take_kernel(batch))
        return close_in_stream(batch, MARKER_KERNEL);
    if (!may_have_faulted) pending_close_batch(last, NULL);
    // In a shared queue, a marker could stand behind the work that is still running.
    if (!may_have_faulted || (others_running && streams_may_share_queue())) return NULL;
    return close_batch(last, false, context_own_stream(last->context), MARKER_KERNEL);
}

static size_t confirm_batches(struct streams which, uint64_t position, bool others_running,
                              struct device_job **markers) {
    struct open_batch batches[MOST_BATCHES];
    HOLD(LOCK_STREAM_USE);
    size_t count = pending_open_batches(which, position, batches, MOST_BATCHES);
    for (size_t i = 0; i < count; i++) {
        markers[i] = confirm_batch(&batches[i], others_running);
        pending_release_batch(&batches[i]);
    }
    return count;
}

void mark_after_wait(struct streams which, uint64_t position) {
    struct device_job *markers[MOST_BATCHES];
    pending_collect();
    if (!pending_any()) return;
    bool others_running = pending_any_beyond(which, position);
    for (size_t i = confirm_batches(which, position, others_running, markers); i-- > 0;) {
        device_job_await(markers[i], others_running ? BRIEF_WAIT : LONGEST_WAIT);
        device_job_release(markers[i]);
    }
    pending_collect();
}

static bool all_marked_ended(const void *unused) {
    (void)unused;
    pending_collect();
    return !pending_any_marked();
}

bool mark_and_await_all(uint64_t patience) {
    if (!pending_any()) return true;
    // Behind a blocker the queue may be full, and a marker would then hold this thread, and the lock.
    if (!pending_any_may_block()) {
        HOLD(LOCK_STREAM_USE);
        close_open_batches((struct streams){0}, MARKER_KERNEL);
    }
    struct stall stall = pending_stall();
    if (stall.launch) context_await(stall.launch->context, patience, all_marked_ended, NULL);
    launch_release(stall.launch);
    return !pending_any();
}
