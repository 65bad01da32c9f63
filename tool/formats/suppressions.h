// The suppressions file, which docs/ci.md describes: one suppression a line, as `key=pattern; key=pattern`.
#pragma once

#include "tool/base/json_text.h"

enum { LONGEST_SUPPRESSION = 4096, LARGEST_SUPPRESSIONS_FILE = 1 << 20 };

enum suppression_key { KEY_RULE, KEY_KERNEL, KEY_FUNCTION, KEY_FILE, KEY_LIBRARY, KEY_COUNT };

struct suppression {
    size_t line;
    bool used;
    char *text;                // As it was typed, less its comment.
    char *patterns[KEY_COUNT]; // For fnmatch(). NULL matches anything.
};

struct suppressions {
    size_t count;
    struct suppression *items;
};

// Both leave `list` empty if they fail, and `problem` then says why. Any bytes are safe to pass.
bool suppressions_parse(struct suppressions *list, const char *bytes, size_t length, struct text *problem);
bool suppressions_load(struct suppressions *list, const char *path, struct text *problem);
void suppressions_clear(struct suppressions *list);

// Marks each suppression that matches the finding as used. True if there is one.
bool suppressions_match(struct suppressions *list, const json_t *finding);

// Adds a line, without its ending, that matches the finding and would survive a rebuild.
void suppression_suggest(struct text *line, const json_t *finding);
