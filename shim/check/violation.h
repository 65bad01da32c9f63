// The rules for what instrumented kernels record.
#pragma once

#include "check/check.h"
#include "state/describe.h"
#include "state/kernel_copy.h"

enum { MOST_POINTERS_NAMED = 4 };

// One record, and what the host knew of its pointer at the launch.
struct found_violation {
    struct violation record;
    uint32_t threads;        // How many went wrong there, or 0 if that is not known.
    uintptr_t pointer;       // The argument's word or the variable's address, or 0.
    struct allocation block; // Its number is 0 if the bounds are no allocation's.
    uint64_t lands_in;       // The number of another live block that holds the address, or 0.
};

// The records of one kind from one source line of one launch: one for each pointer and direction.
struct line_violations {
    const struct launch *launch; // The program's, which may be that of a graph.
    const struct launch *node;   // The kernel and its arguments: the same launch, or the graph's node.
    const struct kernel_copy *copy;
    size_t count;
    struct found_violation found[MOST_POINTERS_NAMED];
    bool lacks_thread; // The records name no block or thread.
};

bool check_violations(const struct line_violations *line, struct finding *finding);

// A NULL, host or misaligned pointer ends the context as it does natively, and check_fault() explains it.
// The record only adds violation_phrase() to that finding.
bool violation_is_plain_fault(const struct violation *record);
struct phrase violation_phrase(const struct line_violations *line);

// Of the first record: "the shared variable tile", and "element 7 through argument 2".
struct phrase violation_memory(const struct line_violations *line);
struct phrase violation_element(const struct line_violations *line);
