// A thread that follows the launches for which nobody waits. It collects their receipts as they
// come, so that after a fault the oldest one left is the culprit, and it notices hangs. It makes no
// CUDA call.
#include "base/debugger.h"
#include "base/thread.h"
#include "check/check.h"
#include "common/options.h"
#include "device/dump.h"
#include "hooks/families.h"
#include "state/describe.h"

#include <stdatomic.h>
#include <unistd.h>

// A dump begins some tens of milliseconds after its fault.
#define BUSY_INTERVAL (5 * MILLISECOND)
#define IDLE_INTERVAL (20 * MILLISECOND)

static atomic_bool started, stopped, interruption_pending;

static void warn_if_stalled(uint64_t patience, bool interrupted) {
    static _Atomic uint64_t last_warned;
    uint64_t running_for = 0;
    struct launch *launch = inspections_stalled(&running_for);
    // A collective waits for the other ranks, however long they take.
    bool is_hang = launch && launch->stack && running_for >= patience && !launch_is_collective(launch) &&
                   !dump_is_coming();
    // A debugger may have been holding the kernel at a breakpoint.
    if (is_hang && atomic_exchange(&last_warned, launch->number) != launch->number && !debugger_is_attached())
        check_hang(launch, running_for, interrupted);
    launch_release(launch);
}

// A fault in every warp of a full GPU takes many seconds to dump.
static void announce_slow_dump(void) {
    static uint64_t coming_since;
    static bool announced;
    if (!dump_is_coming())
        coming_since = 0;
    else if (!coming_since)
        coming_since = clock_now();
    if (announced || !coming_since || dump_begun() || clock_now() - coming_since < SECOND) return;
    uint64_t unused;
    struct launch *launch = inspections_stalled(&unused);
    if (launch)
        output_line("%s, at %s, seems to have faulted; waiting for the driver's dump",
                    launch_title(launch).text, PLACE(launch->stack));
    launch_release(launch);
    announced = true;
}

static void *watch(void *unused) {
    (void)unused;
    while (!stopped) {
        inspections_collect(true);
        announce_slow_dump();
        if (interruption_pending) {
            warn_if_stalled(SECOND, true);
            interruption_pending = false;
        }
        if (options.hang_timeout) warn_if_stalled(options.hang_timeout * SECOND, false);
        sleep_for(inspections_outstanding() ? BUSY_INTERVAL : IDLE_INTERVAL);
    }
    // gdb can lose track of a process that ends just as one of its threads does.
    while (stopped) pause();
    return NULL;
}

void watchdog_start(void) {
    if (!started && !atomic_exchange(&started, true)) thread_start(watch);
}

void watchdog_stop(void) { stopped = true; }

void hooks_interrupted(void) {
    wait_forget(); // A signal handler cannot wait for it.
    // This thread may hold a lock of the driver's, for which another waits while holding ours.
    interruption_pending = started && !stopped;
    for (uint64_t start = clock_now(); interruption_pending && clock_now() - start < SECOND;)
        sleep_for(MILLISECOND);
}
