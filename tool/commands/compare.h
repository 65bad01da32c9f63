// Lines two recordings up, and says how two steps differ. diff and hunt share it.
#pragma once

#include "tool/formats/recording.h"

// Moves both on to the next pair of steps that correspond, and counts the steps that it passes over
// in each. False when either has ended, or if they cannot be lined up again.
bool recordings_align(struct recording *a, struct recording *b, size_t passed[2]);

enum difference_kind {
    SAME,
    DIFFERS_IN_CONFIGURATION,
    DIFFERS_IN_ARGUMENTS,
    DIFFERS_IN_INPUT,
    DIFFERS_IN_OUTPUT
};

struct difference {
    enum difference_kind kind;
    const struct buffer *a, *b; // For an input or an output.
};

// Outputs agree if `tolerance` covers the relative change in their sums. With a tolerance, inputs
// are not compared: they were outputs before.
struct difference steps_compare(const struct step *a, const struct step *b, double tolerance);

// The change in two buffers' sums, relative to their size. Infinite if their NaNs or Infs differ.
double buffers_distance(const struct buffer *a, const struct buffer *b);

// "launch 3 of scale" or "cudaMemcpy".
void step_add_title(struct text *text, const struct step *step);
