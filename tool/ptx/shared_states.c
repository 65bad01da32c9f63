#include "tool/ptx/shared_states.h"

#include "tool/ptx/detour.h"
#include "tool/ptx/device/taint.h"
#include "tool/ptx/statement.h"
#include "tool/ptx/versions.h"

#define STATES "$cg_shared_states"

enum {
    BYTES_PER_STATE_BYTE = 16,
    STATIC_LIMIT = 48 << 10,     // On a kernel's static shared memory.
    RESERVED_BYTES = 1 << 10,    // At the start of the window.
    DYNAMIC_BYTES = 12 << 10,    // Followed, of dynamic shared memory.
    KEPT_ALIGNMENT = 1 << 10,    // Swizzled layouts count on where dynamic shared memory starts.
    WINDOW_MASK = (1 << 24) - 1, // The bits above give the block's rank in its cluster.
};

// The words after the states.
enum { FOR_UNFOLLOWED_WORDS, CAUSE, BAD_WORD_COUNT, SPARE_WORDS };

static bool writes_shared_unseen(const struct statement *statement) {
    struct access accesses[MAX_ACCESSES];
    if (is_instruction(statement, "mapa wgmma tcgen05 clusterlaunchcontrol") ||
        has_modifier(statement, "shared::cluster bulk"))
        return true;
    return statement_accesses(statement, accesses) > 0 && accesses->action != SITE_READ &&
           accesses->size == 0 && accesses->space != SPACE_GLOBAL;
}

static uint32_t own_bytes(uint32_t followed_bytes) {
    return (uint32_t)round_up(followed_bytes / BYTES_PER_STATE_BYTE + 4 * SPARE_WORDS, KEPT_ALIGNMENT);
}

static uint32_t bytes_to_follow(const struct emitter *e) {
    size_t fixed = 0;
    size_t dynamic = 0;
    for (size_t i = 0; i < e->origins->root_count; i++) {
        const struct ptx_root *root = &e->origins->roots[i]->described;
        if (root->kind == ROOT_SHARED)
            fixed = saturating_add(fixed, saturating_add(root->size, BYTES_PER_STATE_BYTE));
        if (root->kind == ROOT_DYNAMIC_SHARED) dynamic = DYNAMIC_BYTES;
    }
    if (fixed + dynamic == 0 || fixed > STATIC_LIMIT) return 0;
    FOR_EACH_IN_KERNEL (statement, e->kernel)
        if (writes_shared_unseen(statement)) return 0;
    // Our own memory lies in the window too.
    size_t bytes = RESERVED_BYTES + fixed + dynamic;
    bytes = round_up(bytes + own_bytes((uint32_t)bytes), 4 * BYTES_PER_STATE_BYTE);
    return fixed + own_bytes((uint32_t)bytes) + KEPT_ALIGNMENT <= STATIC_LIMIT ? (uint32_t)bytes : 0;
}

struct shared_states plan_shared_states(const struct emitter *e) {
    struct shared_states shared = {bytes_to_follow(e)};
    FOR_EACH_IN_KERNEL (statement, e->kernel)
        shared.is_counted |= statement->is_in_loop && instruction_space(statement) == SPACE_SHARED;
    return shared;
}

static const char *spare_word(struct emitter *e, struct shared_states shared, uint32_t which) {
    return FORMAT(e, "%s+%u", STATES, shared.followed_bytes / BYTES_PER_STATE_BYTE + 4 * which);
}

const char *shared_cause(struct emitter *e, struct shared_states shared) {
    return spare_word(e, shared, CAUSE);
}

// Too many is safe: the count then never reaches zero.
static void emit_first_count(struct emitter *e, struct shared_states shared) {
    uint64_t words = 0;
    const char *dynamic_bytes = "0";
    for (size_t i = 0; i < e->origins->root_count; i++) {
        const struct root *root = e->origins->roots[i];
        if (root->described.kind == ROOT_SHARED)
            words += (root->described.size + (root->variable->declared.alignment < 4 ? 6 : 3)) / 4;
        if (root->described.kind == ROOT_DYNAMIC_SHARED)
            dynamic_bytes = emit_value(e, TYPE_B32, "mov.u32", "%%dynamic_smem_size");
    }
    const char *dynamic_words = emit_value(e, TYPE_B32, "shr.u32", "%s, 2", emit_sum(e, dynamic_bytes, 4, 3));
    emit(e, "st.shared.b32 [%s], %s", spare_word(e, shared, BAD_WORD_COUNT),
         emit_sum(e, dynamic_words, 4, (int64_t)words));
}

const char *emit_has_bad_words(struct emitter *e, struct shared_states shared) {
    if (!shared.is_counted) return NULL;
    return emit_nonzero(
        e, emit_value(e, TYPE_B32, "ld.volatile.shared.b32", "[%s]", spare_word(e, shared, BAD_WORD_COUNT)));
}

// Every thread of the block is here, so the barrier is safe.
void emit_shared_states_entry(struct emitter *e, struct shared_states shared) {
    (void)fprintf(e->module_declarations, ".shared .align 16 .b8 %s[%u];\n", STATES,
                  own_bytes(shared.followed_bytes));
    const char *sizes[3];
    for (int i = 0; i < 3; i++) sizes[i] = emit_value(e, TYPE_B32, "mov.u32", "%%ntid.%c", "xyz"[i]);
    const char *thread = emit_thread_number(e);
    const char *threads = emit_value(e, TYPE_B32, "mul.lo.u32", "%s, %s", sizes[0],
                                     emit_value(e, TYPE_B32, "mul.lo.u32", "%s, %s", sizes[1], sizes[2]));
    const char *states = emit_value(e, TYPE_B32, "mov.u32", "%s", STATES);
    const char *again = new_label(e);
    const char *done = new_label(e);
    emit_label(e, again);
    emit(e, ".pragma \"nounroll\"");
    emit(e, "@%s bra %s",
         emit_value(e, TYPE_PRED, "setp.ge.u32", "%s, %u", thread,
                    shared.followed_bytes / BYTES_PER_STATE_BYTE / 4),
         done);
    emit(e, "st.shared.b32 [%s], %u", emit_value(e, TYPE_B32, "mad.lo.u32", "%s, 4, %s", thread, states),
         ALL_UNWRITTEN);
    emit(e, "add.u32 %s, %s, %s; bra %s", thread, thread, threads, again);
    emit_label(e, done);
    if (shared.is_counted) emit_first_count(e, shared);
    emit(e, "barrier.sync 0");
}

