#include "facts.h"

#include "base/arena.h"
#include "common/options.h"

static bool covered[] = {
#define RULE(identifier, ...) [RULE_##identifier] = false,
#include "common/rules.def"
#undef RULE
};

void cover_rule(enum rule rule) { covered[rule] = true; }

TEST(every_rule_fires_in_some_test) {
    // These come from comparing whole runs, which tests/unit/hunt.c invents.
    covered[RULE_KERNEL_RACE] = covered[RULE_UNINITIALIZED_READ] = true;
    covered[RULE_STALE_SHARED_MEMORY] = covered[RULE_MISSING_SYNC] = true;
    for (enum rule rule = 0; rule < COUNT_OF(covered); rule++)
        ck_assert_msg(covered[rule], "no RULE_TEST for %s", rule_name(rule));
}

__attribute__((constructor)) static void use_default_options(void) {
    TEXT(problem, 256);
    options_parse("", &options, &problem);
}

void expect_rule(bool (*invent)(bool faulty, struct finding *finding), bool faulty, enum rule rule,
                 const char *text) {
    static struct finding finding;
    bool found = invent(faulty, &finding) && finding.rule == rule;
    ck_assert_msg(found == faulty, "%s %s: %s", rule_name(rule), found ? "fired on the twin" : "did not fire",
                  finding.title);
    ck_assert_msg(!found || strstr(finding.title, text) || strstr(finding.body, text), "no '%s' in: %s\n%s",
                  text, finding.title, finding.body);
}

const struct stack *new_place(void) { return arena_take(sizeof(struct stack)); }

struct allocation new_block(enum memory_kind kind) {
    static uint64_t blocks;
    uintptr_t start = 0x400000000000 + ++blocks * GIB;
    struct allocation block = {.range = {start, BYTES},
                               .number = blocks,
                               .kind = kind,
                               .reserved = true,
                               .allocated_at = new_place()};
    allocations_add(&block);
    return block;
}

struct launch *new_launch(const char *mangled, unsigned threads, const uint64_t *arguments, size_t count) {
    static uint64_t launches;
    struct parameter_type types[8] = {0};
    void *places[COUNT_OF(types)];
    struct kernel *kernel = arena_take(sizeof *kernel + count * sizeof *kernel->parameters);
    memcpy(kernel, kernel_named(mangled), sizeof *kernel);
    signature_parameters(kernel->brief, types, COUNT_OF(types));
    kernel->parameter_count = count;
    kernel->parameter_bytes = count * sizeof *arguments;
    for (size_t i = 0; i < count; i++) {
        kernel->parameters[i] =
            (struct parameter){(uint32_t)(i * sizeof *arguments), sizeof *arguments, types[i]};
        places[i] = (void *)&arguments[i];
    }
    struct launch *launch = launch_of_kernel(
        kernel, &(struct launch_request){.shape = {{1, 1, 1}, {threads, 1, 1}}, .arguments = places}, true);
    launch->number = ++launches;
    launch->stack = new_place();
    launch->stream = CU_STREAM_LEGACY;
    return launch;
}

struct call *new_call(const char *symbol, struct request request) {
    static const uintptr_t return_address = (uintptr_t)new_call;
    struct call_info *info = arena_take(sizeof *info);
    struct call *call = arena_take(sizeof *call);
    *info = (struct call_info){.symbol = symbol, .layer = LAYER_DRIVER};
    *call = (struct call){.info = info,
                          .request = request,
                          .return_slot = &return_address,
                          .stream = CU_STREAM_LEGACY,
                          .stack = new_place(),
                          .deepest_action = request.action};
    return call;
}

static struct source_call spelled;

void spell_arguments(const char *first, const char *second, const char *third) {
    const char *const arguments[] = {first, second, third};
    for (spelled.count = 0; spelled.count < COUNT_OF(arguments); spelled.count++)
        memcpy(spelled.arguments[spelled.count], arguments[spelled.count],
               strlen(arguments[spelled.count]) + 1);
}

// Takes the place of the helper, which reads the source.
bool ask_invented_source(const struct stack *stack, const char *callee,
                         struct source_call *source) __asm__("__wrap_output_ask_source");

bool ask_invented_source(const struct stack *stack, const char *callee, struct source_call *source) {
    (void)stack, (void)callee;
    *source = spelled;
    return spelled.count > 0;
}

struct access copy_of(const struct allocation *block, struct range bytes, bool writes) {
    static const struct call_info call = {.symbol = "cudaMemcpyAsync"};
    return (struct access){.kind = ACCESS_COPY,
                           .writes = writes,
                           .allocation = block->number,
                           .block = block->range,
                           .bytes = bytes,
                           .stack = new_place(),
                           .call = &call};
}
