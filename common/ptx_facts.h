// What the rewriter learns about a kernel from its PTX.
#pragma once

#include "common/common.h"

enum { PTX_REASON_BYTES = 160 };

enum root_kind {
    // Given roots: the host passes a `struct bounds` for each.
    ROOT_PARAMETER,
    ROOT_VARIABLE, // __device__, __constant__ or __managed__. The copy works on the original module's.
    // The kernel knows the bounds of these itself.
    ROOT_PRIVATE_VARIABLE, // A constant that the compiler made, such as a string. The copy has its own.
    ROOT_SHARED,
    ROOT_DYNAMIC_SHARED,
    ROOT_LOCAL, // A function's frame, or one object in it.
};

enum root_use {
    USE_READ = 1 << 0,
    USE_WRITE = 1 << 1,
    USE_ATOMIC = 1 << 2, // Also volatile, relaxed, acquiring and releasing accesses.
    USE_ESCAPE = 1 << 3, // It is stored or passed on, so `other_uses` may apply to it.
};

struct ptx_root {
    enum root_kind kind;
    unsigned uses;      // What the kernel may do through it: enum root_use.
    uint32_t parameter; // ROOT_PARAMETER: which one, from 0,
    uint32_t offset;    // and where in it the 8 bytes lie. They may turn out to be no pointer.
    const char *name;   // The others: the symbol.
    uint64_t size;      // Of a variable, where the PTX gives it.
};

enum site_space { SITE_GENERIC, SITE_GLOBAL, SITE_SHARED, SITE_LOCAL, SITE_CONSTANT };
enum site_action { SITE_READ, SITE_WRITE, SITE_ATOMIC, SITE_FREE, SITE_OTHER };

// An instruction that is checked.
struct ptx_site {
    uint32_t ptx_line; // In the module's text, from 1.
    uint32_t size;     // Of the access, in bytes. 0 if it is known only at run time.
    enum site_space space;
    enum site_action action;
    uint32_t root; // Its index plus 1, if the address always comes from one root. Otherwise 0.
    // For races: it is a cp.async; it may follow a flag; and the enum race_scope of those that may follow it.
    bool is_asynchronous, may_follow_flag;
    uint8_t released;
};

// What the kernel and the functions that it calls may do.
struct ptx_facts {
    bool known;                   // False if the kernel could not be read. Then assume anything.
    bool may_wait_on_memory;      // A loop depends on a volatile, relaxed or acquiring load, or on an atomic.
    bool has_atomics, has_fences; // Outside shared memory; fences wider than the block.
    bool launches_dependents;     // griddepcontrol.launch_dependents
    // No line of PTX before this one runs after a griddepcontrol.wait. 0 if there is none.
    uint32_t first_wait_line;
    bool uses_heap; // malloc or free
    // What it may do through pointers that come from no root, such as those loaded from memory: enum
    // root_use.
    unsigned other_uses;
    // It also reaches global memory in ways that no footprint shows: tensor maps, surfaces, unknown
    // functions.
    bool has_unseen_accesses;
    bool has_unwatched_accesses; // Some accesses are not checked for races: see tool/ptx/watched.h.
};
