#include "tool/commands/hunt.h"

#include "common/layout.h"
#include "common/options.h"
#include "common/unchecked.h"
#include "tool/binary/source.h"
#include "tool/commands/evidence.h"
#include "tool/formats/entry.h"
#include "tool/helper/publish.h"

#include <math.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

// In the order that they are printed, which is the likeliest cause first.
enum suspicion {
    OUT_OF_BOUNDS,
    UNINITIALIZED,
    STALE_SHARED,
    RACE,
    UNSYNCHRONIZED,
    NOT_FINITE,
    SUSPICION_COUNT
};

static const struct {
    const char *subject;
    enum unchecked_kind looked_for_if;
    const char *beyond_first_run; // What even a launch that is checked inside is not checked for.
} suspicions[SUSPICION_COUNT] = {
    [OUT_OF_BOUNDS] = {"reads just outside a block", BOUNDS_UNCHECKED},
    [UNINITIALIZED] = {"results that depend on fresh memory", VALUES_UNCHECKED},
    [STALE_SHARED] = {"results that depend on stale shared memory", RACES_UNCHECKED},
    [RACE] = {"races that change a kernel's output", RACES_UNCHECKED,
              "races outside the blocks and loop turns that were sampled"},
    [UNSYNCHRONIZED] = {"results that depend on a wait", ORDER_UNCHECKED},
    [NOT_FINITE] = {"a kernel that makes NaN or Inf from finite inputs", VALUES_UNCHECKED,
                    "Inf, and NaN that has 16 bits or is not copied back (add --values=1)"}};

static struct {
    struct trial checked;       // The user's own run.
    struct trial first, repeat; // The others are compared with these two.
    bool has_repeat;            // It is run only once something needs it.
    struct evidence noise;      // Between them.
    json_t *verdicts[SUSPICION_COUNT];
    bool undecided[SUSPICION_COUNT]; // Its run was cut short, or differed in a way that proves nothing.
    struct totals totals;
    char notes[4096];
} hunting;

static void say(const char *text) { write_fully(STDERR_FILENO, text, strlen(text)); }

static void run(struct trial *trial, const char *purpose, const char *settings, bool recorded) {
    static int number;
    (void)fprintf(stderr, "cudaguard: hunt: run %d: %s\n", ++number, purpose);
    trial_run(trial, settings, recorded);
}

static void discard(struct trial *trial) {
    free(trial->log);
    free(trial->output);
    json_decref(trial->entries);
    unlink(trial->recording);
}

PRINTF_LIKE(1) static void note(const char *format, ...) {
    struct text notes = {hunting.notes, sizeof hunting.notes, strlen(hunting.notes)};
    va_list arguments;
    va_start(arguments, format);
    text_add(&notes, "cudaguard: hunt: ");
    text_add_list(&notes, format, arguments);
    text_add(&notes, "\n");
    va_end(arguments);
}

static bool was_reported(const char *text) { return strstr(hunting.checked.log, text); }

// A colour's escape code ends in "m".
static bool error_was_reported(void) { return was_reported(": error[") || was_reported("merror["); }

// What has been reported explains most differences between runs.
static bool is_wanted(enum suspicion suspicion) {
    static const char *const explanations[SUSPICION_COUNT][3] = {
        [UNINITIALIZED] = {"[uninitialized-read]", "[never-written]", "-race]"},
        [STALE_SHARED] = {"[uninitialized-read]", "[kernel-race]", "[barrier]"},
        [RACE] = {"-race]", "[barrier]", "[missing-sync]"},
        [UNSYNCHRONIZED] = {"-race]", "[missing-sync]", "[uninitialized-read]"},
        [NOT_FINITE] = {"[not-finite]"}};
    FOR_EACH_ITEM (rule, explanations[suspicion]) {
        if (*rule && was_reported(*rule)) return false;
    }
    return hunting.checked.unchecked & suspicions[suspicion].looked_for_if;
}

