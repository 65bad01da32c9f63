// Canary or poison bytes that were found changed.
#pragma once

#include "state/launch.h"

enum damage_place { DAMAGE_BEFORE, DAMAGE_AFTER, DAMAGE_FREED };

struct damage {
    enum damage_place place;
    struct range block;
    struct range bytes; // From the first changed byte to the last.
    size_t changed;
    bool has_guard_pages;
    struct launch *launch;        // The writer, if known.
    const struct stack *found_at; // Otherwise, the call at which a sweep found it, or NULL at exit.
    size_t other_suspects;        // Other launches that could have done it too.
};
