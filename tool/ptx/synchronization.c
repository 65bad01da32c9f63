#include "tool/ptx/synchronization.h"

#include "tool/ptx/derivation.h"
#include "tool/ptx/harmless_reads.h"
#include "tool/ptx/statement.h"

enum {
    EVERYWHERE = IN_SHARED | IN_GLOBAL,
    LASTING = IN_GLOBAL | AFTER_COUNTER,
    MOST_ROUNDS = 64,
    MOST_FOLLOWED_USES = 64
};

bool is_block_barrier(const struct statement *statement) {
    if (!is_instruction(statement, "bar barrier") || has_modifier(statement, "warp cluster arrive"))
        return false;
    return statement->operand_count == (has_modifier(statement, "red") ? 3 : 1);
}

bool is_named_barrier(const struct statement *statement) {
    return is_instruction(statement, "bar barrier") && !has_modifier(statement, "warp cluster") &&
           !is_block_barrier(statement);
}

bool gives_warps_roles(const struct statement *statement) {
    return is_named_barrier(statement) || is_instruction(statement, "setmaxnreg wgmma tcgen05 mbarrier");
}

bool is_warp_sync(const struct statement *statement) {
    if (is_instruction(statement, "bar barrier")) return has_modifier(statement, "warp");
    return statement->kind == STATEMENT_INSTRUCTION && has_modifier(statement, "sync");
}

const struct operand *warp_sync_mask(const struct statement *statement) {
    if (!is_instruction(statement, "bar shfl vote match redux elect")) return NULL;
    return operand_at(statement, statement->operand_count - 1);
}

bool has_full_mask(const struct statement *statement) {
    const struct operand *mask = warp_sync_mask(statement);
    const struct statement *write = mask && mask->reg ? only_write(mask->reg) : NULL;
    if (write && is_instruction(write, "mov")) mask = operand_at(write, 1);
    return !mask || (mask->kind == OPERAND_INTEGER && (uint32_t)mask->value == UINT32_MAX);
}

// What becomes of the result of an atomic.
struct uses {
    const struct kernel *kernel;
    size_t count;
    bool makes_address, is_compared, goes_elsewhere;
};

static void follow_result(struct uses *uses, const struct statement *statement);

// Under -G an atomic is a function of its own, whose callers load the result.
// NOLINTNEXTLINE(misc-no-recursion)
static void follow_to_callers(struct uses *uses, const struct function *function) {
    FOR_EACH_IN_KERNEL (statement, uses->kernel) {
        const struct variable *variable =
            is_instruction(statement, "ld") ? operand_at(statement, 1)->variable : NULL;
        if (variable && variable->taker == function) follow_result(uses, statement);
    }
}

// NOLINTNEXTLINE(misc-no-recursion)
static void follow_use(struct uses *uses, const struct reg *value, const struct statement *use) {
    struct access accesses[MAX_ACCESSES];
    const struct variable *stored_in = is_instruction(use, "st") ? operand_at(use, 0)->variable : NULL;
    if (statement_accesses(use, accesses) > 0 && accesses->address->reg == value)
        uses->makes_address = true;
    else if (is_instruction(use, "setp") && !has_modifier(use, "eq ne"))
        uses->is_compared = true;
    else if (is_instruction(use, "mov cvt cvta add sub mul mad shl shr and"))
        follow_result(uses, use);
    else if (stored_in && use->function->result_count && stored_in == use->function->results[0])
        follow_to_callers(uses, use->function);
    else
        uses->goes_elsewhere = true;
}

// NOLINTNEXTLINE(misc-no-recursion)
static void follow_result(struct uses *uses, const struct statement *statement) {
    for (unsigned element = written_count(statement); element-- > 0;) {
        const struct reg *value = written_register(statement, element);
        for (const struct reference *read = value ? value->reads : NULL; read && !uses->goes_elsewhere;
             read = read->next) {
            uses->goes_elsewhere = ++uses->count > MOST_FOLLOWED_USES;
            if (!uses->goes_elsewhere) follow_use(uses, value, read->statement);
        }
    }
}

static bool is_counter(const struct statement *statement) {
    return is_instruction(statement, "atom") && has_modifier(statement, "add inc");
}

struct traits {
    bool has_fence, compares_a_load;
};

static bool is_fence(const struct statement *statement) {
    return is_instruction(statement, "fence membar") && !has_modifier(statement, "proxy");
}

// The thread can learn from this volatile, relaxed or atomic read what another has done. Taking a slot with
// atomicAdd, and testing it against a capacity, is the one use that we trust not to.
static bool learns_from(const struct kernel *kernel, struct traits traits, const struct statement *read) {
    struct uses uses = {kernel};
    follow_result(&uses, read);
    if (uses.goes_elsewhere) return true;
    if (!uses.makes_address) return uses.is_compared;
    return traits.has_fence || !is_counter(read);
}

