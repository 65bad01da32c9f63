#include "tool/ptx/facts.h"

#include "tool/ptx/statement.h"
#include "tool/ptx/watched.h"
#include "tool/ptx/worklist.h"

// The statement makes a strong access to memory that something outside the block could change.
static bool synchronizes_outside(const struct origins *origins, const struct statement *statement) {
    struct access accesses[MAX_ACCESSES];
    if (statement_accesses(statement, accesses) == 0 || !accesses->is_strong || is_window(accesses->space))
        return false;
    const struct root *root = provenance_of_access(origins, accesses).root;
    return !root || !is_window(root_space(root));
}

// ld.cv and ld.cg pass by the first cache, and programs poll with them too.
static bool polls(const struct origins *origins, const struct statement *statement) {
    return statement->has_result && (synchronizes_outside(origins, statement) ||
                                     (is_instruction(statement, "ld") && has_modifier(statement, "cv cg")));
}

// Follows the results of polling loads forward, to a branch in a loop. A value that goes into shared or local
// memory or through a call could come back anywhere, so then any branch in a loop counts.
static bool may_wait_on_memory(const struct origins *origins) {
    const struct kernel *kernel = origins->kernel;
    bool has_loop = false;
    FOR_EACH_IN_KERNEL (statement, kernel) has_loop |= statement->is_in_loop;

    bool *is_polled = POOL_NEW(kernel->pool, bool, kernel->register_count);
    struct worklist list = worklist_empty(kernel);
    FOR_EACH_IN_KERNEL (statement, kernel) {
        bool may_repeat = statement->is_in_loop || (has_loop && statement->function != kernel->functions[0]);
        if (may_repeat && polls(origins, statement)) worklist_add(&list, statement);
    }
    for (const struct statement *statement; (statement = worklist_take(&list));) {
        if (is_branch(statement) && statement->is_in_loop) return true;
        if (is_instruction(statement, "st") && instruction_space(statement) != SPACE_GLOBAL) return true;
        for (unsigned element = written_count(statement); element-- > 0;) {
            const struct reg *reg = written_register(statement, element);
            if (!reg || is_polled[reg->index]) continue;
            is_polled[reg->index] = true;
            worklist_add_all(&list, reg->reads);
        }
    }
    return false;
}

static bool has_access_of_unknown_extent(const struct statement *statement) {
    struct access accesses[MAX_ACCESSES];
    for (size_t i = statement_accesses(statement, accesses); i-- > 0;)
        if (!has_known_extent(&accesses[i]) && !is_window(accesses[i].space)) return true;
    return false;
}

struct ptx_facts find_facts(const struct origins *origins) {
    const struct kernel *kernel = origins->kernel;
    struct ptx_facts facts = {.known = true, .other_uses = origins->other_uses};
    FOR_EACH_IN_KERNEL (statement, kernel) {
        bool is_dependency = is_instruction(statement, "griddepcontrol");
        facts.has_atomics |= synchronizes_outside(origins, statement);
        facts.has_fences |=
            is_instruction(statement, "fence membar") && has_modifier(statement, "gl gpu sys");
        facts.launches_dependents |= is_dependency && has_modifier(statement, "launch_dependents");
        if (is_dependency && has_modifier(statement, "wait") && !facts.first_wait_line)
            facts.first_wait_line = statement->is_in_loop || kernel->function_count > 1 ? 1 : statement->line;
        facts.uses_heap |= calls_external(statement, "malloc free");
        facts.has_unseen_accesses |= has_unseen_access(statement) || has_access_of_unknown_extent(statement);
    }
    facts.may_wait_on_memory = may_wait_on_memory(origins);
    facts.has_unwatched_accesses = choose_watches(origins).has_unwatched_accesses;
    if (kernel->has_unknown_calls) {
        facts.may_wait_on_memory = facts.has_atomics = facts.has_fences = true;
        facts.uses_heap = facts.has_unseen_accesses = true;
        facts.other_uses = USE_READ | USE_WRITE | USE_ATOMIC;
    }
    return facts;
}
