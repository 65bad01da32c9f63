// Just enough of x86-64 machine code to redirect a function and to see what its caller does next.
#pragma once

#include "common/common.h"

enum { X86_LONGEST_INSTRUCTION = 15, X86_JUMP_LENGTH = 5 };

enum x86_flow { X86_NEXT, X86_CALL, X86_JUMP, X86_BRANCH, X86_RETURN };

struct x86_instruction {
    size_t length;
    enum x86_flow flow;
    int32_t distance;       // Of a jump or branch, from the end of the instruction.
    bool depends_on_place;  // It would do something else if copied elsewhere.
    bool reads_result;      // It reads rax, which holds a call's result.
    bool overwrites_result; // It replaces rax.
};

// Decodes the common integer and SSE instructions, and returns false for all others.
// `code` must have X86_LONGEST_INSTRUCTION readable bytes.
bool x86_decode(const uint8_t *code, struct x86_instruction *instruction);

// How many of a function's first bytes to move so that a jump fits, or 0 if they cannot move.
size_t x86_movable_prologue(const uint8_t *function);

enum result_use { RESULT_IGNORED, RESULT_READ, RESULT_UNKNOWN };

// Whether the code that resumes at `frames[0]` ever looks at the result of the call it made.
// A result that is returned is followed into the frames beyond.
enum result_use x86_result_use(const uintptr_t *frames, size_t depth);