static uint32_t state_mask(const struct access *access) {
    return (1U << 2 * smaller((access->size + 3) / 4, MOST_STATES)) - 1;
}

// Where the states of an access lie.
struct place {
    const char *word, *shift;
    const char *applies; // A predicate: the access happens, in the part of shared memory that is followed.
};

static struct place emit_place(struct emitter *e, struct shared_states shared, const struct access *access) {
    const char *address = emit_address(e, access);
    const char *applies = emit_happens(e, access);
    if (access->space == SPACE_GENERIC) {
        applies = emit_both(e, applies, emit_value(e, TYPE_PRED, "isspacep.shared", "%s", address));
        address = emit_resized(e, emit_value(e, TYPE_B64, "cvta.to.shared.u64", "%s", address), 8, 4);
    }
    address = emit_value(e, TYPE_B32, "and.b32", "%s, %d", address, WINDOW_MASK);
    applies = emit_both(e, applies,
                        emit_value(e, TYPE_PRED, "setp.lt.u32", "%s, %u", address, shared.followed_bytes));
    const char *index =
        emit_value(e, TYPE_B32, "shr.u32", "%s, 6",
                   emit_value(e, TYPE_B32, "min.u32", "%s, %u", address, shared.followed_bytes));
    const char *word = emit_value(e, TYPE_B32, "mad.lo.u32", "%s, 4, %s", index,
                                  emit_value(e, TYPE_B32, "mov.u32", "%s", STATES));
    const char *shift =
        emit_value(e, TYPE_B32, "and.b32", "%s, 30", emit_value(e, TYPE_B32, "shr.u32", "%s, 1", address));
    return (struct place){word, shift, applies};
}

static const char *emit_states(struct emitter *e, struct place place) {
    const char *states = emit_value(e, TYPE_B32, "ld.volatile.shared.b32", "[%s]", place.word);
    states = emit_value(e, TYPE_B32, "shr.u32", "%s, %s", states, place.shift);
    return emit_value(e, TYPE_B32, "selp.b32", "%s, 0, %s", states, place.applies);
}

const char *emit_shared_read(struct emitter *e, struct shared_states shared, const struct access *access) {
    return emit_states(e, emit_place(e, shared, access));
}

const char *emit_shared_atomic(struct emitter *e, struct shared_states shared, const struct access *access) {
    struct place place = emit_place(e, shared, access);
    const char *states = emit_states(e, place);
    const char *bad =
        emit_value(e, TYPE_B32, "and.b32", "%s, %u", states, state_mask(access) & ALL_UNWRITTEN);
    const char *computed = emit_value(e, TYPE_B32, "shl.b32", "%s, %s",
                                      emit_value(e, TYPE_B32, "shr.u32", "%s, 1", bad), place.shift);
    emit(e, "@%s red.shared.or.b32 [%s], %s", emit_value(e, TYPE_PRED, "setp.ne.u32", "%s, 0", bad),
         place.word, computed);
    return states;
}

static const char *emit_bad_count(struct emitter *e, const char *states, const char *mask) {
    const char *bad = emit_value(e, TYPE_B32, "and.b32", "%s, %u", states, ALL_UNWRITTEN);
    return emit_value(e, TYPE_B32, "popc.b32", "%s", emit_value(e, TYPE_B32, "and.b32", "%s, %s", bad, mask));
}

void emit_shared_write(struct emitter *e, struct shared_states shared, const struct access *access,
                       const char *states) {
    struct place place = emit_place(e, shared, access);
    const char *mask = emit_value(e, TYPE_B32, "shl.b32", "%u, %s", state_mask(access), place.shift);
    const char *wanted = emit_value(e, TYPE_B32, "shl.b32", "%s, %s", states ? states : "0", place.shift);
    // Most stores change nothing, and an atomic on one word from a whole warp is slow. No other thread may be
    // writing these words, unless it is another part of one, and then both clear its bits.
    const char *held =
        emit_value(e, TYPE_B32, "and.b32", "%s, %s",
                   emit_value(e, TYPE_B32, "ld.volatile.shared.b32", "[%s]", place.word), mask);
    const char *done = new_label(e);
    emit(e, "@!%s bra %s",
         emit_value(e, TYPE_PRED, "setp.ne.and.u32", "%s, %s, %s", held, wanted, place.applies), done);
    held = emit_value(e, TYPE_B32, "atom.shared.and.b32", "[%s], %s", place.word,
                      emit_value(e, TYPE_B32, "not.b32", "%s", mask));
    if (shared.is_counted)
        emit(e, "red.shared.add.s32 [%s], %s", spare_word(e, shared, BAD_WORD_COUNT),
             emit_value(e, TYPE_B32, "sub.s32", "%s, %s", emit_bad_count(e, wanted, mask),
                        emit_bad_count(e, held, mask)));
    if (states) emit(e, "red.shared.or.b32 [%s], %s", place.word, wanted);
    emit_label(e, done);
}
