#include "tool/commands/compare.h"

#include <math.h>

// An inserted launch of the very kernel that comes next is looked for only this far.
enum { NEAR = 4 };

static bool same_kind(const struct step *a, const struct step *b) {
    return a && b && a->kind == b->kind && (a->kind != STEP_LAUNCH || strcmp(a->name, b->name) == 0);
}

static bool same_call(const struct step *a, const struct step *b) {
    return same_kind(a, b) && strcmp(a->configuration, b->configuration) == 0 &&
           strcmp(a->arguments, b->arguments) == 0;
}

static bool same_in_all(const struct step *a, const struct step *b) {
    return same_call(a, b) && steps_compare(a, b, 0).kind == SAME;
}

// The fewest steps to pass over for a pair to `match`, and for the pair after it to be of one kind.
static bool find_match(struct recording *a, struct recording *b, size_t reach,
                       bool (*match)(const struct step *, const struct step *), size_t skip[2]) {
    for (size_t total = 1; total < reach; total++) {
        for (skip[0] = 0; skip[0] <= total; skip[0]++) {
            skip[1] = total - skip[0];
            // Passing over a step in both would hide a difference, unless the two are of different kinds.
            if (skip[0] && skip[1] && match == same_in_all) continue;
            if (!match(recording_peek(a, skip[0]), recording_peek(b, skip[1]))) continue;
            const struct step *next[] = {recording_peek(a, skip[0] + 1), recording_peek(b, skip[1] + 1)};
            if (!next[0] || !next[1] || same_kind(next[0], next[1])) return true;
        }
    }
    return false;
}

bool recordings_align(struct recording *a, struct recording *b, size_t passed[2]) {
    const struct step *first[] = {recording_peek(a, 0), recording_peek(b, 0)};
    if (!first[0] || !first[1]) return false;
    size_t skip[2];
    if (same_kind(first[0], first[1])) {
        // If the next pair agrees as it stands, nothing was inserted here, however alike the steps are.
        bool in_step =
            same_in_all(first[0], first[1]) ||
            (same_call(first[0], first[1]) && same_in_all(recording_peek(a, 1), recording_peek(b, 1)));
        if (in_step || !find_match(a, b, NEAR, same_in_all, skip)) return true;
    } else if (!find_match(a, b, LOOKAHEAD - 1, same_kind, skip)) {
        return false;
    }
    recording_advance(a, skip[0]);
    recording_advance(b, skip[1]);
    passed[0] += skip[0];
    passed[1] += skip[1];
    return true;
}

double buffers_distance(const struct buffer *a, const struct buffer *b) {
    if (a->nans != b->nans || a->infinities != b->infinities) return INFINITY;
    double scale = fmax(a->magnitude, b->magnitude);
    return scale > 0 ? fmax(fabs(a->sum - b->sum), fabs(a->magnitude - b->magnitude)) / scale : 0;
}

static bool same_part(const struct buffer *a, const struct buffer *b) {
    return a->argument == b->argument && a->role == b->role && (a->role != '?' || a->size == b->size);
}

// A struct's padding can add stale buffers to either list, and another run may number its blocks differently.
static const struct buffer *counterpart(const struct step *from, const struct buffer *buffer,
                                        const struct step *in) {
    size_t rank = 0;
    for (const struct buffer *other = from->buffers; other < buffer; other++)
        rank += same_part(other, buffer);
    const struct buffer *ranked = NULL;
    size_t candidates = 0;
    for (const struct buffer *other = in->buffers; other < in->buffers + in->buffer_count; other++) {
        if (!same_part(other, buffer)) continue;
        if (other->allocation == buffer->allocation && in->buffer_count != from->buffer_count) return other;
        if (candidates++ == rank) ranked = other;
    }
    return ranked;
}

static bool outputs_differ(const struct step *step, const struct buffer *a, const struct buffer *b,
                           double tolerance) {
    bool written = step->kind != STEP_LAUNCH || a->before != a->after || b->before != b->after;
    if (!written || a->after == b->after) return false;
    return tolerance == 0 || (a->format == FORMAT_OTHER && a->element_size) ||
           buffers_distance(a, b) > tolerance;
}

struct difference steps_compare(const struct step *a, const struct step *b, double tolerance) {
    if (strcmp(a->configuration, b->configuration) != 0)
        return (struct difference){.kind = DIFFERS_IN_CONFIGURATION};
    if (strcmp(a->arguments, b->arguments) != 0) return (struct difference){.kind = DIFFERS_IN_ARGUMENTS};
    struct difference output = {.kind = SAME};
    struct difference doubtful_input = {.kind = SAME};
    for (const struct buffer *ours = a->buffers; ours < a->buffers + a->buffer_count; ours++) {
        const struct buffer *theirs = counterpart(a, ours, b);
        if (!theirs) continue;
        if (tolerance == 0 && ours->before != theirs->before) {
            if (ours->role == 'r') return (struct difference){DIFFERS_IN_INPUT, ours, theirs};
            doubtful_input = (struct difference){DIFFERS_IN_INPUT, ours, theirs};
        }
        if (output.kind == SAME && outputs_differ(a, ours, theirs, tolerance))
            output = (struct difference){a->kind == STEP_UPLOAD ? DIFFERS_IN_INPUT : DIFFERS_IN_OUTPUT, ours,
                                         theirs};
    }
    // A buffer that the kernel may only overwrite, or not even use, counts as an input if the outputs differ
    // too.
    return output.kind != SAME && doubtful_input.kind != SAME ? doubtful_input : output;
}

void step_add_title(struct text *text, const struct step *step) {
    if (step->kind == STEP_LAUNCH)
        text_add(text, "launch %lu of %s", step->number, step->name);
    else
        text_add(text, "%s after launch %lu", step->name, step->number);
}
