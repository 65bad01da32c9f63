// Just enough of x86-64 machine code to redirect a function and to see what its caller does next.
#pragma once

#include "common/common.h"

enum { X86_LONGEST_INSTRUCTION = 15, X86_JUMP_LENGTH = 5 };

enum x86_flow { X86_NEXT, X86_CALL, X86_JUMP, X86_BRANCH, X86_RETURN };

// Registers by their numbers in instructions. The last two stand only in addresses.
enum x86_register { X86_RAX, X86_RCX, X86_RDX, X86_RBX, X86_RSP, X86_RBP, X86_RSI, X86_RDI };
enum { X86_REGISTERS = 16, X86_RIP = X86_REGISTERS, X86_NO_REGISTER };

// The operand that Intel's manual calls r/m: memory, or else the register `base`.
struct x86_operand {
    bool is_memory;
    unsigned base, index, scale; // The address is base + (index << scale) + displacement.
    int32_t displacement;
    size_t bytes; // 8 stands for a whole vector too.
};

struct x86_instruction {
    size_t length;
    unsigned opcode; // 0x0fXX for the two-byte ones.
    unsigned reg;    // The other operand's register. In a group of opcodes, its low 3 bits pick one.
    struct x86_operand rm;
    int64_t immediate;
    bool changes_reg, changes_rm; // Vector registers do not count.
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

// Reads and decodes the instruction at an address that may be bad.
bool x86_decode_at(uintptr_t address, struct x86_instruction *instruction);

enum result_use { RESULT_IGNORED, RESULT_READ, RESULT_UNKNOWN };

// Whether the code that resumes at `frames[0]` ever looks at the result of the call it made.
// A result that is returned is followed into the frames beyond.
enum result_use x86_result_use(const uintptr_t *frames, size_t depth);
