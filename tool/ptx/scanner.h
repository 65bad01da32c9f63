// Splits PTX into tokens. It never reads outside the text, which needs no NUL.
#pragma once

#include "common/common.h"

struct slice {
    const char *at;
    size_t length;
};

// The arguments for "%.*s".
#define SLICE(slice) (int)(slice).length, (slice).at

static inline struct slice slice_of(const char *text) { return (struct slice){text, strlen(text)}; }
int slice_compare(struct slice a, struct slice b);
bool slice_is(struct slice slice, const char *text);
bool slice_starts_with(struct slice slice, const char *prefix);
// `words` are separated by single spaces.
bool slice_among(struct slice slice, const char *words);
// Reads a PTX integer literal, without a sign.
bool slice_to_integer(struct slice slice, uint64_t *value);

struct scanner {
    const char *next, *end;
    uint32_t line;
};

struct scanner scanner_for(struct slice text, uint32_t first_line);

// The next word, string or punctuation mark, passing over comments. Empty at the end. An opcode with its
// modifiers is one word, and each directive is a word of its own even with no space before it.
struct slice scan(struct scanner *scanner);
struct slice scan_peek(const struct scanner *scanner);
// Takes the next token only if it is `token`.
bool scan_if(struct scanner *scanner, const char *token);
bool is_word(struct slice token);

void skip_line(struct scanner *scanner);
// Moves past the } that matches a { just scanned. False if there is none.
bool skip_block(struct scanner *scanner);
// Moves past the next semicolon. False if there is none.
bool skip_statement(struct scanner *scanner);

// Bytes in a type such as "u32" or "f16x2", or 0 for anything else.
unsigned type_size(struct slice type);
