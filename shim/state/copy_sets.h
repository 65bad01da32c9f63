// The instrumented copies of one module's kernels in one context, and the workers that are making more.
// Each worker is served by a thread of ours, so asking for a copy never holds the caller. Thread-safe.
#pragma once

#include "state/contexts.h"
#include "state/kernel_copy.h"
#include "state/modules.h"

// Lives for ever. The rest is under LOCK_COPIES.
struct copy_set {
    struct module *module;
    struct context *context;
    CUmodule original;
    _Atomic bool all_requested; // A request has asked for the module's other kernels too.
    _Atomic bool others_awaited;
    _Atomic int requests; // Those that are not finished.
    struct kernel_copy *copies;
    struct copy_set *next;
};

// `original` is the module in that context. NULL if memory ran out.
struct copy_set *copy_set_of(struct module *module, struct context *context, CUmodule original);

// The caller releases it. NULL if no worker has answered for it yet.
struct kernel_copy *copy_set_find(struct copy_set *set, const char *kernel, struct copy_variant variant);

// Starts a worker. False if one is at work on this very request already, or too many are on others.
bool copy_set_request(struct copy_set *set, const char *kernel, struct copy_variant variant,
                      bool with_others);

// Has the first kernels of a program or library compiled into the cache, before they are asked for.
void copies_compile_ahead(const char *path, struct copy_variant variant);

// A quick test that lets through every case where the next function finds a copy.
bool copies_may_await_loading(void);
// A copy in this context that has a cubin and is not loaded, which the caller releases; or NULL.
struct kernel_copy *copies_next_to_load(const struct context *context, CUmodule *original);

// Takes out the copies of some module that has been unloaded or whose context has ended. They are linked by
// `next`, and the caller releases each. NULL if there are none.
struct kernel_copy *copies_take_obsolete(struct context **context);
