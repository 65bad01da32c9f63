// The rules for races, barriers and masks within a launch, from invented records.
#include "check/dependent_launch.h"
#include "check/kernel_race.h"
#include "facts.h"

// Sites 0 and 1 are on two lines of PTX, and site 2 is on the same line as site 1. The rest are near flags.
static bool judge(struct race_record record, struct finding *finding) {
    static const struct copy_site sites[] = {{{10, 4, SITE_SHARED}},
                                             {{20, 4, SITE_SHARED}},
                                             {{20, 4, SITE_SHARED}},
                                             {{30, .released = RACE_BLOCK_SCOPE}},
                                             {{40, .released = RACE_GRID_SCOPE}},
                                             {{50, .may_follow_flag = true}}};
    static const struct kernel_copy copy = {.sites = sites, .strings = ""};
    const struct launch *launch = LAUNCH_OF(TAKES_INTS, 256, 0, 0);
    struct violation access = {.site = record.later.site, .origin = ORIGIN_NONE, .address = 28, .size = 1024};
    return check_kernel_race((struct line_violations){launch, launch, &copy, 1, {{access}}}, &record,
                             finding);
}

static const struct race_record same_barrier = {RACE_DIFFERENT_BARRIERS, .earlier = {2}, .later = {1, 0, 40}};

RULE_TEST(read_of_another_warps_write, KERNEL_RACE,
          "thread (40,0,0) reads element 7, which thread (7,0,0) writes at line 10") {
    struct race_record race = {RACE_IN_SHARED, .earlier = {0, 0, 7, RACE_WRITE},
                               .later = {1, 0, 40, RACE_READ}};
    return judge(faulty ? race : same_barrier, finding);
}

RULE_TEST(two_barriers, BARRIER, "thread (40,0,0) waits here, and thread (0,0,0) at line 10") {
    struct race_record record = same_barrier;
    if (faulty) record.earlier.site = 0;
    return judge(record, finding);
}

static const struct advice {
    struct race_record record;
    const char *text;
} advice[] = {
    {{RACE_IN_SHARED, .earlier = {0, 0, 7, RACE_WRITE}, .later = {1, 0, 40, RACE_READ}},
     "put __syncthreads()"},
    {{RACE_IN_SHARED, .earlier = {0, 0, 7, RACE_WRITE}, .later = {1, 0, 8, RACE_READ}}, "put __syncwarp()"},
    {{RACE_IN_SHARED, .earlier = {0, 0, 7, RACE_COPY}, .later = {1, 0, 7, RACE_READ}}, "must wait for it"},
    {{RACE_IN_SHARED, .earlier = {1, 0, 7, RACE_READ}, .later = {2, 0, 8, RACE_WRITE}}, "atomicAdd"},
    {{RACE_IN_GLOBAL, .earlier = {0, 1, 7, RACE_READ}, .later = {1, 0, 7, RACE_WRITE}}, "another buffer"},
    {{RACE_IN_SHARED, .earlier = {0, 1, 7, RACE_WRITE}, .later = {1, 0, 7, RACE_READ}}, "cluster.sync()"},
    {{RACE_IN_GLOBAL, .earlier = {0, 1, 7, RACE_WRITE}, .later = {5, 0, 7, RACE_READ}},
     "set after this write"},
    {{RACE_IN_GLOBAL, .earlier = {3, 1, 7, RACE_WRITE}, .later = {5, 0, 7, RACE_READ}},
     "between the write and"},
    {{RACE_IN_GLOBAL, .earlier = {4, 1, 7, RACE_WRITE}, .later = {5, 0, 7, RACE_READ}},
     "reader needs a fence"},
    {{RACE_LANE_NOT_IN_MASK, .mask = 0xffff, .source_lane = 16}, "a bit for each lane"},
    {{RACE_SOURCE_NOT_IN_MASK, .mask = 0xffff, .source_lane = 16}, "undefined"},
};

TEST_EACH(the_advice_suits_the_two_threads, advice) {
    static struct finding finding;
    ck_assert(judge(advice[run].record, &finding));
    ck_assert_ptr_nonnull(strstr(finding.body, advice[run].text));
}

TEST(a_hang_says_who_waits_where) {
    static const struct copy_site sites[] = {{{10}}, {{20}}};
    static const struct kernel_copy copy = {.reply.site_count = 2, .sites = sites, .strings = ""};
    static struct race_log log;
    static struct finding finding;
    const struct launch *launch = LAUNCH_OF(TAKES_INTS, 256, 0, 0);
    log.waiting[0][3] = log.waiting[0][9] = 2;
    log.waiting[0][4] = 1;
    log.waiting[0][5] = 3;
    check_hang(&(struct hang){launch}, &finding);
    note_waiting_threads(&finding, launch, &copy, &log);
    ck_assert_ptr_nonnull(strstr(
        finding.body, "line 20 of the PTX wait 2 of the block's 256 threads, starting with thread (3,0,0)"));
    ck_assert_ptr_nonnull(strstr(finding.body, "line 10 of the PTX wait 1 of"));
    ck_assert_ptr_null(strstr(finding.body, "(5,0,0)"));
}

RULE_TEST(dependent_launch_that_does_not_wait, MISSING_SYNC, "without waiting for launch") {
    static const struct copy_site site = {{10, 4, SITE_GLOBAL}};
    static const struct kernel_copy copy = {.sites = &site, .strings = ""};
    struct range block = new_block(MEMORY_DEVICE).range;
    struct launch *earlier = LAUNCH_OF(TAKES_INTS, 256, block.start, INTS);
    const struct launch *later = LAUNCH_OF(TAKES_INTS, 256, block.start, INTS);
    earlier->references->footprint.written = (struct range){block.start, BYTES / 2};
    struct line_violations line = {later, later, &copy, 1, {{{.origin = ORIGIN_NONE}}}, .lacks_thread = true};
    struct range read = {block.start + (faulty ? 0 : BYTES / 2), BYTES / 2};
    return check_dependent_read(&line, read, earlier, finding);
}
