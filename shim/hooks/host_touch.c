// Sets traps for the host on memory that the GPU may still be using, and judges what springs them.
#include "base/big_stack.h"
#include "base/debugger.h"
#include "base/lock.h"
#include "check/check.h"
#include "common/options.h"
#include "guard/traps.h"
#include "hooks/families.h"
#include "real/objects.h"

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
    if (trap.pages.size && stack_is_sampled(access->stack) && may_trap()) set_unless_over(&trap);
}

void trap_output(const struct access *access, const struct observation *observation) {
    struct trap trap = {.access = *access};
    trap.before = access->writes ? observed_snapshot(observation, access->bytes.start, &trap.watched) : NULL;
    if (!trap.before || !may_trap()) return;
    trap.pages = traps_pages_around(trap.watched);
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

static bool is_managed(const struct trap *trap, const void *unused) {
    (void)unused;
    return trap->before != NULL;
}

void lift_managed_traps(void) { traps_lift(is_managed, NULL); }

// A kernel may have left these very bytes to the host, so it must be seen to have changed them.
static bool reads_changed_bytes(const struct trap *trap, struct range bytes) {
    // In an array of numbers, the first may well come out as it went in.
    const struct launch *launch = trap->access.launch;
    bool numbers = false;
    for (size_t i = 0; i < launch->reference_count; i++)
        numbers |= launch->references[i].address == trap->watched.start && launch->references[i].certain &&
                   launch->kernel->parameters[launch->references[i].parameter].type.element_size;
    size_t reach = larger(
        bytes.size, numbers && bytes.start == trap->watched.start && trap->watched.size >= 256 ? 32 : 4);
    uintptr_t start = larger(bytes.start, trap->watched.start);
    uintptr_t end = smaller(bytes.start + reach, range_end(trap->watched));
    return start < end && bytes.start + bytes.size > start &&
           memcmp((const void *)start, trap->before + (start - trap->watched.start), end - start) != 0;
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
    // A write to managed memory may be a signal to a kernel.
    bool conflicts = trap->before ? !touch->writing && reads_changed_bytes(trap, bytes)
                                  : ranges_overlap(bytes, trap->access.bytes);
    if (conflicts && !is_drivers_touch(touch->stack) &&
        !check_host_race(&trap->access, larger(bytes.start, trap->access.bytes.start), touch->writing,
                         touch->stack))
        order_give_up("a loop that polls the GPU's output");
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
