// The names that are in scope while a function is read.
#pragma once

#include "tool/ptx/kernel.h"

struct scope {
    struct scope *outer;
    bool has_call;
};

// What a name stands for. For %r<100> there is one with `count`, and one more for each register once it is
// used.
struct binding {
    struct binding *next;
    struct slice name;
    const struct scope *scope;
    struct slice register_type;
    uint64_t count;
    struct token meaning;
};

struct names {
    struct pool *pool;
    struct binding **buckets;
    size_t bucket_count;
};

struct names names_for(struct pool *pool, size_t expected_count);
struct binding *names_bind(struct names *names, const struct scope *scope, struct slice name);
// Looks in that scope alone. `is_range` asks for the binding of name<count>.
struct binding *names_find(const struct names *names, const struct scope *scope, struct slice name,
                           bool is_range);
