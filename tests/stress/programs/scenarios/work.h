// What the stress scenarios share. They run through the end-to-end scenarios' main().
#pragma once

#include "end_to_end/programs/scenarios/scenario.h"

// Ends the program with status 1 unless the condition holds.
#define INSIST(condition) insist(condition, #condition)
void insist(bool holds, const char *condition);

// From $ROUNDS.
long rounds(void);

// Allocates, launches, captures, replays, downloads and frees on a stream of its own, and checks the results.
void do_round(int value);

// The error[bad-free] that tests look for.
void make_mistake(void);
