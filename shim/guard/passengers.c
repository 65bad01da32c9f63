// Launches that nobody waits for, and that can share one receipt.
#include "base/lock.h"
#include "guard/inspection.h"
#include "guard/plan.h"

// A receipt after each of a framework's kernels, or each replay of a small graph, would cost a tenth or more.
static bool may_repeat(const struct launch *launch) {
    return launch->graph ? launch->routine : launch_is_librarys(launch);
}

static bool may_share_checks(const struct launch *launch) { return launch->routine && may_repeat(launch); }

// NULL if the launch waits as a passenger instead.
static struct inspection *plan_following(struct launch *launch, bool may_ride) {
    HOLD(LOCK_GUARD);
    struct inspection *inspection = NULL;
    inspection_add_checks(may_ride && may_share_checks(launch) ? &passengers_check : &inspection, launch);
    if (!inspection && may_ride) {
        waiting_passengers.kernels[waiting_passengers.count] = launch->kernel;
        waiting_passengers.launches[waiting_passengers.count++] = launch_hold(launch);
        return NULL;
    }
    return inspection_after(launch, inspection);
}

static bool fits_passengers_check(const struct launch *launch) {
    if (!passengers_check) return true;
    size_t bands = passengers_check->count + inspection_bands_for(launch);
    // A graph's replays reach the same blocks.
    bool replay = launch->graph && launch->graph == waiting_passengers.launches[0]->graph;
    return may_share_checks(launch) && (bands <= MOST_BANDS || replay);
}

static bool can_join_passengers(const struct launch *launch) {
    const struct passengers *waiting = &waiting_passengers;
    for (size_t i = 0; i < waiting->count && !may_repeat(launch); i++)
        if (waiting->kernels[i] == launch->kernel) return false;
    return !waiting->count ||
           (waiting->count < MOST_PASSENGERS && waiting->launches[0]->stream == launch->stream &&
            waiting->launches[0]->context == launch->context && fits_passengers_check(launch));
}

// What is still to be sent. An inspection that takes no passengers need not hold other threads up.
static struct inspection *ride_or_board(struct launch *launch) {
    HOLD(LOCK_WINDOW);
    bool joins = can_join_passengers(launch);
    // Another thread could not send a receipt into this thread's own stream.
    bool may_ride = joins && (launch->kernel || may_repeat(launch)) && launch->stream != CU_STREAM_PER_THREAD;
    struct inspection *inspection = plan_following(launch, may_ride);
    if (!inspection || !joins || passengers_check || !waiting_passengers.count) return inspection;
    inspection_send(inspection, launch->stream, &waiting_passengers);
    return NULL;
}

void inspection_follow_lazily(struct launch *launch) {
    struct inspection *inspection = ride_or_board(launch);
    if (inspection) inspection_send(inspection, launch->stream, NULL);
}

static struct inspection *take_passengers_check(struct context *context) {
    HOLD(LOCK_GUARD);
    struct inspection *inspection = passengers_check;
    passengers_check = NULL;
    return inspection ? inspection : inspection_new(context, BANDS_CHECK, NULL);
}

void inspection_send_passengers(const struct launch *next) {
    if (!__atomic_load_n(&waiting_passengers.count, __ATOMIC_RELAXED)) return;
    HOLD(LOCK_WINDOW);
    if (!waiting_passengers.count || (next && can_join_passengers(next))) return;
    inspections_collect(false);
    const struct launch *first = waiting_passengers.launches[0];
    struct inspection *inspection = take_passengers_check(first->context);
    if (inspection) inspection_send(inspection, first->stream, &waiting_passengers);
}
