// One loaded copy of cuBLAS, NCCL or the like. A process can hold several versions of each, and a handle
// means something only to the copy that made it. Thread-safe.
#pragma once

#include "api/library.h"

enum query {
#define QUERY(library, name, ...) QUERY_##name,
#include "api/library_facts.def"
    QUERY_COUNT
};

// Every query takes only integers and pointers, so this one type can call them all.
enum { QUERY_WORDS = 11 };
typedef int query_function(uintptr_t, uintptr_t, uintptr_t, uintptr_t, uintptr_t, uintptr_t, uintptr_t,
                           uintptr_t, uintptr_t, uintptr_t, uintptr_t);

struct library_copy {
    query_function *queries[QUERY_COUNT]; // NULL for those that it lacks.
    bool is_open_mpi;
};

// False for a stub, a wrapper or a statically linked copy, which may have the library's names.
bool library_holds(enum layer layer, const void *function);

// The copy that `function` is in. NULL unless library_holds().
struct library_copy *library_copy_of(enum layer layer, const void *function);

// True if the copy has this query, and it succeeds.
static inline bool library_ask(const struct library_copy *copy, enum query query,
                               const uintptr_t w[QUERY_WORDS]) {
    query_function *ask = copy->queries[query];
    return ask && ask(w[0], w[1], w[2], w[3], w[4], w[5], w[6], w[7], w[8], w[9], w[10]) == 0;
}
