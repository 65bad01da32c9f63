// Each other file in this folder, but for entry.c, is a libFuzzer target that defines these two.
#pragma once

#include "common/text.h"

// Passes valid inputs to add_seed(), for the fuzzer to start from.
void make_seeds(void);
void try_input(const uint8_t *bytes, size_t size);

void add_seed(const void *bytes, size_t size);
void add_text_seed(const char *text);

// These two hold the current input, until try_input() returns.
char *input_as_text(void);
const char *input_as_file(void); // Its path.

// Ends the run, which keeps the input, unless the condition holds.
#define DEMAND(condition) demand(condition, #condition)
void demand(bool holds, const char *condition);

// No byte of it could steer a terminal.
bool is_printable(const char *text);
