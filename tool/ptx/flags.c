#include "tool/ptx/flags.h"

#include "tool/ptx/derivation.h"
#include "tool/ptx/harmless_reads.h"
#include "tool/ptx/statement.h"

enum { MOST_ROUNDS = 64, MOST_FOLLOWED_USES = 64 };

// What a thread may have done before a statement, beside enum acquired.
enum {
    POLLED = 1 << 3, // It has compared a plain load, which a fence or a sleep would show to be a flag.
    WAITED = 1 << 4,
    READ_FLAG = LEARNED | LEARNED_SINCE_BARRIER,
};

// What it may do afterwards.
enum {
    STORES_TO_FLAG = 1 << 0, // With a plain store, which counts only after a fence.
    SIGNALS = 1 << 1,
    SIGNALS_GRID = 1 << 2,
    RELEASES = 1 << 3,      // It signals the grid, after a fence of that scope.
    OTHERS_SIGNAL = 1 << 4, // It meets another warp, which then signals.
};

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
        for (const struct reference *read = value ? value->reads : NULL; read; read = read->next) {
            if (++uses->count > MOST_FOLLOWED_USES) {
                uses->goes_elsewhere = true;
                return;
            }
            follow_use(uses, value, read->statement);
        }
    }
}

// The statements are nodes of a graph, and so are these, and two for each function. What lanes learn from
// each other is followed as the kernel runs, so only releases pass through the first.
enum { WARP_NODE, BARRIER_NODE, MBARRIER_NODE, FLAG_NODE, OTHER_NODES };

struct flow {
    const struct origins *origins;
    const struct phases *phases;
    bool has_fence, has_roles, has_parted_warp_syncs;
    // By root.index, with one more for the unknown roots and one for any: some thread may learn from it, or
    // from a part of it that is no counter.
    bool *is_acquired, *holds_flag;
    bool may_acquire_from_shared;
    bool signals_known_root; // Some strong write is to a root that is acquired.

    struct node {
        const struct statement *statement; // Or NULL.
        uint8_t learns, signals;           // What the statement itself adds.
        uint8_t before, after;
    } * nodes;
    struct edge {
        size_t from, to;
    } * edges;
    size_t edge_count;
};

static bool is_counter(const struct statement *statement) {
    const struct operand *step = operand_at(statement, 2);
    return is_instruction(statement, "atom") && has_modifier(statement, "add inc") &&
           (step->kind != OPERAND_INTEGER || step->value != 0);
}

static bool has_block_scope(const struct statement *statement) { return has_modifier(statement, "cta"); }

// Synchronization that the clock does not count. It is taken to order everything.
static bool is_uncounted(const struct flow *flow, const struct statement *statement) {
    if (is_cluster_barrier(statement)) return flow->phases->kind != CLUSTER_PHASES;
    if (is_wait(statement) || is_arrival(statement) ||
        has_modifier(statement, "mbarrier::complete_tx::bytes"))
        return flow->phases->kind != WAIT_PHASES;
    if (is_in_grid_sync(statement)) return flow->phases->kind != GRID_PHASES;
    return is_instruction(statement, "multimem") || calls_external(statement, "malloc free");
}

// What a thread can learn from a volatile, relaxed or atomic read. Taking a slot with atomicAdd, and testing
// it against a capacity, is the one use that we trust to teach it nothing. An address that comes from the
// read is taken to be as good as a fence.
static unsigned learned_from_strong(const struct flow *flow, const struct statement *read) {
    if (has_modifier(read, "acquire acq_rel")) return READ_FLAG | (has_block_scope(read) ? 0 : ACQUIRED);
    struct uses uses = {flow->origins->kernel};
    follow_result(&uses, read);
    if (!uses.goes_elsewhere && is_counter(read) && uses.makes_address && !flow->has_fence) return 0;
    if (uses.makes_address) return READ_FLAG | ACQUIRED;
    return uses.goes_elsewhere || uses.is_compared ? READ_FLAG : 0;
}