// The first of a later run's findings whose `member` is `value`, or NULL.
static json_t *find_finding(const struct trial *trial, const char *member, const char *value) {
    size_t index;
    json_t *entry;
    json_array_foreach(trial->entries, index, entry) {
        if (member_is(entry, member, value)) return entry;
    }
    return NULL;
}

PRINTF_LIKE(2) static void remark(enum suspicion suspicion, const char *format, ...) {
    TEXT(words, 2048);
    va_list arguments;
    va_start(arguments, format);
    text_add_list(&words, format, arguments);
    va_end(arguments);
    entry_add_note(hunting.verdicts[suspicion], words.data);
}

static void adopt_finding(enum suspicion suspicion, json_t *finding, const char *circumstance) {
    hunting.verdicts[suspicion] = json_incref(finding);
    remark(suspicion, "found with CUDAGUARD_OPTIONS=%s", circumstance);
}

static void accuse(enum suspicion suspicion, const char *rule, const struct evidence *evidence,
                   const char *charge, const char *help) {
    bool located = evidence->variation == VARIES_IN_OUTPUT;
    const char *of = located ? strstr(evidence->title, " of ") : NULL; // "launch 3 of NAME"
    int line = 0;
    char *path = located ? source_of_place(evidence->place, &line) : NULL;
    TEXT(title, 1024);
    TEXT(body, 4096);
    text_add(&title, "%s %s", located ? evidence->title : "the program", charge);
    if (located) text_add(&body, "  --> %s\n", evidence->place);
    if (path) text_add(&body, MARK_OPEN "%c%d\t\t%s" MARK_CLOSE, MARK_QUOTE_LINE, line, path);
    free(path);
    text_add(&body, MARK_OPEN "%chelp" MARK_CLOSE "%s\n", MARK_LABEL, help);
    hunting.verdicts[suspicion] = entry_of_finding(
        &(struct finding_text){"warning", rule, of ? of + strlen(" of ") : "", "", title.data, body.data});
    if (evidence->argument && located)
        remark(suspicion, "it is the first kernel affected, in argument %lu", evidence->argument);
}

static bool behaviour_changed(const struct trial *trial) {
    return behaves_differently(&hunting.first, hunting.has_repeat ? &hunting.repeat : &hunting.first, trial);
}

static bool uses_device_heap(const struct evidence *evidence) {
    return evidence->allocates || hunting.checked.unchecked & HEAP_WAS_USED;
}

// A kernel may work through padding whose result nobody uses, so a changed buffer alone proves little.
static bool matters(const struct trial *trial, const struct evidence *evidence) {
    bool steady = hunting.noise.variation <= VARIES_BY_TIMER;
    bool in_kernel = evidence->variation == VARIES_IN_OUTPUT;
    return behaviour_changed(trial)
               ? steady || in_kernel
               : steady && in_kernel && !uses_device_heap(evidence) && evidence->same_arguments &&
                     evidence->from_the_start && evidence->reaches_host;
}

static void judge_race(const struct trial *trial, const struct evidence *evidence) {
    hunting.undecided[RACE] |= trial->cut_short || evidence->variation >= VARIES_IN_INPUT;
    // With atomics or malloc, which thread comes first is often meant not to matter.
    bool may_vary = evidence->uses_atomics || uses_device_heap(evidence);
    if (!is_wanted(RACE) || evidence->variation != VARIES_IN_OUTPUT || !evidence->same_arguments ||
        hunting.verdicts[RACE] || (may_vary && !behaves_differently(&hunting.first, &hunting.first, trial)))
        return;
    accuse(RACE, "kernel-race", evidence, "gave different outputs for the same inputs",
           "threads write the same place, or read what another is writing: use "
           "atomicAdd, add __syncthreads(), or write to a second buffer");
    remark(RACE, "the sums of the two outputs differ by %.3g of their magnitude", evidence->distance);
}

