// Invents the facts that the rules take: blocks, kernels, launches and calls. Each test is a process of its
// own.
#pragma once

#include "check/check.h"
#include "unit/unit.h"

// Runs the body twice. With `faulty` it must return a finding of this rule that holds `text`, and without,
// none.
#define RULE_TEST(name, rule, text)                                                                          \
    static bool invent_##name(bool faulty, struct finding *finding);                                         \
    __attribute__((constructor)) static void cover_##name(void) { cover_rule(RULE_##rule); }                 \
    TEST_RUNS(name, 2) { expect_rule(invent_##name, run, RULE_##rule, text); }                               \
    static bool invent_##name(bool faulty, struct finding *finding)

void cover_rule(enum rule rule);
void expect_rule(bool (*invent)(bool faulty, struct finding *finding), bool faulty, enum rule rule,
                 const char *text);

enum { BYTES = 4096, INTS = BYTES / sizeof(int) };

// A place of its own each time.
const struct stack *new_place(void);

// A live block of BYTES, at addresses that the host cannot read.
struct allocation new_block(enum memory_kind kind);

// An asynchronous copy that reads or writes these bytes of the block.
struct access copy_of(const struct allocation *block, struct range bytes, bool writes);

// A launch of `mangled`, whose parameters all take 8 bytes, in one block of `threads`.
struct launch *new_launch(const char *mangled, unsigned threads, const uint64_t *arguments, size_t count);
#define LAUNCH_OF(mangled, threads, ...)                                                                     \
    new_launch(mangled, threads, (uint64_t[]){__VA_ARGS__}, COUNT_OF(((uint64_t[]){__VA_ARGS__})))
#define TAKES_INTS "_Z5scalePil" // scale(int *, long)

// A call of the program's that is about to be forwarded.
struct call *new_call(const char *symbol, struct request request);

// The program's source spells the arguments of its calls so.
void spell_arguments(const char *first, const char *second, const char *third);
