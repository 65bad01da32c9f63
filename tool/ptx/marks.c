#include "tool/ptx/marks.h"

#include "tool/ptx/device/suspect.h"
#include "tool/ptx/device/taint.h"
#include "tool/ptx/pass.h"
#include "tool/ptx/suspects.h"
#include "tool/ptx/tracking.h"

static const struct root *root_of(const struct emitter *e, const struct access *access) {
    return provenance_of_access(e->origins, access).root;
}

bool may_have_marks(const struct emitter *e, const struct access *access) {
    const struct root *root = root_of(e, access);
    if (!(e->checks & CHECK_UNWRITTEN)) return false;
    if (root) return root->described.kind == ROOT_PARAMETER;
    return access->space == SPACE_GLOBAL || access->space == SPACE_GENERIC;
}

const char *emit_root_has_marks(struct emitter *e, const struct root *root) {
    return emit_value(e, TYPE_PRED, "setp.ne.u64", "%s, 0", ROOT_FIELD(e, root, shadow));
}

static const char *emit_has_marks(struct emitter *e, const struct access *access) {
    const struct root *root = root_of(e, access);
    if (root) return emit_root_has_marks(e, root);
    return emit_has_flag(e, emit_access_bounds(e, access).origin, ORIGIN_SHADOWED);
}

// A small access from a parameter needs no call, which would cost registers even where there are no marks.
static bool is_plain(const struct emitter *e, const struct access *access) {
    return root_of(e, access) && access->size > 0 && access->size <= 4 * MOST_STATES;
}

// Where the marks of a plain access lie, and a predicate that says if it has any.
struct marks {
    const char *address, *applies;
};

// Arranged so that accesses at fixed distances from one base share all but the last addition.
static const char *emit_mark_address(struct emitter *e, const struct access *access,
                                     const struct root *root) {
    int64_t whole_words = access->address->value / 4;
    struct operand base = *access->address;
    struct access at_base = *access;
    base.value %= 4;
    at_base.address = &base;
    const char *origin = emit_value(e, TYPE_B64, "sub.s64", "%s, %s", ROOT_FIELD(e, root, shadow),
                                    emit_value(e, TYPE_B64, "shr.s64", "%s, 2", ROOT_FIELD(e, root, start)));
    const char *word = emit_value(e, TYPE_B64, "shr.s64", "%s, 2", emit_address(e, &at_base));
    return emit_sum(e, emit_value(e, TYPE_B64, "add.s64", "%s, %s", origin, word), 8, whole_words);
}

static struct marks emit_marks(struct emitter *e, const struct access *access) {
    const struct root *root = root_of(e, access);
    const char *applies = emit_both(e, emit_happens(e, access), emit_root_has_marks(e, root));
    if (e->is_in_slow_version) {
        const char *offset =
            emit_value(e, TYPE_B64, "sub.s64", "%s, %s", emit_address(e, access), ROOT_FIELD(e, root, start));
        const char *is_outside =
            emit_is_outside(e, offset, emit_length(e, access), ROOT_FIELD(e, root, size), 8);
        applies = emit_both(e, applies, emit_not(e, is_outside));
    }
    return (struct marks){emit_mark_address(e, access, root), applies};
}

static uint32_t word_count(const struct access *access) { return (access->size + 3) / 4; }

static const char *call_for_marks(struct emitter *e, const struct access *access, const char *slot) {
    const char *states = emit_value(e, TYPE_B32, "mov.b32", "0");
    const char *done = new_label(e);
    emit(e, "@!%s bra %s", emit_both(e, emit_happens(e, access), emit_has_marks(e, access)), done);
    emit(e, "mov.b32 %s, %s", states,
         CALL(e, NULL, "cudaguard_read_marks", emit_address(e, access), emit_length(e, access),
              emit_access_bounds(e, access).origin, emit_value(e, TYPE_B64, "mov.u64", "%s", slot)));
    emit_label(e, done);
    return states;
}

// It has no branch, so that ptxas can still group the loads around it. A mark is never cleared, so only a
// zero from the first cache can be out of date.
const char *emit_read_marks(struct emitter *e, const struct access *access, const char *slot) {
    if (!is_plain(e, access)) return call_for_marks(e, access, slot);
    struct marks marks = emit_marks(e, access);
    const char *address = emit_address(e, access);
    const char *states = NULL;
    for (uint32_t word = word_count(access); word-- > 0;) {
        const char *mark = emit_value(e, TYPE_B32, "mov.b32", "1");
        emit(e, "@%s ld.global.u8 %s, [%s+%u]", marks.applies, mark, marks.address, word);
        emit(e, "@%s ld.global.cg.u8 %s, [%s+%u]", emit_value(e, TYPE_PRED, "setp.eq.u32", "%s, 0", mark),
             mark, marks.address, word);
        const char *is_unwritten = emit_value(e, TYPE_PRED, "setp.eq.u32", "%s, 0", mark);
        const char *state =
            emit_value(e, TYPE_B32, "selp.b32", "%u, 0, %s", TAINT_PRESENT << 2 * word, is_unwritten);
        states = states ? emit_value(e, TYPE_B32, "or.b32", "%s, %s", states, state) : state;
        emit(e, "@%s st.local.b64 [%s], %s", is_unwritten, slot, emit_sum(e, address, 8, 4 * (int64_t)word));
    }
    return states;
}

static void mark(struct emitter *e, const struct access *access) {
    if (is_plain(e, access)) {
        struct marks marks = emit_marks(e, access);
        for (uint32_t word = 0; word < word_count(access); word++)
            emit(e, "@%s st.global.u8 [%s+%u], 1", marks.applies, marks.address, word);
        return;
    }
    // A pointer that lies in no block may still lead to one.
    const char *origin = emit_access_bounds(e, access).origin;
    const char *applies = emit_either(e, emit_has_marks(e, access), emit_has_flag(e, origin, ORIGIN_NONE));
    e->looks_up_blocks |= !root_of(e, access);
    CALL(e, emit_both(e, emit_happens(e, access), applies), "cudaguard_mark", emit_address(e, access),
         emit_length(e, access), origin);
}

static void before(struct emitter *e, void *state, const struct statement *statement) {
    (void)state;
    struct access accesses[MAX_ACCESSES];
    if (statement_accesses(statement, accesses) > 0 && accesses->action != SITE_READ &&
        has_known_extent(accesses) && may_have_marks(e, accesses))
        mark(e, accesses);
}

const struct pass marks_pass = {CHECK_UNWRITTEN, .before = before};
