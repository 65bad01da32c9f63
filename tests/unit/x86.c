#include "base/x86.h"

#include "inputs.h"
#include "unit.h"

// Machine code from hexadecimal. What follows it does not decode.
struct code {
    uint8_t bytes[64];
    size_t length;
};

static struct code assemble(const char *hexadecimal) {
    struct code code = {.length = 0};
    memset(code.bytes, 0xcc, sizeof code.bytes);
    for (char *next = (char *)hexadecimal; *next;)
        code.bytes[code.length++] = (uint8_t)strtoul(next, &next, 16);
    return code;
}

static const char *const instructions[] = {
    "55",                            // push %rbp
    "41 57",                         // push %r15
    "f3 0f 1e fa",                   // endbr64
    "48 89 e5",                      // mov %rsp,%rbp
    "48 83 ec 18",                   // sub $0x18,%rsp
    "48 81 ec 00 01 00 00",          // sub $0x100,%rsp
    "48 89 7d f8",                   // mov %rdi,-8(%rbp)
    "8b 04 24",                      // mov (%rsp),%eax
    "48 8d 94 24 80 00 00 00",       // lea 0x80(%rsp),%rdx
    "48 8d 3d 10 00 00 00",          // lea 0x10(%rip),%rdi
    "64 48 8b 04 25 28 00 00 00",    // mov %fs:0x28,%rax
    "48 b8 01 02 03 04 05 06 07 08", // movabs $...,%rax
    "66 b8 01 02",                   // mov $0x201,%ax
    "66 c7 45 f0 01 00",             // movw $1,-0x10(%rbp)
    "48 c7 44 24 08 01 00 00 00",    // movq $1,8(%rsp)
    "3d 58 02 00 00",                // cmp $600,%eax
    "66 0f ef c0",                   // pxor %xmm0,%xmm0
    "66 2e 0f 1f 84 00 00 00 00 00", // nopw %cs:0(%rax,%rax)
    "f7 c1 00 01 00 00",             // test $0x100,%ecx
    "48 f7 d8",                      // neg %rax
    "f0 0f c1 02",                   // lock xadd %eax,(%rdx)
    "66 0f 70 c8 e5",                // pshufd $0xe5,%xmm0,%xmm1
    "0f 85 00 01 00 00",             // jne
    "ff 15 00 10 00 00",             // call *0x1000(%rip)
};

TEST_EACH(lengths, instructions) {
    struct code code = assemble(instructions[run]);
    struct x86_instruction instruction;
    ck_assert(x86_decode(code.bytes, &instruction));
    ck_assert_uint_eq(instruction.length, code.length);
}

static const struct {
    const char *code;
    struct x86_operand rm;
} operands[] = {
    {"0f b6 07", {true, X86_RDI, X86_NO_REGISTER, 0, 0, 1}},                 // movzbl (%rdi),%eax
    {"66 83 7d f0 01", {true, X86_RBP, X86_NO_REGISTER, 0, -16, 2}},         // cmpw $1,-0x10(%rbp)
    {"f3 42 0f 10 04 a0", {true, X86_RAX, 12, 2, 0, 4}},                     // movss (%rax,%r12,4),%xmm0
    {"f2 0f 58 05 10 00 00 00", {true, X86_RIP, X86_NO_REGISTER, 0, 16, 8}}, // addsd 0x10(%rip),%xmm0
    {"0f 2e 03", {true, X86_RBX, X86_NO_REGISTER, 0, 0, 4}},                 // ucomiss (%rbx),%xmm0
    {"49 63 45 04", {true, 13, X86_NO_REGISTER, 0, 4, 4}},                   // movslq 4(%r13),%rax
};

TEST_EACH(memory_operands, operands) {
    struct x86_instruction instruction;
    ck_assert(x86_decode(assemble(operands[run].code).bytes, &instruction));
    struct x86_operand got = instruction.rm;
    struct x86_operand wanted = operands[run].rm;
    ck_assert(got.is_memory && got.base == wanted.base && got.index == wanted.index &&
              got.scale == wanted.scale);
    ck_assert_int_eq(got.displacement, wanted.displacement);
    ck_assert_uint_eq(got.bytes, wanted.bytes);
}

static const struct {
    const char *code;
    enum x86_flow flow;
    int32_t distance;
} jumps[] = {{"eb fe", X86_JUMP, -2},     {"e9 00 ff ff ff", X86_JUMP, -256}, {"74 7f", X86_BRANCH, 127},
             {"75 80", X86_BRANCH, -128}, {"e8 05 00 00 00", X86_CALL, 5},    {"c3", X86_RETURN, 0}};

