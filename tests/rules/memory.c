// The rules about what a block holds, and the search for the launches that could have damaged it.
#include "facts.h"
#include "report/summary.h"
#include "state/reach.h"

static int host[INTS];

static bool judge_download(const struct allocation *block, struct finding *finding) {
    struct transfer transfer = {
        {SPACE_HOST, (uintptr_t)host}, {SPACE_DEVICE, block->range.start}, BYTES, 1, 1};
    struct call *call =
        new_call("cudaMemcpy", (struct request){TRANSFER, .blocking = true, .transfer = {transfer}});
    summary_count(TALLY_LAUNCHES);
    check_download(call, &transfer, block);
    return call_take_finding(call, finding);
}

RULE_TEST(download_of_an_untouched_block, NEVER_WRITTEN, "nothing has written any of it") {
    struct allocation block = new_block(MEMORY_DEVICE);
    block.contents.written_otherwise = !faulty;
    return judge_download(&block, finding);
}

RULE_TEST(download_of_what_a_hidden_pointer_wrote, NEVER_WRITTEN, "copies back 4096 B") {
    struct allocation block = new_block(MEMORY_DEVICE);
    host[INTS - 1] = !faulty;
    return judge_download(&block, finding);
}

RULE_TEST(download_after_a_kernel_that_follows_pointers, NEVER_WRITTEN, "copies back 4096 B") {
    struct allocation block = new_block(MEMORY_DEVICE);
    block.number = summary_count(TALLY_ALLOCATIONS);
    const char *takes_table = "_Z5scalePPil"; // scale(int **, long)
    struct launch *launch =
        LAUNCH_OF(faulty ? TAKES_INTS : takes_table, 1, new_block(MEMORY_DEVICE).range.start, 1);
    reach_note_launch(launch, launch_follows_pointers(launch));
    return judge_download(&block, finding);
}

static bool judge_short_download(const char *size, bool rest_follows, struct finding *finding) {
    struct allocation block = new_block(MEMORY_DEVICE);
    block.contents.short_download =
        (struct call_site){new_place(), new_call("cudaMemcpy", (struct request){0})->info};
    block.contents.short_download_ratio = sizeof(int);
    block.contents.downloaded_otherwise = rest_follows;
    spell_arguments("host", "device", size);
    return check_short_download(&block, finding);
}

RULE_TEST(download_of_a_count, COUNT_IN_ELEMENTS, "covers 1024 B of a block that holds 1024 elements") {
    return judge_short_download(faulty ? "n" : "n / 4 * sizeof(int)", false, finding);
}

RULE_TEST(download_of_the_first_of_four_parts, COUNT_IN_ELEMENTS, "never copied back") {
    return judge_short_download("part", !faulty, finding);
}

TEST_RUNS(no_name_excuses_a_count, 5) {
    static const char *const sizes[] = {"bytes", "nByte", "sizeof_data", "v2.size()", "rows * columns"};
    static struct finding finding;
    ck_assert(judge_short_download(sizes[run], false, &finding));
}

static struct launch *noted_launch(const char *mangled, uintptr_t block, uint64_t number) {
    static struct context context;
    struct launch *launch = LAUNCH_OF(mangled, 1, block, 1);
    launch->number = number;
    launch->context = &context;
    launch->references->has_canary = true;
    reach_note_launch(launch, launch_follows_pointers(launch));
    return launch;
}

TEST(only_launches_since_the_last_check_that_could_reach_the_block_are_named) {
    struct range damaged = new_block(MEMORY_DEVICE).range;
    uintptr_t other = new_block(MEMORY_DEVICE).range.start;
    noted_launch(TAKES_INTS, damaged.start, 1);
    struct launch *given = noted_launch(TAKES_INTS, damaged.start, 2);
    noted_launch(TAKES_INTS, other, 3);
    struct launch *through_table = noted_launch("_Z4walkPPil", other, 4);
    noted_launch("_Z4readPKil", damaged.start, 5);
    noted_launch(TAKES_INTS, damaged.start, 6);
    struct possible_writers writers =
        reach_find_writers(damaged, (struct checkpoint){1, 1}, (struct checkpoint){5, 5});
    ck_assert_uint_eq(writers.count, 2);
    ck_assert_ptr_eq(writers.launches[0], given);
    ck_assert_ptr_eq(writers.launches[1], through_table);
    ck_assert(!writers.maybe_older);
}

TEST(launches_that_are_forgotten_are_admitted) {
    struct range damaged = new_block(MEMORY_DEVICE).range;
    for (uint64_t number = 1; number <= 2000; number++)
        launch_release(noted_launch(TAKES_INTS, damaged.start, number));
    ck_assert(
        reach_find_writers(damaged, (struct checkpoint){0}, (struct checkpoint){2000, 2000}).maybe_older);
}
