// The bounded wait after each kernel.
//
// Once a line has made a few launches, its kernel trails: the wait is put off until just after the
// stream's next launch, or until the program's next call that could see its results. The host's work then
// overlaps the kernel's, and each kernel still has a receipt of its own.
#include "base/lock.h"
#include "device/dump.h"
#include "device/errand.h"
#include "hooks/families.h"
#include "state/handles.h"

#include <pthread.h>
#include <stdatomic.h>

#define SHORTEST_WAIT (2 * MILLISECOND)

static struct {
    struct flight flight;
    uintptr_t stream;
    pthread_t thread;
} trailing;
static atomic_bool any_trailing;

// A kernel may be waiting for something that the program does only once this launch has returned.
// So the wait is bounded, a kernel that has outlasted it once is not waited for again, and nor is
// anything while such a kernel runs. Its receipt is still collected later.
static bool wait_for(const struct launch *launch, inspection_id inspection) {
    static _Atomic uint64_t patience = LONGEST_WAIT;
    struct kernel *kernel = launch->kernel;
    if (inspections_abandoned()) inspections_collect(true);
    if (kernel && (kernel->outlasted_wait || launch_may_await_host(launch))) {
        inspection_abandon(inspection);
        return true;
    }
    if (inspections_abandoned() || inspection_await(inspection, launch->context, patience)) return true;
    if (kernel) kernel->outlasted_wait = true;
    patience = larger(patience / 2, SHORTEST_WAIT);
    inspection_abandon(inspection);
    return false;
}

void wait_now(struct call *call, struct flight *flight, bool thoroughly) {
    bool finished = flight->inspection && wait_for(flight->launch, flight->inspection);
    inspections_collect(thoroughly);
    if (dump_enabled() && flight->inspection ? inspections_outstanding() && dump_is_coming() : !finished)
        watch_for_fault(call, true);
}

static void land(struct call *call, struct flight *flight) {
    wait_now(call, flight, false);
    report_damage();
    values_conclude_launch(flight);
    launch_release(flight->launch);
}

static bool trails_in_stream_of(const struct launch *launch) {
    return any_trailing && trailing.flight.launch->context == launch->context &&
           trailing.stream == stream_identity(launch->stream);
}

// One thread is not held up by another's kernel.
static bool take_trailing(struct flight *flight, const struct launch *next) {
    HOLD(LOCK_TRAILING);
    if (!any_trailing) return false;
    bool shares_stream = next && trails_in_stream_of(next);
    if (shares_stream ? next->routine
                      : !pthread_equal(trailing.thread, pthread_self()) &&
                            !inspection_has_finished(trailing.flight.inspection))
        return false;
    *flight = trailing.flight;
    any_trailing = false;
    return true;
}

void wait_catch_up(struct call *call, const struct launch *next) {
    struct flight flight;
    if (any_trailing && take_trailing(&flight, next)) land(call, &flight);
}

// Leaves in `flight` the one to wait for now: the stream's last, or itself if another stream has the place.
static bool swap_trailing(struct flight *flight) {
    HOLD(LOCK_TRAILING);
    bool had_any = any_trailing;
    if (had_any && !trails_in_stream_of(flight->launch)) return true;
    struct flight newer = *flight;
    *flight = trailing.flight;
    trailing.flight = newer;
    trailing.stream = stream_identity(newer.launch->stream);
    trailing.thread = pthread_self();
    any_trailing = true;
    return had_any;
}

void wait_later(struct call *call, struct flight flight) {
    launch_hold(flight.launch);
    if (swap_trailing(&flight)) land(call, &flight);
}

bool wait_is_trailing(void) { return any_trailing; }

bool wait_is_trailing_in(CUstream stream) {
    if (!any_trailing) return false;
    HOLD(LOCK_TRAILING);
    return trailing.stream == stream_identity(stream);
}

void wait_forget(void) { any_trailing = false; }
