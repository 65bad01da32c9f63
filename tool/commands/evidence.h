// What two of hunt's runs say when they are laid side by side.
#pragma once

#include "tool/commands/compare.h"
#include "tool/commands/trial.h"

enum variation {
    VARIES_NOT,
    VARIES_BY_TIMER,    // A kernel stores clock readings.
    VARIES_IN_ORDER,    // The same values, in another order.
    VARIES_BY_ROUNDING, // As float atomics do.
    VARIES_IN_INPUT,    // The program gave the GPU other data or other arguments.
    VARIES_IN_OUTPUT,   // A kernel turned the same inputs into other outputs.
};

struct evidence {
    enum variation variation;
    char title[600];  // Of the first step affected.
    char place[1024]; // Its line.
    uint64_t argument;
    double distance;
    bool from_the_start; // The buffer's first element differs, so this is not just a tail or padding.
    bool uses_atomics, uses_shared_memory; // True too if there is no source to say.
    bool allocates;                        // Its own source calls malloc or new.
    bool same_arguments;  // To the last bit. If not, a seed or an address in them may be the cause.
    bool reaches_host;    // Something that the program copied back differs.
    char unwritten[1200]; // The step's buffers that held the fill, in words, or "".
};

struct evidence evidence_between(const struct trial *first, const struct trial *other);

// 0 if the run recorded no launch.
uint64_t last_launch_of(const struct trial *trial);
// Points at one of a run's launches, as if its output had varied.
struct evidence evidence_at_launch(const struct trial *trial, uint64_t number);

// True if `other` ended or printed differently from `first`, leaving out the lines in which
// `repeat`, an unchanged run, already differs.
bool behaves_differently(const struct trial *first, const struct trial *repeat, const struct trial *other);