static void measure_noise(void) {
    static const char *const noises[] = {
        [VARIES_BY_TIMER] = "stores timer readings",
        [VARIES_IN_ORDER] = "gives the same values in another order each time",
        [VARIES_BY_ROUNDING] = "rounds differently each time, as float atomics do",
        [VARIES_IN_INPUT] =
            "gets other data each time: from a seed, a clock, or a result that the host read too early",
        [VARIES_IN_OUTPUT] = "gives other outputs each time"};
    if (hunting.has_repeat) return;
    hunting.has_repeat = true;
    run(&hunting.repeat, "as run 2, to see what varies by itself", "", true);
    hunting.noise = evidence_between(&hunting.first, &hunting.repeat);
    judge_race(&hunting.repeat, &hunting.noise);
    if (hunting.noise.variation != VARIES_NOT && !hunting.verdicts[RACE])
        note("%s, at %s, %s", hunting.noise.title, hunting.noise.place, noises[hunting.noise.variation]);
    for (enum suspicion each = UNINITIALIZED; each <= UNSYNCHRONIZED; each++)
        hunting.undecided[each] |= hunting.noise.variation >= VARIES_IN_INPUT || hunting.repeat.cut_short;
}

static void record_baseline(void) {
    run(&hunting.first, "with NaN in fresh memory, recording each kernel's buffers", "", true);
    for (enum suspicion each = UNINITIALIZED; each <= UNSYNCHRONIZED; each++)
        hunting.undecided[each] |= hunting.first.cut_short || hunting.first.missed_values;
    if (is_wanted(RACE)) measure_noise(); // A race may show between two runs that are alike.
}

// A difference from the baseline means something only once it is known what varies by itself.
static struct evidence run_and_compare(struct trial *trial, const char *purpose, const char *settings,
                                       bool recorded) {
    run(trial, purpose, settings, recorded);
    struct evidence evidence = recorded ? evidence_between(&hunting.first, trial) : (struct evidence){0};
    if (evidence.variation != VARIES_NOT || behaviour_changed(trial)) measure_noise();
    return evidence;
}

static void try_other_schedule(void) {
    struct trial trial;
    struct evidence evidence =
        run_and_compare(&trial, "with blocks running in another order", "disturb=schedule", true);
    judge_race(&trial, &evidence);
    discard(&trial);
}

static void try_other_fill(void) {
    struct trial trial;
    struct evidence evidence =
        run_and_compare(&trial, "with fresh memory zeroed, watching for NaN", "fill=zero,values=1", true);
    // A kernel that varies anyway says nothing about the fill.
    bool varies_anyway =
        hunting.noise.variation == VARIES_IN_OUTPUT && strcmp(hunting.noise.place, evidence.place) == 0;
    hunting.undecided[UNINITIALIZED] |= trial.cut_short || behaviour_changed(&trial);
    hunting.undecided[NOT_FINITE] = trial.cut_short || trial.missed_values;
    if (is_wanted(UNINITIALIZED) && matters(&trial, &evidence) && !varies_anyway &&
        (*evidence.unwritten || !hunting.verdicts[RACE])) {
        accuse(UNINITIALIZED, "uninitialized-read", &evidence,
               "gives results that depend on what fresh memory holds",
               "clear the block with cudaMemset, or write all of it, before it is read or added to");
        if (*evidence.unwritten) remark(UNINITIALIZED, "%s", evidence.unwritten);
    }
    json_t *finding = find_finding(&trial, "rule", "not-finite");
    if (finding && is_wanted(NOT_FINITE)) adopt_finding(NOT_FINITE, finding, "values=1");
    discard(&trial);
}

