#include "report/summary.h"

#include "base/arena.h"
#include "base/lock.h"
#include "common/layout.h"
#include "report/finding.h"
#include "report/publication.h"
#include "report/require_cuda.h"

#include <stdatomic.h>

static _Atomic uint64_t tallies[TALLY_COUNT];
static char caveats[24][1024];
static size_t caveat_count;
static size_t caveats_left_out;
static const char *_Atomic incomplete_because;

uint64_t summary_count(enum tally tally) {
    if (tally != TALLY_CONSEQUENCES) require_cuda_note_work();
    return ++tallies[tally];
}

uint64_t summary_counted(enum tally tally) { return tallies[tally]; }

void summary_caveat(const char *format, ...) {
    TEXT(caveat, sizeof caveats[0]);
    va_list arguments;
    va_start(arguments, format);
    text_add_list(&caveat, format, arguments);
    va_end(arguments);

    HOLD(LOCK_REPORT);
    for (size_t i = 0; i < caveat_count; i++)
        if (strcmp(caveats[i], caveat.data) == 0) return;
    if (caveat_count < COUNT_OF(caveats))
        memcpy(caveats[caveat_count++], caveat.data, caveat.length + 1);
    else
        caveats_left_out++;
}

void summary_incomplete(const char *unchecked) { incomplete_because = unchecked; }

void summary_print(void) {
    if (own_memory_ran_out())
        summary_incomplete("some calls, as cudaguard ran out of memory; see `ulimit -v`");
    if (incomplete_because) summary_caveat("not checked: %s", incomplete_because);
    findings_print_repeats();
    HOLD(LOCK_REPORT);
    const char *lines[COUNT_OF(caveats)];
    for (size_t i = 0; i < caveat_count; i++) output_log("%s", lines[i] = caveats[i]);
    if (caveats_left_out) output_log("and %zu more such lines", caveats_left_out);

    struct totals totals = {findings_in_all(SEVERITY_ERROR), findings_in_all(SEVERITY_WARNING),
                            findings_suppressed(),           tallies[TALLY_LAUNCHES],
                            tallies[TALLY_ALLOCATIONS],      incomplete_because != NULL};
    publication_close(&totals, lines, caveat_count);
    size_t consequences = tallies[TALLY_CONSEQUENCES];
    size_t causes = totals.errors + totals.warnings + totals.suppressed;
    TEXT(line, 256);
    layout_add_totals(&line, &totals);
    if (consequences && causes)
        text_add(&line, "; %zu later call%s failed because of %s", consequences, plural(consequences, "s"),
                 causes == 1 ? "this" : "these");
    output_line("%s", line.data);
}

void summary_forget(void) {
    FOR_EACH_ITEM (tally, tallies) {
        *tally = 0;
    }
    caveat_count = caveats_left_out = 0;
    incomplete_because = NULL;
}
