// Inputs for property tests. Each test runs in its own process, so each starts from the same seed.
#pragma once

#include "common/text.h"

enum { ROUNDS = 2000 };

size_t random_below(size_t limit);
#define RANDOM_ITEM(array) ((array)[random_below(COUNT_OF(array))])

// Adds up to `most` pieces, chosen at random.
#define ADD_RANDOM_PIECES(text, pieces, most) add_random_pieces(text, pieces, COUNT_OF(pieces), most)
void add_random_pieces(struct text *text, const char *const *pieces, size_t count, size_t most);

// Overwrites a few bytes, often with values that make sizes and offsets extreme.
void corrupt(void *bytes, size_t size);

// A copy that ends where memory ends, so that reading past it crashes. The next call replaces it.
void *fenced(const void *bytes, size_t size);
const char *fenced_string(const char *text);

bool has_control_characters(const char *text);

// A file in memory that holds these bytes.
int file_holding(const void *bytes, size_t size);

// The bytes of NAME.KIND, which the build has put beside the tests. The caller frees them.
char *built_file(const char *name, const char *kind, size_t *size);
