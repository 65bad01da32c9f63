// Sets traps for the host on the memory of copies in flight, takes the host's touches on all traps, and has
// them judged. probes/page_traps.c sets the traps for kernels.
#include "base/big_stack.h"
#include "base/lock.h"
#include "check/check.h"
#include "guard/padding_traps.h"
#include "guard/trappable.h"
#include "guard/traps.h"
#include "hooks/families.h"
#include "launch/markers.h"
#include "real/objects.h"
#include "report/verdict.h"
#include "state/budget.h"

// Changing a page's protection costs time.
#define MOST_PROTECTED (64 * MIB)
// Only a program that has touched a running kernel's memory is kept at its exit.
#define LONGEST_WAIT_AT_EXIT (10 * SECOND)

bool trap_copy(const struct access *access, const struct clock *clock) {
    struct allocation allocation;
    // A script's read of so little would count as polling, and each .item() is such a copy.
    if (access->stack->script && access->writes && access->bytes.size <= LARGEST_FLAG) return false;
    if (access->pitch || !allocations_find(access->block.start, &allocation) ||
        !memory_can_be_trapped(allocation.kind) ||
        !budget_grants((struct sample_key){trap_copy, .site = access->stack, access->bytes.size}))
        return false;
    uint64_t start = clock_now();
    struct range pages = pages_holding_only(access->bytes);
    pages.size = smaller(pages.size, MOST_PROTECTED);
    bool is_set = false;
    if (pages.size && faults_can_be_caught()) {
        HOLD(LOCK_ORDER);
        is_set = !order_host_knows(access->stamp) && traps_set(pages, access, clock);
    }
    budget_charge(2 * (clock_now() - start)); // Lifting it costs as much.
    return is_set && pages.start <= access->bytes.start && range_end(pages) >= range_end(access->bytes);
}

void lift_traps_in(struct range range) { traps_lift(range); }

void lift_all_traps(void) { traps_lift((struct range){0, SIZE_MAX}); }

struct question {
    const struct interrupted_read *read;
    const struct stack *producer;
    bool polls;
};

static void ask_if_polling(void *state) {
    struct question *question = state;
    question->polls = read_is_polling(question->read, question->producer);
}

static bool is_polling(const struct interrupted_read *read, const struct access *work) {
    static PER_THREAD struct {
        const struct stack *reader, *producer;
        bool polls;
    } latest;
    // An interpreter's machine code says nothing of its program's loops.
    if (read->stack->script) return work->bytes.size <= LARGEST_FLAG;
    if (latest.reader != read->stack || latest.producer != work->stack) {
        struct question question = {read, work->stack, true};
        run_on_big_stack(ask_if_polling, &question);
        latest = (__typeof__(latest)){read->stack, work->stack, question.polls};
    }
    return latest.polls;
}

// We and the driver touch such memory too, as the driver copies small amounts with the CPU.
static bool is_programs_doing(void) { return !lock_any_held() && !current_call; }

// What does not decode is most often a vector instruction.
static size_t bytes_accessed(const struct interrupted_read *access) {
    struct x86_instruction instruction;
    if (x86_decode_at(access->instruction, &instruction)) return instruction.rm.bytes;
    return access->address % sizeof(float) ? 1 : sizeof(float);
}

enum trap_outcome hooks_host_faults(struct interrupted_read *access, bool writing, bool can_step) {
    struct access work;
    if (writing && padding_traps_hold(access->address)) {
        padding_traps_spring(
            access->address,
            is_programs_doing() ? stack_capture_interrupted(access->instruction, python_line()) : NULL);
        return TRAP_LIFTED;
    }
    if (!traps_forbid(range_at(access->address), writing, &work))
        return traps_lately_held(access->address) ? TRAP_LIFTED : NOT_A_TRAP;
    uint64_t start = clock_now();
    size_t to_page_end = HOST_PAGE - access->address % HOST_PAGE;
    struct touch touch = {{access->address, smaller(bytes_accessed(access), to_page_end)}, writing};
    if (is_programs_doing()) {
        touch.stack = access->stack = stack_capture_interrupted(access->instruction, python_line());
        touch.polls = !writing && is_polling(access, &work);
    }
    bool steps = traps_record(&touch, can_step);
    budget_charge(clock_now() - start);
    return steps ? TRAP_STEPS : TRAP_LIFTED;
}

void hooks_system_call_touches(struct range bytes, bool writing, const uintptr_t *return_slot) {
    struct access work;
    if (writing) padding_traps_lift(bytes);
    if (!traps_forbid(bytes, writing, &work)) return;
    const struct stack *stack = return_slot && is_programs_doing() ? stack_capture(return_slot) : NULL;
    traps_record(&(struct touch){bytes, writing, .stack = stack}, false);
}

// The driver's own threads are in no call of the program's.
static bool is_drivers_touch(const struct touch *touch) {
    for (size_t i = 0; i < smaller(touch->stack->depth, 2); i++) {
        const struct object *object = object_at(touch->stack->frames[i]);
        if (object && object->from_nvidia) return true;
    }
    return false;
}

static void judge(const struct trap *trap) {
    struct host_touch facts = {&trap->access};
    if (trap->access.stamp.tick == NOT_YET_ORDERED) return;
    if (!trap->host_wrote && device_job_done(trap->before) && device_job_done(trap->after)) {
        facts.before = device_job_result(trap->before);
        facts.after = device_job_result(trap->after);
    }
    for (const struct touch *touch = trap->touches; touch < trap->touches + trap->touch_count; touch++) {
        struct finding finding;
        facts.bytes = touch->bytes;
        facts.writing = touch->writing;
        facts.stack = touch->stack;
        if (touch->polls || is_drivers_touch(touch) || !check_host_race(&facts, &finding)) continue;
        report(&finding);
        return;
    }
}

static RARELY void judge_traps(bool all) {
    for (struct trap trap; traps_take(&trap, all); traps_release(&trap)) judge(&trap);
}

void host_races_judge(bool all) {
    if (traps_any_to_take()) judge_traps(all);
}

void host_races_await_kernels(void) {
    host_races_judge(false);
    if (traps_any_to_take()) mark_and_await_all(LONGEST_WAIT_AT_EXIT);
}