static unsigned learned_from(const struct flow *flow, const struct access *access) {
    const struct statement *read = access->statement;
    const struct root *root = provenance_of_access(flow->origins, access).root;
    if (!read->has_result || access->space == SPACE_LOCAL || is_in_grid_sync(read)) return 0;
    if (access->is_strong) return learned_from_strong(flow, read);
    if (!is_instruction(read, "ld") || !is_compared(read)) return 0;
    if (has_modifier(read, "cv cg")) return READ_FLAG;
    return !root || root->described.uses & (USE_WRITE | USE_ATOMIC | USE_ESCAPE) ? POLLED : 0;
}

static size_t root_number(const struct flow *flow, const struct access *access) {
    const struct root *root = provenance_of_access(flow->origins, access).root;
    return root ? root->index : flow->origins->root_count;
}

static void add_root(const struct flow *flow, bool *roots, const struct access *access) {
    roots[root_number(flow, access)] = roots[flow->origins->root_count + 1] = true;
}

static bool may_be_read(const struct flow *flow, const bool *roots, const struct access *write) {
    size_t unknown = flow->origins->root_count;
    size_t own = root_number(flow, write);
    return roots[own == unknown ? unknown + 1 : own] || roots[unknown];
}

static void find_acquires(struct flow *flow) {
    FOR_EACH_IN_KERNEL (statement, flow->origins->kernel) {
        struct node *node = &flow->nodes[statement->index];
        struct access accesses[MAX_ACCESSES];
        node->statement = statement;
        if (statement_accesses(statement, accesses) > 0) node->learns = (uint8_t)learned_from(flow, accesses);
        // A plain store to a counter resets it.
        if (node->learns && !is_counter(statement)) add_root(flow, flow->holds_flag, accesses);
        if (node->learns) add_root(flow, flow->is_acquired, accesses);
        if (node->learns && accesses->space != SPACE_GLOBAL) flow->may_acquire_from_shared = true;
        bool only_signals = is_arrival(statement) || is_instruction(statement, "cp st red");
        if (is_uncounted(flow, statement) && !only_signals) node->learns = READ_FLAG | ACQUIRED;
        if (is_wait(statement)) node->learns |= WAITED;
    }
    FOR_EACH_IN_KERNEL (statement, flow->origins->kernel) {
        struct access accesses[MAX_ACCESSES];
        flow->signals_known_root |= statement_accesses(statement, accesses) > 0 && accesses->is_strong &&
                                    accesses->action != SITE_READ &&
                                    flow->is_acquired[root_number(flow, accesses)];
    }
}

static unsigned signalled_by(const struct flow *flow, const struct statement *statement) {
    struct access accesses[MAX_ACCESSES];
    if (is_uncounted(flow, statement)) return SIGNALS | RELEASES | OTHERS_SIGNAL;
    if (statement_accesses(statement, accesses) == 0 || accesses->action == SITE_READ ||
        accesses->space == SPACE_LOCAL || is_in_grid_sync(statement))
        return 0;
    bool is_wide = accesses->space != SPACE_SHARED || flow->phases->shares_in_cluster;
    if (accesses->is_strong || bypasses_first_cache(statement)) {
        // A sum that no thread waits for is no signal, unless the kernel has no other, and so uses an alias.
        if (flow->signals_known_root && is_instruction(statement, "atom red") &&
            has_modifier(statement, "add") && !may_be_read(flow, flow->is_acquired, accesses))
            return 0;
        if (!is_wide || has_block_scope(statement)) return SIGNALS;
        return SIGNALS | SIGNALS_GRID | (has_modifier(statement, "release acq_rel") ? RELEASES : 0);
    }
    if (accesses->space == SPACE_SHARED && !flow->may_acquire_from_shared) return 0;
    return may_be_read(flow, flow->holds_flag, accesses) ? STORES_TO_FLAG : 0;
}

static void connect(struct flow *flow, size_t from, size_t to) {
    *POOL_APPEND(flow->origins->kernel->pool, flow->edges, flow->edge_count) = (struct edge){from, to};
}

static size_t other_node(const struct flow *flow, size_t which) {
    return flow->origins->kernel->statement_count + which;
}

