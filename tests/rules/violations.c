// The rules for what instrumented kernels record.
#include "check/short_grid.h"
#include "check/violation.h"
#include "facts.h"

enum { ARGUMENT, SHARED, DYNAMIC, FRAME };

static const char strings[] = "\0app.cu\0scale\0scale(int*, long)::tile";
static const struct copy_root roots[] = {[ARGUMENT] = {{ROOT_PARAMETER}},
                                         [SHARED] = {{ROOT_SHARED, .size = 64}, .readable_name = 14},
                                         [DYNAMIC] = {{ROOT_DYNAMIC_SHARED}},
                                         [FRAME] = {{ROOT_LOCAL}}};
static const struct copy_site sites[] = {
    {{.ptx_line = 30, .size = 4, .action = SITE_READ}, 2},
    {{.ptx_line = 31, .size = 16, .action = SITE_WRITE}, 0},
    {{.ptx_line = 32, .size = 4, .space = SITE_SHARED, .root = SHARED + 1}, 2}};
static const struct copy_place places[] = {{0}, {1, 8, 40, 0}, {1, 8, 12, 1}};
static const struct kernel_copy copy = {.reply = {.root_count = COUNT_OF(roots), .given_root_count = 1},
                                        .roots = roots,
                                        .sites = sites,
                                        .places = places,
                                        .strings = strings};

static uint32_t stray_threads;

// `record.address` is given as an offset. Without a size, the bounds are those of the launch's argument.
static bool judge(struct violation record, unsigned threads, struct finding *finding) {
    struct allocation block = new_block(MEMORY_DEVICE);
    struct launch *launch = LAUNCH_OF(TAKES_INTS, threads, block.range.start, INTS);
    struct line_violations line = {launch, launch, &copy, 1, {{record}}};
    line.found->threads = stray_threads;
    if (record.origin == ARGUMENT) {
        line.found->block = block;
        line.found->record.start = block.range.start;
        line.found->record.size = BYTES;
        line.found->record.address += block.range.start;
        line.found->record.detail += block.range.start;
    }
    return !violation_is_plain_fault(&record) && check_violations(&line, finding);
}

static const struct {
    struct violation record;
    enum rule rule;
    const char *text;
} wordings[] = {
    {{VIOLATION_OUT_OF_BOUNDS, .address = BYTES},
     RULE_OUT_OF_BOUNDS,
     "reads element 1,024 of 1,024 through argument 1: 4 B, just past the end of #"},
    {{VIOLATION_OUT_OF_BOUNDS, .address = -8UL},
     RULE_OUT_OF_BOUNDS,
     "element -2 of 1,024 through argument 1: 4 B, starting 8 B before the start"},
    {{VIOLATION_OUT_OF_BOUNDS, .address = BYTES - 1},
     RULE_OUT_OF_BOUNDS,
     "reads 4 B through argument 1: reaching 3 B past the end"},
    {{VIOLATION_OUT_OF_BOUNDS, .site = 1, .address = BYTES - 8},
     RULE_OUT_OF_BOUNDS,
     "writes elements 1,022 to 1,025 of 1,024"},
    {{VIOLATION_OUT_OF_BOUNDS, .origin = SHARED, .address = 72, .size = 64},
     RULE_SHARED_MEMORY,
     "starting 8 B past the end of the shared variable tile (64 B)"},
    {{VIOLATION_OUT_OF_BOUNDS, .origin = DYNAMIC},
     RULE_SHARED_MEMORY,
     "just past the end of dynamic shared memory (0 B)"},
    {{VIOLATION_OUT_OF_BOUNDS, .origin = FRAME, .address = 64, .size = 64},
     RULE_OUT_OF_BOUNDS,
     "reads 4 B: just past the end of its function's local arrays"},
    {{VIOLATION_UNWRITTEN, .site = 2, .origin = ORIGIN_NONE, .address = 8},
     RULE_UNINITIALIZED_READ,
     "reads element 2 of 16, in the shared variable tile"},
    {{VIOLATION_FREED, .address = 8}, RULE_USE_AFTER_FREE, "at offset 8 of #"},
    {{VIOLATION_UNREACHABLE, .origin = ORIGIN_NONE | ORIGIN_HEAP},
     RULE_BAD_POINTER,
     "the NULL that malloc gave it"},
    {{VIOLATION_BAD_FREE, .origin = ORIGIN_HEAP, .address = 0x80},
     RULE_BAD_FREE,
     "frees 0x80, which malloc did not give it"},
    {{VIOLATION_BAD_FREE, .origin = ORIGIN_HEAP, .start = 0x80}, RULE_DOUBLE_FREE, "a second time"},
    {{VIOLATION_UNWRITTEN, .address = 12},
     RULE_UNINITIALIZED_READ,
     "reads element 3 of 1,024 through argument 1, in #"},
};

