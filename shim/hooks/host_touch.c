// Sets traps for the host on memory that the GPU may still be using, and judges what springs them.
#include "base/big_stack.h"
#include "base/debugger.h"
#include "base/lock.h"
#include "check/check.h"
#include "common/options.h"
#include "guard/traps.h"
#include "hooks/families.h"
#include "real/objects.h"
#include "report/verdict.h"
#include "state/budget.h"

bool (*hooks_can_catch_faults)(void);

// A debugger would stop at each trap as at a crash.
static bool may_trap(void) {
    return options.host_races && hooks_can_catch_faults && hooks_can_catch_faults() &&
           !debugger_is_attached();
}

static void set_unless_over(const struct trap *trap) {
    HOLD(LOCK_ORDER);
    if (order_is_followed() && !order_host_knows(trap->access.stamp)) traps_set(trap);
}

void trap_copy(const struct access *access) {
    struct allocation allocation;
    if (!allocations_find(access->block.start, &allocation) || allocation.kind != MEMORY_PINNED) return;
    struct trap trap = {traps_pages_within(access->bytes), .access = *access};
    if (trap.pages.size && !access->pitch &&
        budget_grants((struct sample_key){trap_copy, .site = access->stack, access->bytes.size}) &&
        may_trap())
        set_unless_over(&trap);
}

static bool is_over(const struct trap *trap, const void *unused) {
    (void)unused;
    return order_host_knows(trap->access.stamp);
}

void lift_traps_host_knows(void) { traps_lift(is_over, NULL); }

static bool is_within(const struct trap *trap, const void *range) {
    return ranges_overlap(trap->pages, *(const struct range *)range);
}

void lift_traps_in(struct range range) { traps_lift(is_within, &range); }

void lift_all_traps(void) { lift_traps_in((struct range){0, SIZE_MAX}); }

void give_up_order(const char *because) {
    order_give_up(because);
    lift_all_traps();
}

// The driver copies small amounts with the CPU, on any of its threads.
static bool is_drivers_touch(const struct stack *stack) {
    for (size_t i = 0; i < smaller(stack->depth, 2); i++) {
        const struct object *object = object_at(stack->frames[i]);
        if (object && object->from_nvidia) return true;
    }
    return current_call != NULL;
}

struct touch {
    struct trap trap;
    struct range bytes;
    bool writing;
    const struct stack *stack;
};

static void judge(void *state) {
    const struct touch *touch = state;
    const struct trap *trap = &touch->trap;
    struct range bytes = touch->bytes;
    struct finding finding;
    if (!ranges_overlap(bytes, trap->access.bytes) || is_drivers_touch(touch->stack)) return;
    if (check_host_race(&trap->access, larger(bytes.start, trap->access.bytes.start), touch->writing,
                        touch->stack, &finding))
        report(&finding);
    else
        give_up_order("a loop that polls the GPU's output");
}

bool hooks_host_touches(struct range bytes, bool writing, const struct stack *(*capture)(const void *where),
                        const void *where) {
    struct touch touch = {.bytes = bytes, .writing = writing};
    bool sprung = false;
    for (; traps_spring(bytes, writing, &touch.trap); sprung = true) {
        if (!lock_any_held()) {
            touch.stack = capture(where);
            run_on_big_stack(judge, &touch);
        }
        launch_release(touch.trap.access.launch);
    }
    return sprung;
}