static void try_stale_shared_memory(void) {
    struct trial trial;
    struct evidence evidence =
        run_and_compare(&trial, "with NaN left in shared memory", "disturb=shared", true);
    hunting.undecided[STALE_SHARED] |= trial.cut_short || behaviour_changed(&trial);
    // A missing __syncthreads() also looks like a race, and this says more.
    bool poisoned =
        evidence.variation == VARIES_IN_OUTPUT && isinf(evidence.distance) && hunting.verdicts[RACE];
    if (evidence.variation == VARIES_IN_OUTPUT && !evidence.uses_shared_memory) {
        judge_race(&trial, &evidence); // What made the difference was chance.
    } else if (poisoned || matters(&trial, &evidence)) {
        accuse(STALE_SHARED, "stale-shared-memory", &evidence,
               "gives results that depend on what shared memory held before",
               "put __syncthreads() between writing a __shared__ array and reading it, and set every element "
               "that is read");
    }
    discard(&trial);
}

// False if the run went wrong in some other way, as one that relies on CUDA's alignment will.
static bool try_guard(const char *purpose, const char *settings) {
    struct trial trial;
    run(&trial, purpose, settings, false);
    json_t *error = find_finding(&trial, "severity", "error");
    bool faulted = member_is(error, "rule", "kernel-fault");
    if (faulted && !hunting.verdicts[OUT_OF_BOUNDS]) adopt_finding(OUT_OF_BOUNDS, error, settings);
    if (faulted) hunting.verdicts[NOT_FINITE] = NULL; // Canaries read as NaN.
    hunting.undecided[NOT_FINITE] |= faulted;
    hunting.undecided[OUT_OF_BOUNDS] |= trial.cut_short;
    discard(&trial);
    return faulted || !error;
}

static void try_guards(void) {
    bool ran = try_guard("with each block ending at unmapped memory", "align=1") ||
               try_guard("the same, aligned for vectors", "align=16");
    ran &= try_guard("with each block starting at unmapped memory", "guard=front");
    hunting.undecided[OUT_OF_BOUNDS] |= !ran;
}

// Halves the range of launches that are waited for, down to the one whose wait makes the difference.
static struct evidence find_needed_wait(void) {
    uint64_t too_few = 0;
    uint64_t enough = last_launch_of(&hunting.first);
    while (enough - too_few > 1) {
        uint64_t middle = too_few + (enough - too_few) / 2;
        struct trial trial;
        TEXT(settings, 64);
        text_add(&settings, "sync=on,launches=1-%lu", middle);
        run(&trial, "waiting after only the earlier kernels", settings.data, false);
        *(behaviour_changed(&trial) ? &too_few : &enough) = middle;
        discard(&trial);
    }
    return evidence_at_launch(&hunting.first, enough);
}

static void try_without_waiting(void) {
    struct trial trial;
    run_and_compare(&trial, "without waiting after kernels", "sync=off", false);
    bool explained = hunting.verdicts[RACE] || hunting.verdicts[UNINITIALIZED];
    hunting.undecided[UNSYNCHRONIZED] |= trial.cut_short || behaviour_changed(&trial);
    if (behaviour_changed(&trial) && !explained && hunting.noise.variation <= VARIES_BY_TIMER) {
        struct evidence evidence = find_needed_wait();
        accuse(
            UNSYNCHRONIZED, "missing-sync", &evidence,
            "gives other results unless cudaguard waits for the GPU",
            "a result is used before this kernel has finished: wait for its stream, or for an event, first");
    }
    discard(&trial);
}

static void deliver(json_t *verdict) {
    struct suppression_result result = publish_finding(verdict);
    if (result.suppressed) {
        hunting.totals.suppressed++;
        return;
    }
    ++*(member_is(verdict, "severity", "error") ? &hunting.totals.errors : &hunting.totals.warnings);
    entry_print(verdict, result.suppression);
}

static void list_subjects(const char *title, bool undecided) {
    TEXT(list, 512);
    for (enum suspicion each = 0; each < SUSPICION_COUNT; each++)
        if (is_wanted(each) && !hunting.verdicts[each] && hunting.undecided[each] == undecided)
            text_add(&list, "%s%s", list.length ? "; " : "", suspicions[each].subject);
    if (list.length) note("%s: %s", title, list.data);
}