TEST_EACH(each_record_has_its_rule_and_words, wordings) {
    static struct finding finding;
    ck_assert(judge(wordings[run].record, 1, &finding));
    ck_assert_str_eq(rule_name(finding.rule), rule_name(wordings[run].rule));
    ck_assert_msg(strstr(finding.title, wordings[run].text), "%s", finding.title);
}

RULE_TEST(index_that_wraps, INDEX_OVERFLOW, "at offset 0 of #1, in place of 4,294,967,296") {
    return judge(
        (struct violation){faulty ? VIOLATION_INDEX_OVERFLOW : VIOLATION_OUT_OF_BOUNDS, .detail = 4 * GIB}, 1,
        finding);
}

TEST(advice_on_a_guard_needs_the_thread_to_be_the_index) {
    static struct finding finding;
    for (uint32_t thread = INTS - 1; thread <= INTS; thread++) {
        judge((struct violation){VIOLATION_OUT_OF_BOUNDS, .address = BYTES, .thread = {thread}}, INTS + 32,
              &finding);
        ck_assert_int_eq(strstr(finding.body, "if (i < n)") != NULL, thread == INTS);
    }
}

static const struct {
    uint32_t strays;
    const char *advice;
} guards[] = {{32, "guard the access"}, {1, "<= in place of <"}, {31, "an n that is too large"}};

TEST_EACH(a_kernel_that_stops_some_spare_threads_is_not_told_to_add_a_guard, guards) {
    static struct finding finding;
    stray_threads = guards[run].strays;
    judge((struct violation){VIOLATION_OUT_OF_BOUNDS, .address = BYTES, .thread = {INTS}}, INTS + 32,
          &finding);
    ck_assert_msg(strstr(finding.body, guards[run].advice), "%s", finding.body);
}

TEST(callers_are_named_and_missing_lines_are_admitted) {
    static struct finding finding;
    judge((struct violation){VIOLATION_OUT_OF_BOUNDS, .address = BYTES}, 1, &finding);
    ck_assert(strstr(finding.body, ":12 in scale, block") && strstr(finding.body, ":40 in scale\n"));
    judge((struct violation){VIOLATION_OUT_OF_BOUNDS, .site = 1, .address = BYTES}, 1, &finding);
    ck_assert(strstr(finding.body, "line 31 of its PTX") && strstr(finding.body, "build with -lineinfo"));
}

static const struct {
    unsigned grid, block;
    size_t written;
    uint64_t count; // The kernel's other argument.
    bool is_short;
} grids[] = {
    {10, 96, 960, INTS, true}, {10, 96, 960, 960, false},   {10, 96, 959, INTS, false},
    {9, 96, 864, INTS, false}, {8, 128, INTS, INTS, false},
};

TEST_EACH(a_grid_is_short_only_if_rounding_explains_it, grids) {
    struct allocation block = new_block(MEMORY_DEVICE);
    struct launch *launch = LAUNCH_OF(TAKES_INTS, grids[run].block, block.range.start, grids[run].count);
    launch->shape.grid.x = grids[run].grid;
    launch->references->footprint.written =
        (struct range){block.range.start, grids[run].written * sizeof(int)};
    ck_assert_int_eq(short_grid_output(launch, block.range) != NULL, grids[run].is_short);
}
