// A pass adds one kind of check. To add one, write a file that defines `const struct pass NAME_pass`, and a
// row in passes.def. Code that runs on the device goes in device/, and is reached with CALL().
//
// Bounds checks come first, so a pass sees only accesses that are made. They keep a second, slower version of
// many statements, and each function has two versions too. So a hook may be called several times for one
// statement: take labels from new_label(), and sites from site_for().
#pragma once

#include "tool/ptx/emit.h"

// Each member but `checks` may be NULL.
struct pass {
    unsigned checks; // Runs only if one of these is asked for: enum kernel_check.
    // Once for the kernel. The result is the `state` of the others. NULL turns the pass off for this kernel.
    void *(*prepare)(struct emitter *e);
    // At the start of each function, e->function, and before each of its ret and exit instructions. A
    // sampled pass also leaves where a thread changes to the light version. A pass that is not sampled enters
    // each version, and declares its registers in the full one.
    void (*enter)(struct emitter *e, void *state);
    void (*leave)(struct emitter *e, void *state, const struct statement *statement);
    // Around each instruction, whatever its guard, for which see emit_guard(). Nothing may go before or after
    // a call, or the st.param and ld.param that belong to it, that is itself a call or a branch.
    void (*before)(struct emitter *e, void *state, const struct statement *statement);
    void (*after)(struct emitter *e, void *state, const struct statement *statement);
    // For a sampled pass, in place of those two where a bad access is left out. Its results are zero by then.
    void (*left_out)(struct emitter *e, void *state, const struct statement *statement);
    // For an access that has bounds: a predicate, or NULL, that sends the thread to the slow version. So a
    // check that is seldom needed can be left to where e->is_in_slow_version.
    const char *(*needs_slow_version)(struct emitter *e, void *state, const struct access *access);
    bool is_sampled; // It is left out of the light version (versions.h).

    // These three are for a sampled pass. The first gives a predicate, or NULL for never, that says if blocks
    // outside the sample of a wide launch must run the full version. Without it they always do. The other
    // two keep what those blocks need of the pass in the light version.
    const char *(*needs_full_version)(struct emitter *e, void *state);
    void (*enter_light)(struct emitter *e, void *state);
    void (*before_in_light)(struct emitter *e, void *state, const struct statement *statement);
};

#define PASS(name) extern const struct pass name##_pass;
#include "tool/ptx/passes.def"
#undef PASS