// Where its ret instructions lead, and then its brx instructions.
static size_t return_node(const struct flow *flow, const struct function *function) {
    return other_node(flow, OTHER_NODES + 2 * function->statements->index);
}

static void connect_in_thread(struct flow *flow, const struct statement *statement) {
    size_t own = statement->index;
    size_t returned = return_node(flow, statement->function);
    bool calls = statement->callee && statement->callee->statement_count;
    if (statement->label) connect(flow, returned + 1, own);
    if (branch_target(statement)) connect(flow, own, branch_target(statement)->index);
    if (is_instruction(statement, "ret brx")) connect(flow, own, returned + is_instruction(statement, "brx"));
    if (calls) {
        connect(flow, own, statement->callee->statements->index);
        connect(flow, return_node(flow, statement->callee), own + 1);
    }
    if (statement->guard || !(calls || is_branch(statement))) connect(flow, own, own + 1);
}

// Threads may meet here while they are at different instructions.
static bool meets_others_elsewhere(const struct flow *flow, const struct statement *statement) {
    if (is_wait(statement) || is_arrival(statement) || is_cluster_barrier(statement)) return true;
    if (!is_instruction(statement, "bar barrier")) return false;
    if (is_warp_sync(statement)) return flow->has_parted_warp_syncs;
    return flow->has_roles || !is_aligned_barrier(statement);
}

static bool may_stay_in_block(const struct flow *flow, const struct statement *statement) {
    struct access accesses[MAX_ACCESSES];
    if (statement_accesses(statement, accesses) == 0 || has_block_scope(statement)) return true;
    const struct root *root = provenance_of_access(flow->origins, accesses).root;
    return (root ? root_space(root) : accesses->space) != SPACE_GLOBAL;
}

// One thread may acquire or release on behalf of others in its block.
static void connect_threads(struct flow *flow, const struct node *node) {
    const struct statement *statement = node->statement;
    if (meets_others_elsewhere(flow, statement)) {
        size_t kind = is_instruction(statement, "bar barrier") ? BARRIER_NODE : MBARRIER_NODE;
        size_t meeting = other_node(flow, is_warp_sync(statement) ? WARP_NODE : kind);
        connect(flow, statement->index, meeting);
        connect(flow, meeting, statement->index);
    }
    if (is_fence(statement) || (node->signals & SIGNALS && may_stay_in_block(flow, statement)))
        connect(flow, statement->index, other_node(flow, FLAG_NODE));
    bool reads_flag = node->learns & LEARNED || (node->learns & POLLED && statement->is_in_loop);
    if (reads_flag && may_stay_in_block(flow, statement))
        connect(flow, other_node(flow, FLAG_NODE), statement->index);
}

static bool meets_other_warps(const struct statement *statement) {
    return is_instruction(statement, "bar barrier") ? !is_warp_sync(statement)
                                                    : is_wait(statement) || is_arrival(statement);
}

// NVIDIA's own last-block reductions have only a barrier between the counter and the reads, so that counts
// as a fence does.
static unsigned step_forward(const struct node *node) {
    const struct statement *statement = node->statement;
    unsigned state = node->before | node->learns;
    if (!statement) return state;
    if (state & POLLED && (is_fence(statement) || is_instruction(statement, "nanosleep"))) state |= READ_FLAG;
    bool is_sync = meets_other_warps(statement) || is_warp_sync(statement);
    if (state & LEARNED && (is_sync || (is_fence(statement) && !has_block_scope(statement))))
        state |= ACQUIRED;
    return is_block_barrier(statement) && !statement->guard ? state & ~(unsigned)LEARNED_SINCE_BARRIER
                                                            : state;
}

static unsigned step_back(const struct node *node) {
    unsigned state = node->after | node->signals;
    if (node->statement && meets_other_warps(node->statement) && state & SIGNALS) state |= OTHERS_SIGNAL;
    if (!node->statement || !is_fence(node->statement)) return state;
    bool is_wide = !has_block_scope(node->statement) && state & (SIGNALS_GRID | STORES_TO_FLAG);
    return state | (state & STORES_TO_FLAG ? SIGNALS : 0) | (is_wide ? RELEASES : 0);
}

