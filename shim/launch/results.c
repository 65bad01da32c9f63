#include "launch/results.h"

#include "check/check.h"
#include "device/dump.h"
#include "guard/canary_jobs.h"
#include "launch/fault.h"
#include "launch/markers.h"
#include "launch/probes.h"
#include "report/verdict.h"

// On a busy GPU a fault can take this long to surface.
#define LONGEST_SETTLING (2 * SECOND)

static void report_damage(void) {
    for (struct damage damage; canaries_take_damage(&damage); possible_writers_release(&damage.writers)) {
        struct finding finding;
        check_damage(&damage, &finding);
        report(&finding);
    }
}

void results_report_damage(void) {
    canary_jobs_collect(true);
    report_damage();
}

void results_collect(void) {
    if (probes_finish_ended()) canary_jobs_collect(!pending_any_marked());
    report_damage();
}

void results_settle(struct call *call) {
    if (!pending_any()) return;
    mark_and_await_all(pending_any_may_block() ? MILLISECOND : LONGEST_SETTLING);
    if (dump_enabled() ? dump_is_coming() : pending_any()) fault_find(call);
    canary_jobs_collect(true);
    results_collect();
}
