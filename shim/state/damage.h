// A canary, or a freed block, that was found changed.
#pragma once

#include "state/reach.h"

enum damage_place { DAMAGE_BEFORE, DAMAGE_AFTER, DAMAGE_FREED };

struct damage {
    enum damage_place place;
    struct range block;
    struct allocation allocation; // As it was then. For a piece that was given back, the whole block.
    struct range bytes;           // From the first changed byte to the last. Not known for a freed block.
    size_t changed;
    bool has_guard_pages;
    struct possible_writers writers;
    const struct stack *host_writer; // Where the host was caught doing it, or NULL.
    bool follows_launch;             // The check came straight after a launch.
    const struct stack *found_at;    // The call that made the check, or NULL at exit.
};
