// When a launch is waited for, and where kernels of ours may go.
#include "launch/plan.h"
#include "common/options.h"
#include "facts.h"
#include "real/driver.h"
#include "real/program_code.h"
#include "state/budget.h"
#include "state/handles.h"

static struct context context;

static struct launch *new_scale(void) {
    struct launch *launch = LAUNCH_OF(TAKES_INTS, 1, 0, INTS);
    launch->context = &context;
    return launch;
}

static struct plan plan_of(struct launch *launch, struct work_ahead ahead) {
    plan_launch(launch, ahead);
    return launch->plan;
}

static struct plan next_plan(void) { return plan_of(new_scale(), (struct work_ahead){0}); }

static void make_handle(enum value_type type) { handles_create(type, (uintptr_t)new_place(), NULL); }

static void make_two_streams(void) {
    make_handle(VALUE_STREAM);
    make_handle(VALUE_STREAM);
}

static CUresult give_non_blocking(CUstream stream, unsigned *flags) {
    (void)stream;
    *flags = CU_STREAM_NON_BLOCKING;
    return CUDA_SUCCESS;
}

static void make_non_blocking_stream(void) {
    driver.cuStreamGetFlags = give_non_blocking;
    make_handle(VALUE_STREAM);
}

static void make_event(void) { make_handle(VALUE_EVENT); }

static void pin_memory(void) { new_block(MEMORY_PINNED); }

static void manage_memory(void) { new_block(MEMORY_MANAGED); }

static CUresult give_two(int *count) {
    *count = 2;
    return CUDA_SUCCESS;
}

static void have_two_gpus(void) {
    driver.cuDeviceGetCount = give_two;
    program_note_ability(CAN_CHOOSE_DEVICE);
}

static void spend_budget(void) { budget_charge(100 * SECOND); }

static void have_code_for_streams(void) { program_note_ability(CAN_OVERLAP_KERNELS); }

static void (*const reasons_not_to_wait[])(void) = {
    make_two_streams, make_non_blocking_stream, make_event, pin_memory, manage_memory, have_two_gpus,
    spend_budget,     have_code_for_streams};

TEST(one_stream_of_work_is_waited_for) {
    new_block(MEMORY_DEVICE);
    make_handle(VALUE_STREAM);
    ck_assert(next_plan().wait);
    options.sync = SYNC_OFF;
    ck_assert(!next_plan().wait);
}

TEST_EACH(only_sync_on_waits_where_that_could_be_seen_or_costs_too_much, reasons_not_to_wait) {
    reasons_not_to_wait[run]();
    ck_assert(!next_plan().wait);
    options.sync = SYNC_ON;
    ck_assert(next_plan().wait);
}

TEST(nothing_comes_before_a_dependent_launch_or_at_once_after_any) {
    struct launch *dependent = new_scale();
    dependent->attribute_count = 1;
    dependent->attributes = &(CUlaunchAttribute){.id = CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION,
                                                 .value.programmaticStreamSerializationAllowed = 1};
    struct plan plan =
        plan_of(dependent, (struct work_ahead){.any = true, .any_in_stream = true, .needs_marker = true});
    ck_assert(!plan.wait && !plan.may_precede && !plan.marker_first);
    ck_assert_int_eq(next_plan().follow, FOLLOW_LATER);
}

TEST(in_a_shared_queue_a_launch_gets_no_new_predecessor) {
    setenv("CUDA_DEVICE_MAX_CONNECTIONS", "1", 1);
    make_two_streams();
    struct plan plan = plan_of(new_scale(), (struct work_ahead){.any = true});
    ck_assert(!plan.may_precede && plan.follow == FOLLOW_LATER);
    ck_assert(plan_of(new_scale(), (struct work_ahead){.any = true, .any_in_stream = true}).may_precede);
}

TEST(a_second_launch_of_the_programs_kernel_gets_a_marker_whatever_the_budget) {
    struct work_ahead repeat = {
        .any = true, .any_in_stream = true, .batch_is_open = true, .repeats_kernel = true};
    struct launch *vendors = new_scale();
    vendors->from_nvidia = true;
    spend_budget();
    ck_assert(plan_of(new_scale(), repeat).marker_first);
    ck_assert(!plan_of(vendors, repeat).marker_first);
}

TEST(a_line_that_repeats_gets_the_cheaper_marker) {
    struct work_ahead ahead = {.any = true, .any_in_stream = true, .needs_marker = true};
    struct launch *launch = new_scale();
    ck_assert_int_eq(plan_of(launch, ahead).marker_first, MARKER_KERNEL);
    launch = new_scale();
    launch->repeated = true;
    ck_assert_int_eq(plan_of(launch, ahead).marker_first, MARKER_WRITE);
}