static bool add(uint8_t *state, unsigned more) {
    bool is_new = more & ~(unsigned)*state;
    *state |= (uint8_t)more;
    return is_new;
}

// False if that takes too long.
static bool settle(struct flow *flow) {
    for (int round = 0; round < MOST_ROUNDS; round++) {
        bool is_changed = false;
        for (size_t i = 0; i < flow->edge_count; i++) {
            struct edge forth = flow->edges[i];
            struct edge back = flow->edges[flow->edge_count - 1 - i];
            if (forth.to != other_node(flow, WARP_NODE))
                is_changed |= add(&flow->nodes[forth.to].before, step_forward(&flow->nodes[forth.from]));
            is_changed |= add(&flow->nodes[back.from].after, step_back(&flow->nodes[back.to]));
        }
        if (!is_changed) return true;
    }
    return false;
}

// An atomic on a flag or a counter needs nothing else to order it before what its readers do.
static unsigned own_release(const struct flow *flow, const struct node *node) {
    struct access accesses[MAX_ACCESSES];
    if (!(node->signals & SIGNALS) || statement_accesses(node->statement, accesses) == 0) return 0;
    return may_be_read(flow, flow->is_acquired, accesses) ? SIGNALS | RELEASES : SIGNALS;
}

static struct flag_order order_at(const struct flow *flow, const struct node *node) {
    const struct statement *statement = node->statement;
    unsigned after = node->after | own_release(flow, node);
    struct flag_order order = {.acquired = node->before & ALL_ACQUIRED,
                               .signals = node->signals && !is_uncounted(flow, statement),
                               .is_released_by_own_warp = !(after & OTHERS_SIGNAL),
                               .follows_wait = node->before & WAITED};
    if (after & SIGNALS) order.released = after & RELEASES ? RACE_GRID_SCOPE : RACE_BLOCK_SCOPE;
    bool ends_poll = node->before & POLLED && (is_fence(statement) || is_instruction(statement, "nanosleep"));
    if (node->learns & LEARNED || ends_poll || meets_other_warps(statement))
        order.gained = step_forward(node) & ALL_ACQUIRED;
    return order;
}

// Whether two may lie in different arms of a branch.
static bool has_parted_warp_syncs(const struct kernel *kernel) {
    bool has_one = false;
    bool has_jumped = false;
    FOR_EACH_IN_KERNEL (statement, kernel) {
        has_jumped |= has_one && is_branch(statement) && !statement->guard;
        if (!is_instruction(statement, "bar barrier") || !is_warp_sync(statement)) continue;
        if (has_jumped) return true;
        has_one = true;
    }
    return false;
}

const struct flag_order *find_flag_order(const struct origins *origins, const struct phases *phases) {
    const struct kernel *kernel = origins->kernel;
    struct flow flow = {origins, phases, .is_acquired = POOL_NEW(kernel->pool, bool, origins->root_count + 2),
                        .holds_flag = POOL_NEW(kernel->pool, bool, origins->root_count + 2),
                        .nodes =
                            POOL_NEW(kernel->pool, struct node, 3 * kernel->statement_count + OTHER_NODES)};
    FOR_EACH_IN_KERNEL (statement, kernel) {
        flow.has_fence |= is_fence(statement) || has_modifier(statement, "release acq_rel");
        flow.has_roles |= gives_warps_roles(statement);
    }
    flow.has_parted_warp_syncs = has_parted_warp_syncs(kernel);
    find_acquires(&flow);
    FOR_EACH_IN_KERNEL (statement, kernel) {
        struct node *node = &flow.nodes[statement->index];
        node->signals = (uint8_t)signalled_by(&flow, statement);
        connect_threads(&flow, node);
        connect_in_thread(&flow, statement);
    }
    bool is_settled = settle(&flow);
    struct flag_order *orders = POOL_NEW(kernel->pool, struct flag_order, kernel->statement_count);
    for (size_t i = 0; i < kernel->statement_count; i++) {
        if (!is_settled) flow.nodes[i].before = flow.nodes[i].after = UINT8_MAX;
        orders[i] = order_at(&flow, &flow.nodes[i]);
    }
    return orders;
}
