#include "tool/commands/diff.h"

#include "tool/commands/compare.h"
#include "tool/commands/run.h"

#include <stdlib.h>
#include <strings.h>

enum { AGREE, PART, TROUBLE };

static void show_step(const char *label, const struct step *step) {
    TEXT(title, 1024);
    if (step) step_add_title(&title, step);
    printf("  %s: %s%s%s\n", label, step ? title.data : "has ended", step ? " at " : "",
           step ? step->place : "");
}

static void show_buffers(const struct step *step, struct difference difference) {
    const struct buffer *both[] = {difference.a, difference.b};
    if (step->kind == STEP_LAUNCH) printf("  argument %lu, ", both[0]->argument);
    printf("%s%lu B allocated at %s\n", step->kind == STEP_LAUNCH ? "" : "  ", both[0]->size, both[0]->place);
    for (size_t i = 0; i < 2; i++)
        printf("  %c: sum %.9g, sum of magnitudes %.9g, %lu NaN, %lu Inf\n", "AB"[i], both[i] -> sum,
               both[i] -> magnitude, both[i] -> nans, both[i] -> infinities);
    if (both[0]->bag == both[1]->bag && both[0]->after != both[1]->after)
        printf("  these are the same values in another order\n");
    else
        printf("  the sums differ by %.3g, or %.3g of the magnitude\n", both[1]->sum - both[0]->sum,
               buffers_distance(both[0], both[1]));
}

static void show_difference(const struct step *a, const struct step *b, struct difference difference) {
    static const char *const parts[] = {"", "configuration", "arguments", "input", "output"};
    TEXT(title, 1024);
    step_add_title(&title, a);
    printf("the runs part at %s, in its %s\n", title.data, parts[difference.kind]);
    show_step("A", a);
    show_step("B", b);
    if (difference.kind == DIFFERS_IN_CONFIGURATION)
        printf("  A: %s\n  B: %s\n", a->configuration, b->configuration);
    if (difference.kind == DIFFERS_IN_ARGUMENTS) printf("  A: (%s)\n  B: (%s)\n", a->arguments, b->arguments);
    if (difference.a) show_buffers(a, difference);
}

static bool is_damaged(const struct recording *recording) {
    if (*recording->problem) complain(TROUBLE, "cannot read ", recording->path, recording->problem);
    return *recording->problem;
}

static int compare(struct recording *a, struct recording *b, double tolerance) {
    size_t passed[2] = {0, 0};
    size_t agreed = 0;
    struct difference difference = {.kind = SAME};
    while (recordings_align(a, b, passed)) {
        difference = steps_compare(recording_peek(a, 0), recording_peek(b, 0), tolerance);
        if (difference.kind != SAME) break;
        recording_advance(a, 1);
        recording_advance(b, 1);
        agreed++;
    }
    if (difference.kind == SAME && (is_damaged(a) || is_damaged(b))) return TROUBLE;
    const struct step *left[] = {recording_peek(a, 0), recording_peek(b, 0)};
    if (difference.kind != SAME) {
        show_difference(left[0], left[1], difference);
    } else if (left[0] || left[1]) {
        printf("the runs part after %zu step%s, where they go on to different work\n", agreed,
               plural(agreed, "s"));
        show_step("A", left[0]);
        show_step("B", left[1]);
    } else {
        printf("the runs agree in all %zu step%s that they share\n", agreed, plural(agreed, "s"));
    }
    if (difference.kind == SAME && (a->cut_short || b->cut_short))
        printf("  the last line of %s has no ending, as after a crash, so it was left out\n",
               a->cut_short ? "A" : "B");
    if (passed[0] || passed[1])
        printf("  passed over: %zu step%s only in A, and %zu only in B\n", passed[0], plural(passed[0], "s"),
               passed[1]);
    return left[0] || left[1] ? PART : AGREE;
}

#define USAGE "usage: cudaguard diff [--tolerance=X] A B"

int diff_recordings(char **arguments) {
    static const char flag[] = "--tolerance=";
    double tolerance = 0;
    const char *paths[3] = {NULL};
    size_t count = 0;
    for (; *arguments && count < COUNT_OF(paths); arguments++) {
        if (is_help_flag(*arguments)) return puts(USAGE) < 0;
        char *end = NULL;
        if (strncasecmp(*arguments, flag, strlen(flag)) != 0) {
            paths[count++] = *arguments;
            continue;
        }
        tolerance = strtod(*arguments + strlen(flag), &end);
        if (*end || end == *arguments + strlen(flag) || !(tolerance >= 0))
            return complain(TROUBLE, "the tolerance must be a number such as 1e-5, not ",
                            *arguments + strlen(flag), "");
    }
    if (count != 2) return complain(TROUBLE, USAGE, "", "");
    struct recording *a = recording_open(paths[0]);
    struct recording *b = recording_open(paths[1]);
    int status = is_damaged(a) || is_damaged(b) ? TROUBLE : compare(a, b, tolerance);
    recording_close(a);
    recording_close(b);
    return status;
}
