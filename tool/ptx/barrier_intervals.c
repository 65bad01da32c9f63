#include "tool/ptx/barrier_intervals.h"

#include "tool/ptx/statement.h"
#include "tool/ptx/synchronization.h"

#define NO_SUCCESSOR SIZE_MAX

// Sets of statements, as a union-find forest by statement.index.
struct forest {
    size_t *parents;
    size_t *successors; // Of a set's root: a statement that comes after one of the set's barriers.
    bool has_branch_tables;
};

static size_t root_of(const struct forest *sets, size_t index) {
    while (sets->parents[index] != index) index = sets->parents[index] = sets->parents[sets->parents[index]];
    return index;
}

// Threads in one interval may meet at different barriers, so what follows those is one interval too.
static void join(const struct forest *sets, size_t first, size_t second) {
    while (first != NO_SUCCESSOR && second != NO_SUCCESSOR) {
        size_t kept = root_of(sets, first);
        size_t merged = root_of(sets, second);
        if (kept == merged) return;
        sets->parents[merged] = kept;
        first = sets->successors[kept];
        second = sets->successors[merged];
        if (first == NO_SUCCESSOR) sets->successors[kept] = second;
    }
}

static bool is_last(const struct statement *statement) {
    return statement + 1 == statement->function->statements + statement->function->statement_count;
}

// A function's returns, and the statements after its calls, are joined through its last statement. Its
// brx instructions and its labels are joined through its first.
static void join_next(const struct forest *sets, const struct statement *statement) {
    size_t own = statement->index;
    const struct function *callee = statement->callee;
    bool calls = callee && callee->statement_count;
    if (branch_target(statement)) join(sets, own, branch_target(statement)->index);
    if (is_instruction(statement, "brx") || (statement->label && sets->has_branch_tables))
        join(sets, own, statement->function->statements->index);
    if (is_instruction(statement, "ret") && statement->function->symbol->kind != SYMBOL_KERNEL)
        join(sets, own, statement->function->statements[statement->function->statement_count - 1].index);
    if (is_last(statement)) return;
    if (calls) {
        join(sets, own, callee->statements->index);
        join(sets, own + 1, callee->statements[callee->statement_count - 1].index);
    }
    if (statement->guard || !(calls || is_branch(statement) || is_block_barrier(statement)))
        join(sets, own, own + 1);
}

const size_t *find_barrier_intervals(const struct kernel *kernel) {
    struct forest sets = {POOL_NEW(kernel->pool, size_t, kernel->statement_count),
                          POOL_NEW(kernel->pool, size_t, kernel->statement_count)};
    FOR_EACH_IN_KERNEL (statement, kernel) {
        size_t own = statement->index;
        sets.parents[own] = own;
        sets.has_branch_tables |= is_instruction(statement, "brx");
        sets.successors[own] = is_block_barrier(statement) && !is_last(statement) ? own + 1 : NO_SUCCESSOR;
    }
    FOR_EACH_IN_KERNEL (statement, kernel) join_next(&sets, statement);
    for (size_t i = 0; i < kernel->statement_count; i++) sets.parents[i] = root_of(&sets, i);
    return sets.parents;
}
