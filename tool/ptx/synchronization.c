#include "tool/ptx/synchronization.h"

#include "tool/ptx/statement.h"

enum { LONGEST_CHAIN = 6, LONGEST_GRID_SYNC = 32 };

bool is_block_barrier(const struct statement *statement) {
    if (!is_instruction(statement, "bar barrier") || has_modifier(statement, "warp cluster arrive"))
        return false;
    return statement->operand_count == (has_modifier(statement, "red") ? 3 : 1);
}

bool is_aligned_barrier(const struct statement *statement) {
    return is_block_barrier(statement) &&
           (is_instruction(statement, "bar") || has_modifier(statement, "aligned"));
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

bool is_fence(const struct statement *statement) {
    return is_instruction(statement, "fence membar") && !has_modifier(statement, "proxy");
}

bool bypasses_first_cache(const struct statement *statement) {
    return is_instruction(statement, "ld st") && has_modifier(statement, "cg cv wt");
}

bool is_cluster_barrier(const struct statement *statement) {
    return is_instruction(statement, "barrier") && has_modifier(statement, "cluster");
}

bool is_wait(const struct statement *statement) {
    if (is_instruction(statement, "mbarrier")) return has_modifier(statement, "test_wait try_wait");
    return is_named_barrier(statement) && !has_modifier(statement, "arrive");
}

bool is_arrival(const struct statement *statement) {
    if (is_instruction(statement, "cp")) return has_modifier(statement, "mbarrier");
    return (is_instruction(statement, "mbarrier") || is_named_barrier(statement)) &&
           has_modifier(statement, "arrive arrive_drop");
}

// NOLINTNEXTLINE(misc-no-recursion)
static bool comes_from_driver(const struct operand *operand, int depth) {
    if (!operand->reg) return operand->token_count && slice_starts_with(operand->tokens->text, "%envreg");
    const struct statement *write = depth < LONGEST_CHAIN ? only_write(operand->reg) : NULL;
    return write && is_instruction(write, "mov cvt cvta add or shl bfi") &&
           comes_from_driver(operand_at(write, 1), depth + 1);
}

bool is_in_grid_sync(const struct statement *statement) {
    struct access accesses[MAX_ACCESSES];
    return statement_accesses(statement, accesses) > 0 && accesses->is_strong &&
           comes_from_driver(accesses->address, 0);
}

// The barrier at which the block waits for the thread that polls, or NULL if the code is not as expected.
static const struct statement *end_of_grid_sync(const struct statement *poll) {
    const struct statement *end = poll->function->statements + poll->function->statement_count;
    const struct statement *statement = poll + 1;
    for (int steps = 0; statement != end && steps < LONGEST_GRID_SYNC; steps++) {
        const struct statement *target = branch_target(statement);
        if (is_block_barrier(statement)) return statement->guard ? NULL : statement;
        bool polls_again = target && statement->guard && target < poll && poll - target < LONGEST_CHAIN;
        if (!polls_again && is_branch(statement) && (statement->guard || !target)) return NULL;
        statement = target && !polls_again ? target : statement + 1;
    }
    return NULL;
}

static bool find_grid_syncs(const struct kernel *kernel, bool *ends_phase) {
    bool has_any = false;
    FOR_EACH_IN_KERNEL (statement, kernel) {
        if (!is_instruction(statement, "ld") || !is_in_grid_sync(statement)) continue;
        const struct statement *end = end_of_grid_sync(statement);
        if (!end) return false;
        has_any = ends_phase[end->index] = true;
    }
    return has_any;
}

static bool reaches_other_blocks(const struct statement *statement) {
    return is_instruction(statement, "mapa") || has_modifier(statement, "multicast::cluster");
}

struct phases find_phases(const struct kernel *kernel) {
    struct phases phases = {NO_PHASES, POOL_NEW(kernel->pool, bool, kernel->statement_count)};
    bool has_cluster_barriers = false;
    bool has_waits = false;
    FOR_EACH_IN_KERNEL (statement, kernel) {
        phases.shares_in_cluster |= reaches_other_blocks(statement);
        has_cluster_barriers |= is_cluster_barrier(statement);
        has_waits |= is_wait(statement);
    }
    if (find_grid_syncs(kernel, phases.ends_phase))
        phases.kind = GRID_PHASES;
    else if (has_cluster_barriers)
        phases.kind = CLUSTER_PHASES;
    else if (has_waits && !phases.shares_in_cluster)
        phases.kind = WAIT_PHASES;
    FOR_EACH_IN_KERNEL (statement, kernel) {
        bool ends_phase = phases.kind == CLUSTER_PHASES
                              ? is_cluster_barrier(statement) && has_modifier(statement, "wait")
                              : phases.kind == WAIT_PHASES && is_wait(statement);
        if (phases.kind != GRID_PHASES) phases.ends_phase[statement->index] = ends_phase;
    }
    return phases;
}