static bool may_acquire(const struct kernel *kernel, struct traits traits,
                        const struct statement *statement) {
    if (statement->kind != STATEMENT_INSTRUCTION) return false;
    // A flag that is polled with a plain load shows itself by a fence, a sleep or a cache operator.
    if (is_fence(statement) || is_instruction(statement, "nanosleep")) return traits.compares_a_load;
    if (is_instruction(statement, "ld") && has_modifier(statement, "cv cg")) return is_compared(statement);

    if (is_named_barrier(statement) || has_modifier(statement, "acquire acq_rel") ||
        (is_instruction(statement, "barrier") && has_modifier(statement, "cluster")) ||
        (is_instruction(statement, "mbarrier") && statement->has_result) ||
        is_instruction(statement, "multimem") || calls_external(statement, "malloc"))
        return true;
    struct access accesses[MAX_ACCESSES];
    return statement->has_result && statement_accesses(statement, accesses) > 0 && accesses->is_strong &&
           learns_from(kernel, traits, statement);
}

struct flow {
    const struct kernel *kernel;
    uint8_t *acquired, *before; // By statement.index.
    uint8_t *at_return;         // By the index of a function's first statement.
    // What reaches any barrier or warp sync. Threads can meet at different instructions, so it leaves them
    // all.
    uint8_t at_syncs;
    bool is_changed;
};

static void add(struct flow *flow, uint8_t *spaces, unsigned more) {
    flow->is_changed |= (more & ~*spaces) != 0;
    *spaces |= (uint8_t)more;
}

static void add_to_targets(struct flow *flow, const struct statement *branch, unsigned spaces) {
    const struct operand *target = operand_at(branch, 0);
    if (is_instruction(branch, "ret")) {
        add(flow, &flow->at_return[branch->function->statements->index], spaces);
    } else if (is_instruction(branch, "bra") && target->token_count && target->tokens->label) {
        add(flow, &flow->before[target->tokens->label->statement->index], spaces);
    } else if (is_instruction(branch, "brx") && spaces) {
        FOR_EACH_STATEMENT (statement, branch->function)
            if (statement->label) add(flow, &flow->before[statement->index], spaces);
    }
}

static void step(struct flow *flow, const struct statement *statement) {
    const struct function *function = statement->function;
    unsigned spaces = flow->acquired[statement->index] | flow->before[statement->index];
    if (is_block_barrier(statement) || is_warp_sync(statement)) {
        add(flow, &flow->at_syncs, spaces & LASTING);
        spaces |= flow->at_syncs;
    }
    if (is_block_barrier(statement) && !statement->guard) spaces &= LASTING;
    if (statement->callee && statement->callee->statement_count) {
        size_t entry = statement->callee->statements->index;
        add(flow, &flow->before[entry], spaces);
        spaces = flow->at_return[entry] | (statement->guard ? spaces : 0);
    }
    if (is_branch(statement)) add_to_targets(flow, statement, spaces);
    if (is_branch(statement) && !statement->guard) return;
    bool is_last = statement + 1 == function->statements + function->statement_count;
    add(flow, is_last ? &flow->at_return[function->statements->index] : &flow->before[statement->index + 1],
        spaces);
}

const uint8_t *find_unfollowed_order(const struct kernel *kernel) {
    size_t count = kernel->statement_count;
    struct flow flow = {kernel, POOL_NEW(kernel->pool, uint8_t, count),
                        POOL_NEW(kernel->pool, uint8_t, count), POOL_NEW(kernel->pool, uint8_t, count),
                        .is_changed = true};
    struct traits traits = {0};
    FOR_EACH_IN_KERNEL (statement, kernel) {
        struct access accesses[MAX_ACCESSES];
        traits.has_fence |= is_fence(statement) || has_modifier(statement, "release acq_rel");
        traits.compares_a_load |= is_instruction(statement, "ld") &&
                                  statement_accesses(statement, accesses) > 0 && is_compared(statement);
    }
    FOR_EACH_IN_KERNEL (statement, kernel) {
        if (!may_acquire(kernel, traits, statement)) continue;
        bool is_bare_counter =
            is_counter(statement) && !traits.has_fence && !has_modifier(statement, "acquire");
        flow.acquired[statement->index] = is_bare_counter ? IN_SHARED | AFTER_COUNTER : EVERYWHERE;
    }
    for (int round = 0; flow.is_changed; round++) {
        if (round == MOST_ROUNDS) return memset(flow.before, EVERYWHERE, count);
        flow.is_changed = false;
        FOR_EACH_IN_KERNEL (statement, kernel) step(&flow, statement);
    }
    return flow.before;
}
