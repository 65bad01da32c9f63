#include "launch/watchdog.h"

#include "base/debugger.h"
#include "base/lock.h"
#include "base/thread.h"
#include "check/check.h"
#include "common/options.h"
#include "device/dump.h"
#include "launch/fault.h"
#include "launch/pending.h"
#include "probes/instrument.h"
#include "real/driver.h"
#include "report/verdict.h"
#include "state/describe.h"
#include "state/handles.h"

#include <stdatomic.h>
#include <unistd.h>

// A dump begins some tens of milliseconds after its fault.
#define BUSY_INTERVAL (5 * MILLISECOND)
#define IDLE_INTERVAL (20 * MILLISECOND)

static atomic_bool started, stopped, interruption_pending;

// A batch with no marker may have ended long ago, and only the driver knows.
static bool is_really_running(const struct launch *oldest) {
    HOLD(LOCK_STREAM_USE);
    struct stall stall = pending_stall();
    launch_release(stall.launch);
    if (stall.launch != oldest || !stall.stream_is_usable || streams_any_capturing() || stopped) return false;
    uint64_t position = pending_position();
    USE_CONTEXT(oldest->context->handle);
    CUresult status = driver.cuStreamQuery(oldest->stream);
    struct open_batch batch;
    if (status == CUDA_SUCCESS && !dump_is_coming() &&
        pending_open_batches((struct streams){oldest->context, oldest->stream}, position, &batch, 1)) {
        pending_close_batch(batch.last, NULL);
        pending_release_batch(&batch);
    }
    return status == CUDA_ERROR_NOT_READY;
}

// An access over NVLink, say, leaves no dump. The program's next call will report it.
static bool has_faulted(const struct context *context) {
    HOLD(LOCK_STREAM_USE);
    return !stopped && context_fault_status(context);
}

static void warn_if_stalled(uint64_t patience, bool interrupted) {
    static _Atomic uint64_t last_warned;
    struct stall stall = pending_stall();
    // Each launch of a batch may have taken its share of the time.
    bool is_overdue = stall.duration >= (interrupted ? 1 : stall.batch_size) * patience;
    bool is_hang = stall.launch && !stall.may_be_waiting && is_overdue &&
                   last_warned != stall.launch->number && !dump_is_coming() &&
                   (stall.is_marked || is_really_running(stall.launch));
    if (is_hang) last_warned = stall.launch->number;
    // A debugger may have been holding the kernel at a breakpoint.
    if (is_hang && !debugger_is_attached() && !has_faulted(stall.launch->context)) {
        struct finding finding;
        check_hang(&(struct hang){stall.launch, stall.batch_size - 1, stall.duration, interrupted}, &finding);
        instrument_note_waiting(stall.launch, &finding);
        report(&finding);
    }
    launch_release(stall.launch);
}

// On a GPU that other processes share, a dump can take seconds to get going.
static void announce_slow_dump(void) {
    static uint64_t coming_since;
    static bool announced;
    if (!dump_is_coming())
        coming_since = 0;
    else if (!coming_since)
        coming_since = clock_now();
    if (announced || !coming_since || fault_is_reported_early() || dump_begun() ||
        clock_now() - coming_since < SECOND)
        return;
    struct launch *launch = pending_stall().launch;
    if (launch && launch->number)
        output_line("%s, at %s, seems to have faulted; waiting for the driver's dump",
                    launch_title(launch).text, PLACE(launch->stack));
    launch_release(launch);
    announced = true;
}

static void *watch(void *unused) {
    (void)unused;
    while (!stopped) {
        pending_collect();
        announce_slow_dump();
        fault_follow_slow_dump();
        if (interruption_pending) {
            warn_if_stalled(SECOND, true);
            interruption_pending = false;
        }
        if (options.hang_timeout) warn_if_stalled(options.hang_timeout * SECOND, false);
        sleep_for(pending_any() ? BUSY_INTERVAL : IDLE_INTERVAL);
    }
    // gdb can lose track of a process that ends just as one of its threads does.
    while (stopped) pause();
    return NULL;
}

void watchdog_start(void) {
    if (!started && !atomic_exchange(&started, true)) thread_start(watch);
}

void watchdog_stop(void) { stopped = true; }

void watchdog_interrupted(void) {
    // This thread may hold a lock of the driver's, for which another waits while holding ours.
    interruption_pending = started && !stopped;
    for (uint64_t start = clock_now(); interruption_pending && clock_now() - start < SECOND;)
        sleep_for(MILLISECOND);
}