static void list_what_was_left_out(void) {
    TEXT(list, 512);
    for (enum suspicion each = 0; each < SUSPICION_COUNT; each++)
        if (suspicions[each].beyond_first_run && !is_wanted(each) && !(each == NOT_FINITE && options.values))
            text_add(&list, "%s%s", list.length ? "; " : "", suspicions[each].beyond_first_run);
    if (list.length) note("not looked for: %s", list.data);
}

static void conclude(bool ran_again) {
    bool any_undecided = false;
    for (enum suspicion each = 0; each < SUSPICION_COUNT; each++) {
        if (hunting.verdicts[each]) deliver(hunting.verdicts[each]);
        any_undecided |= is_wanted(each) && hunting.undecided[each];
    }
    size_t found = hunting.totals.errors + hunting.totals.warnings;
    TEXT(suppressed, 32);
    if (hunting.totals.suppressed) text_add(&suppressed, ", %lu suppressed", hunting.totals.suppressed);
    note("%zu more finding%s%s%s", found, plural(found, "s"), suppressed.data,
         ran_again ? "" : "; the program was run only once");
    list_subjects("the further runs showed no sign of", false);
    list_subjects("they could not decide on", true);
    bool found_nothing = !found && !suppressed.length && !was_reported("warning[");
    if (found_nothing) list_what_was_left_out();
    if (found_nothing && !any_undecided)
        note("if the results are wrong all the same, record this run and one that is right, and compare them "
             "with cudaguard diff");
    say(hunting.notes);
}

// False if none is needed.
static bool make_further_runs(void) {
    bool tries_fill = is_wanted(UNINITIALIZED) || is_wanted(NOT_FINITE);
    bool compares = tries_fill || is_wanted(RACE) || is_wanted(STALE_SHARED) || is_wanted(UNSYNCHRONIZED);
    if (!compares && !is_wanted(OUT_OF_BOUNDS)) return false;
    say("cudaguard: hunt: not everything could be checked in that run, so the program will run several times "
        "more; its input is replayed, and anything else that it does is repeated\n");
    if (compares) record_baseline();
    if (is_wanted(RACE)) try_other_schedule();
    if (tries_fill) try_other_fill();
    if (is_wanted(STALE_SHARED)) try_stale_shared_memory();
    if (is_wanted(OUT_OF_BOUNDS)) try_guards();
    if (is_wanted(UNSYNCHRONIZED)) try_without_waiting();
    return true;
}

static int status_of(const struct trial *trial) {
    return WIFSIGNALED(trial->wait_status) ? 128 + WTERMSIG(trial->wait_status)
                                           : WEXITSTATUS(trial->wait_status);
}

int hunt(char **program, const char *settings) {
    bool usable[FILE_KIND_COUNT];
    job_lead();
    layout_settle_color(STDERR_FILENO);
    publish_prepare(usable);
    if (!usable[FILE_SUPPRESSIONS]) return EXIT_BAD_OPTIONS;
    if (!trials_begin(program, settings)) return EXIT_FAILURE;
    run(&hunting.checked, "checking inside every launch that allows it", "instrument=all", false);
    if (error_was_reported() || was_reported("warning[hang]")) {
        say("cudaguard: hunt: fix what is reported above first; more runs would only show its "
            "consequences\n");
    } else if (!hunting.checked.unchecked) {
        say("cudaguard: hunt: no kernel was seen to run, or the filters left all out, so none was checked\n");
    } else {
        publish_start();
        conclude(make_further_runs());
        publish_summary(&hunting.totals, NULL);
    }
    trials_end();
    int status = status_of(&hunting.checked);
    return status == 0 && findings_fail_run(hunting.totals.errors, hunting.totals.warnings)
               ? (int)options.exitcode
               : status;
}
