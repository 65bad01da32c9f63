// hunt's rules, on invented runs. The linker sends hunt's calls to the functions here.
#include "tool/commands/hunt.h"
#include "common/unchecked.h"
#include "tool/commands/evidence.h"
#include "unit.h"

#include <sys/mman.h>
#include <unistd.h>

#define INVENTS(name) __typeof__(name) invented_##name __asm__("__wrap_" #name)
INVENTS(trials_begin);
INVENTS(trial_run);
INVENTS(trials_end);
INVENTS(evidence_between);
INVENTS(evidence_at_launch);
INVENTS(behaves_differently);
INVENTS(last_launch_of);

// The program's output changes in the run that has this option, and in no other.
static const char *sensitive_to;
static bool varies_in_input, cut_short, missed_values, uses_shared_memory = true;
static unsigned unchecked = ~0U, runs;

bool invented_trials_begin(char **program, const char *settings) { return program && settings; }

void invented_trial_run(struct trial *trial, const char *more_settings, bool recorded) {
    (void)recorded;
    runs++;
    *trial = (struct trial){.unchecked = unchecked,
                            .cut_short = cut_short,
                            .missed_values = missed_values,
                            .log = strdup("cudaguard: 0 errors\n"),
                            .output = strdup(strstr(more_settings, sensitive_to) ? "wrong" : "right")};
}

void invented_trials_end(void) {}

bool invented_behaves_differently(const struct trial *first, const struct trial *repeat,
                                  const struct trial *other) {
    (void)repeat;
    return strcmp(first->output, other->output) != 0;
}

struct evidence invented_evidence_at_launch(const struct trial *trial, uint64_t number) {
    (void)trial, (void)number;
    return (struct evidence){.variation = VARIES_IN_OUTPUT,
                             .title = "launch 1 of scale",
                             .place = "app.cu:7",
                             .uses_shared_memory = uses_shared_memory,
                             .same_arguments = true};
}

struct evidence invented_evidence_between(const struct trial *first, const struct trial *other) {
    if (varies_in_input) return (struct evidence){VARIES_IN_INPUT};
    return invented_behaves_differently(first, first, other) ? invented_evidence_at_launch(first, 1)
                                                             : (struct evidence){0};
}

uint64_t invented_last_launch_of(const struct trial *trial) { return trial != NULL; }

static const struct {
    const char *option, *printed;
} cases[] = {
    {"disturb=schedule", "warning[kernel-race]: launch 1 of scale"},
    {"fill=zero", "warning[uninitialized-read]: launch 1 of scale"},
    {"disturb=shared", "warning[stale-shared-memory]: launch 1 of scale"},
    {"sync=off", "warning[missing-sync]: launch 1 of scale"},
    {"no such option", "0 more findings"},
};

static char printed[8192];

static void hunt_program(const char *option) {
    int file = memfd_create("printed", 0);
    dup2(file, STDERR_FILENO);
    sensitive_to = option;
    ck_assert_int_eq(hunt((char *[]){"app", NULL}, ""), 0);
    ck_assert_int_gt(pread(file, printed, sizeof printed - 1, 0), 0);
}

TEST_EACH(each_rule_fires_alone_on_the_run_that_shows_it, cases) {
    hunt_program(cases[run].option);
    ck_assert_msg(strstr(printed, cases[run].printed), "%s", printed);
    const char *first = strstr(printed, "warning[");
    ck_assert_msg(!first || !strstr(first + 1, "warning["), "%s", printed);
}

static const struct {
    unsigned unchecked, runs;
    const char *printed, *not_printed;
} needs[] = {
    {0, 1, "no kernel was seen to run", "cudaguard diff"},
    {ANY_KERNEL_RAN, 1, "run only once\ncudaguard: hunt: not looked for: races outside", "no sign of"},
    {ANY_KERNEL_RAN | BOUNDS_UNCHECKED, 3, "no sign of: reads just outside a block\n", "races that"},
    {ANY_KERNEL_RAN | VALUES_UNCHECKED, 3, "no sign of: results that depend on fresh memory; a kernel",
     "--values=1"},
    {ANY_KERNEL_RAN | ORDER_UNCHECKED, 3, "no sign of: results that depend on a wait\n", "NaN or"},
};

TEST_EACH(it_runs_and_claims_only_what_is_needed, needs) {
    unchecked = needs[run].unchecked;
    hunt_program("no such option");
    ck_assert_uint_eq(runs, needs[run].runs);
    ck_assert_msg(strstr(printed, needs[run].printed) && !strstr(printed, needs[run].not_printed), "%s",
                  printed);
}

TEST(a_run_that_differs_without_a_verdict_clears_nothing) {
    unchecked = ANY_KERNEL_RAN | VALUES_UNCHECKED;
    varies_in_input = true;
    hunt_program("no such option");
    ck_assert_msg(strstr(printed, "could not decide on: results that depend on fresh memory") &&
                      !strstr(printed, "cudaguard diff"),
                  "%s", printed);
}

static bool *const gaps[] = {&cut_short, &missed_values};

TEST_EACH(a_run_that_could_not_look_clears_nothing, gaps) {
    unchecked = ANY_KERNEL_RAN | VALUES_UNCHECKED | RACES_UNCHECKED;
    *gaps[run] = true;
    hunt_program("no such option");
    ck_assert_msg(strstr(printed, "could not decide on") && !strstr(printed, "no sign of"), "%s", printed);
}

TEST(a_kernel_without_shared_memory_that_varies_by_chance_has_a_race) {
    uses_shared_memory = false;
    hunt_program("disturb=shared");
    ck_assert_msg(strstr(printed, "warning[kernel-race]") && !strstr(printed, "[stale-shared-memory]"), "%s",
                  printed);
}