TEST_EACH(flow_and_distance, jumps) {
    struct x86_instruction instruction;
    ck_assert(x86_decode(assemble(jumps[run].code).bytes, &instruction));
    ck_assert_int_eq(instruction.flow, jumps[run].flow);
    ck_assert_int_eq(instruction.distance, jumps[run].distance);
}

static const struct {
    const char *code;
    size_t movable;
} prologues[] = {
    {"55 48 89 e5 41 57", 6},       // push; mov; push
    {"f3 0f 1e fa 55", 5},          // endbr64; push
    {"48 81 ec 00 01 00 00", 7},    // sub
    {"55 48 8d 3d 10 00 00 00", 0}, // push; lea from %rip
    {"55 e8 00 00 00 00", 0},       // push; call
    {"85 ff 74 02 90", 0},          // test; je
    {"31 c0 c3 90 90", 0},          // It ends too soon.
    {"55 c5 f8 77 90", 0},          // AVX is unknown.
    {"cc 48 89 e5 41 57", 0},       // A debugger's breakpoint.
};

TEST_EACH(movable_prologues, prologues) {
    ck_assert_uint_eq(x86_movable_prologue(assemble(prologues[run].code).bytes), prologues[run].movable);
}

static const struct {
    const char *code;
    enum result_use use;
} continuations[] = {
    {"85 c0", RESULT_READ},                         // test %eax,%eax
    {"83 f8 02", RESULT_READ},                      // cmp $2,%eax
    {"89 45 fc", RESULT_READ},                      // mov %eax,-4(%rbp)
    {"89 c7 e8 00 00 00 00", RESULT_READ},          // It becomes an argument.
    {"8d 50 ff", RESULT_READ},                      // lea -1(%rax),%edx
    {"41 31 c0", RESULT_READ},                      // xor %eax,%r8d
    {"eb 02 31 c0 85 c0", RESULT_READ},             // A jump over the xor.
    {"74 02 31 c0 85 c0", RESULT_READ},             // One side of a branch reads it.
    {"31 c0 85 c0", RESULT_IGNORED},                // xor %eax,%eax
    {"b8 00 00 00 00", RESULT_IGNORED},             // mov $0,%eax
    {"48 8d 45 f0", RESULT_IGNORED},                // lea -0x10(%rbp),%rax
    {"45 85 c0 e8 00 00 00 00", RESULT_IGNORED},    // test %r8d,%r8d; call
    {"0f 1f 40 00 31 c0", RESULT_IGNORED},          // nopl 0(%rax)
    {"66 0f ef c0 31 c0", RESULT_IGNORED},          // %xmm0 has %rax's number.
    {"74 02 31 c0 e8 00 00 00 00", RESULT_IGNORED}, // Neither side of a branch reads it.
    {"b4 01 84 c0", RESULT_READ},                   // mov $1,%ah; test %al,%al
    {"74 02 31 c0", RESULT_UNKNOWN},                // One side does not decode.
    {"ff e2", RESULT_UNKNOWN},                      // jmp *%rdx
    {"eb fe", RESULT_UNKNOWN},                      // A loop without end.
    {"c9 c3", RESULT_UNKNOWN},                      // Returned to a caller that we cannot see.
};

TEST_EACH(result_use, continuations) {
    struct code code = assemble(continuations[run].code);
    ck_assert_int_eq(x86_result_use((uintptr_t[]){(uintptr_t)code.bytes}, 1), continuations[run].use);
}

TEST_EACH(a_returned_result_is_followed_into_the_caller, continuations) {
    struct code callee = assemble("5d c3");
    struct code caller = assemble(continuations[run].code);
    ck_assert_int_eq(x86_result_use((uintptr_t[]){(uintptr_t)callee.bytes, (uintptr_t)caller.bytes}, 2),
                     continuations[run].use);
}

TEST(missing_code_is_unknown) {
    ck_assert_int_eq(x86_result_use(NULL, 0), RESULT_UNKNOWN);
    ck_assert_int_eq(x86_result_use((uintptr_t[]){HOST_PAGE}, 1), RESULT_UNKNOWN);
}

TEST(an_instruction_does_not_depend_on_the_bytes_after_it) {
    for (int round = 0; round < 20 * ROUNDS; round++) {
        struct code code = assemble(RANDOM_ITEM(instructions));
        corrupt(code.bytes, code.length);
        struct x86_instruction first;
        struct x86_instruction second;
        if (!x86_decode(fenced(code.bytes, X86_LONGEST_INSTRUCTION), &first)) continue;
        REQUIRE(first.length >= 1 && first.length <= X86_LONGEST_INSTRUCTION);
        corrupt(code.bytes + first.length, 4);
        REQUIRE(x86_decode(code.bytes, &second) && second.length == first.length);
        REQUIRE(second.flow == first.flow && second.distance == first.distance);
        REQUIRE(second.reads_result == first.reads_result);
    }
}
