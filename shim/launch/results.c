#include "launch/results.h"

#include "check/check.h"
#include "device/dump.h"
#include "guard/canary_jobs.h"
#include "launch/fault.h"
#include "launch/markers.h"
#include "launch/probes.h"
#include "report/suspects.h"
#include "report/verdict.h"

// On a busy GPU a fault can take this long to surface.
#define LONGEST_SETTLING (2 * SECOND)

// A library has done what a finding about its operand said that it would.
static bool was_foretold(const struct damage *damage) {
    const struct launch *writer = damage->writers.launches[0];
    return writer && writer->from_nvidia && suspect_within(damage->allocation.range, RULE_BAD_SIZE);
}

static void report_damage(void) {
    for (struct damage damage; canaries_take_damage(&damage); possible_writers_release(&damage.writers)) {
        if (was_foretold(&damage)) continue;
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
