// The rules about what a kernel did, and about the host's crashes.
#include "facts.h"

static struct launch *new_scale(unsigned threads) {
    return LAUNCH_OF(TAKES_INTS, threads, new_block(MEMORY_DEVICE).range.start, INTS);
}

// Exceptions are numbered as in cudadebugger.h.
enum { OUT_OF_RANGE = 5, MISALIGNED = 6, ASSERTED = 12, ILLEGAL_ADDRESS = 14 };

static bool judge_fault(const struct launch *launch, CUresult status, unsigned exception, bool on_stack,
                        struct finding *finding) {
    static struct fault_site site;
    site = (struct fault_site){
        .readable = true, .exception = exception, .touches_stack = on_stack, .in_callee = on_stack};
    check_fault(&(struct fault){.status = (int)status, .launch = launch, .site = &site}, finding);
    return true;
}

// The twin of each kind of fault is the kind that is most like it.
RULE_TEST(store_through_null, KERNEL_FAULT, "argument 1 is NULL") {
    return judge_fault(LAUNCH_OF(TAKES_INTS, 1, 0, INTS), CUDA_ERROR_ILLEGAL_ADDRESS,
                       faulty ? ILLEGAL_ADDRESS : OUT_OF_RANGE, false, finding);
}

TEST(spare_threads_that_cannot_reach_the_next_page_are_not_blamed_for_a_fault) {
    static struct finding finding;
    judge_fault(new_scale(INTS + 32), CUDA_ERROR_ILLEGAL_ADDRESS, ILLEGAL_ADDRESS, false, &finding);
    ck_assert_msg(strstr(finding.body, "check the index") && !strstr(finding.body, "i < n"), "%s",
                  finding.body);
}

RULE_TEST(pointer_off_its_alignment, MISALIGNED_ACCESS, "aligned to only 4 B") {
    struct launch *launch = LAUNCH_OF(TAKES_INTS, 1, new_block(MEMORY_DEVICE).range.start + 4, INTS);
    return judge_fault(launch, faulty ? CUDA_ERROR_MISALIGNED_ADDRESS : CUDA_ERROR_ILLEGAL_ADDRESS,
                       faulty ? MISALIGNED : ILLEGAL_ADDRESS, false, finding);
}

RULE_TEST(index_outside_shared_memory, SHARED_MEMORY, "went outside its shared memory") {
    return judge_fault(new_scale(1), CUDA_ERROR_ILLEGAL_ADDRESS, OUT_OF_RANGE, !faulty, finding);
}

RULE_TEST(recursion_without_end, STACK_OVERFLOW, "overflowed its stack") {
    return judge_fault(new_scale(1), CUDA_ERROR_ILLEGAL_ADDRESS, OUT_OF_RANGE, faulty, finding);
}

RULE_TEST(failed_assertion, DEVICE_ASSERT, "failed an assertion") {
    return judge_fault(new_scale(1), faulty ? CUDA_ERROR_ASSERT : CUDA_ERROR_LAUNCH_FAILED,
                       faulty ? ASSERTED : 0, false, finding);
}

RULE_TEST(call_of_trap, KERNEL_TRAP, "stopped at a trap") {
    return judge_fault(new_scale(1), CUDA_ERROR_LAUNCH_FAILED, faulty ? 0 : ILLEGAL_ADDRESS, false, finding);
}

TEST(a_fault_that_no_marker_pins_down_says_so) {
    static struct finding finding;
    check_fault(
        &(struct fault){.status = CUDA_ERROR_ILLEGAL_ADDRESS, .launch = new_scale(1), .other_suspects = 3},
        &finding);
    ck_assert_str_eq(finding.title, "launch 1 of scale, or one of 3 later launches, made an illegal access");
}

RULE_TEST(canary_after_the_block, OUT_OF_BOUNDS, "wrote 4 B outside #1, reaching 4 B past its end") {
    struct launch *launch = new_scale(INTS + 1);
    struct range block = launch->references->block;
    struct damage damage = {DAMAGE_AFTER, block, .bytes = {range_end(block), 4}, .changed = 4,
                            .writers = {1, .launches = {launch}}};
    allocations_find(block.start, &damage.allocation);
    if (faulty) check_damage(&damage, finding); // An intact canary is no damage, so the rule never sees it.
    return faulty;
}

// The watchdog decides what is a hang, so this rule has no twin here. tests/end_to_end/test_races.py has one.
RULE_TEST(kernel_that_runs_on, HANG, "launch 1 of scale is still running after 12 s") {
    if (faulty) check_hang(&(struct hang){.launch = new_scale(1), .running_for = 12 * SECOND}, finding);
    return faulty;
}

RULE_TEST(nan_from_finite_inputs, NOT_FINITE, "made 2 NaN in argument 1") {
    const struct launch *launch = new_scale(1);
    struct scanned_buffer buffer = {launch->references,
                                    {.size = BYTES, .format = FORMAT_FLOAT},
                                    .before = {.nans = !faulty, .magnitude = 1},
                                    .after = {.nans = 2, .first_nan = ~5ULL}};
    return check_values(launch, &buffer, 1, NOT_FINITE_NAN, finding);
}

RULE_TEST(host_follows_a_device_pointer, HOST_ACCESS, "host code read device memory, at offset 8 of #1") {
    return check_host_access(new_block(faulty ? MEMORY_DEVICE : MEMORY_MANAGED).range.start + 8, false,
                             new_place(), finding);
}
