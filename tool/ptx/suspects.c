#include "tool/ptx/suspects.h"

#include "tool/ptx/alignment.h"
#include "tool/ptx/device/suspect.h"
#include "tool/ptx/footprints.h"
#include "tool/ptx/tracking.h"

#include <inttypes.h>

#define SUSPECTS "$cg_suspects" // struct suspect[SUSPECT_SLOTS], in local memory.
#define TAKEN "%cg_taken" // A bit for each slot that is in use, and above those a count of accesses left out.
#define GIVE_UP "$cg_give_up"

enum { MOST_LEFT_OUT = 1 << 16 };

static const char *sized(struct emitter *e, const char *opcode, unsigned width) {
    return FORMAT(e, "%s%u", opcode, width * 8);
}

// Arranged so that only one comparison depends on the offset.
const char *emit_is_outside(struct emitter *e, const char *offset, const char *length, const char *size,
                            unsigned width) {
    uint64_t known_length;
    uint64_t known_size;
    if (is_literal(length, &known_length) && is_literal(size, &known_size))
        return emit_value(e, TYPE_PRED, sized(e, "setp.ge.u", width), "%s, %" PRIu64, offset,
                          known_length > known_size ? 0 : known_size - known_length + 1);
    const char *last = emit_value(e, type_of_size(width), sized(e, "sub.s", width), "%s, %s", size, length);
    const char *is_too_long = emit_value(e, TYPE_PRED, sized(e, "setp.lt.u", width), "%s, %s", size, length);
    return emit_value(e, TYPE_PRED, sized(e, "setp.gt.or.u", width), "%s, %s, %s", offset, last, is_too_long);
}

const char *emit_is_misaligned(struct emitter *e, const char *low_bits, uint32_t alignment) {
    low_bits = emit_value(e, TYPE_B32, "and.b32", "%s, %u", low_bits, alignment - 1);
    return emit_value(e, TYPE_PRED, "setp.ne.u32", "%s, 0", low_bits);
}

const char *emit_low_bits(struct emitter *e, const struct access *access, const char *address) {
    const struct root *root = provenance_of_access(e->origins, access).root;
    if (is_always_aligned(e->alignments, access)) return NULL;
    if (root && !root->variable && !e->is_in_slow_version &&
        is_aligned_with_root(e->alignments, access->address, access->alignment))
        return emit_resized(e, ROOT_FIELD(e, root, value), 8, 4);
    return emit_resized(e, address, address_size(access), 4);
}

static uint32_t access_word(struct emitter *e, const struct access *access) {
    uint32_t word =
        site_for_access(e, access, "bounds") << ACCESS_SITE_SHIFT | (access->alignment & ACCESS_ALIGNMENT);
    if (provenance_of_access(e->origins, access).is_displaced) word |= ACCESS_DISPLACED;
    if (!access->size || access->size != access->alignment) word |= ACCESS_HAS_LENGTH;
    if (access->space == SPACE_SHARED) word |= ACCESS_SHARED;
    return access->space == SPACE_LOCAL ? word | ACCESS_LOCAL : word;
}

// A thread keeps the first suspect for each slot. `flags` is an operand that holds access_word(), with
// ACCESS_LEFT_OUT or without.
static void keep(struct emitter *e, const struct access_operands *operands, const char *is_bad,
                 const char *flags) {
    const struct access *access = &operands->access;
    const struct root *root = provenance_of_access(e->origins, access).root;
    uint32_t slot = e->suspect_count++ % SUSPECT_SLOTS;
    const char *is_first =
        emit_value(e, TYPE_PRED, "setp.eq.and.u32", "%s, 0, %s",
                   emit_value(e, TYPE_B32, "and.b32", "%s, %u", TAKEN, 1U << slot), is_bad);
    emit(e, "@%s or.b32 %s, %s, %u", is_first, TAKEN, TAKEN, 1U << slot);

#define STORE(type, field, format, ...)                                                                      \
    emit(e, "@%s st.local." type " [%s+%zu], " format, is_first, SUSPECTS,                                   \
         slot * sizeof(struct suspect) + offsetof(struct suspect, field), __VA_ARGS__)
    STORE("v2.b32", access, "{%s, %s}", flags, operands->bounds.origin);
    if (access_word(e, access) & ACCESS_HAS_LENGTH) STORE("b32", length, "%s", operands->length);
    if (is_window(access->space)) {
        STORE("v4.b32", window, "{%s, %s, %s, 0}", operands->address, operands->bounds.start,
              emit_resized(e, operands->bounds.size, 8, 4));
        return;
    }
    STORE("b64", address, "%s", operands->address);
    if (!root || !is_given(root))
        STORE("v2.b64", start, "{%s, %s}", operands->bounds.start, operands->bounds.size);
#undef STORE
}

// A predicate that is true if an access outside its bounds can be meant for no other block. NULL if it always
// is.
static const char *emit_is_sure(struct emitter *e, const struct access_operands *operands,
                                const char *offset) {
    struct provenance provenance = provenance_of_access(e->origins, &operands->access);
    const struct pointer_bounds *bounds = &operands->bounds;
    if (is_window(operands->access.space))
        return provenance.root ? NULL : emit_has_flag(e, bounds->origin, ORIGIN_SURE);
    if (provenance.root && provenance.root->variable && !provenance.is_displaced) return NULL;
    struct certainty certainty = emit_certainty(e, provenance.root, *bounds);
    const char *margin = emit_value(e, TYPE_B64, "selp.b64", "%d, 0, %s", CLEAR_BYTES, certainty.is_clear);
    const char *reach = emit_value(e, TYPE_B64, "mad.lo.s64", "%s, 2, %s", margin, bounds->size);
    const char *is_near = emit_value(e, TYPE_PRED, "setp.lt.u64", "%s, %s",
                                     emit_value(e, TYPE_B64, "add.s64", "%s, %s", offset, margin), reach);
    return provenance.is_displaced ? is_near : emit_either(e, is_near, certainty.is_sure);
}

// A predicate that is true if an access that failed its test should be left out. NULL if it always should.
static const char *emit_is_wrong(struct emitter *e, const struct access_operands *operands,
                                 const char *offset, const char *is_misaligned) {
    const char *is_wrong = emit_is_sure(e, operands, offset);
    bool is_wide = !is_window(operands->access.space);
    // A read that begins inside does no harm, and the program may need that part of it.
    if (is_wide && operands->access.action == SITE_READ)
        is_wrong = emit_both(
            e, is_wrong, emit_value(e, TYPE_PRED, "setp.ge.u64", "%s, %s", offset, operands->bounds.size));
    if (!is_wrong) return NULL;
    if (is_wide)
        is_wrong = emit_value(e, TYPE_PRED, "setp.lt.or.u64", "%s, %d, %s", operands->address,
                              NULL_PAGE_BYTES, is_wrong);
    return emit_either(e, is_misaligned, is_wrong);
}

// No thread leaves out enough accesses to set the top bit.
const char *emit_opaque(struct emitter *e, const char *value, unsigned size) {
    const char *zero = emit_resized(e, emit_value(e, TYPE_B32, "shr.u32", "%s, 31", TAKEN), 4, size);
    return emit_value(e, type_of_size(size), sized(e, "xor.b", size), "%s, %s", value, zero);
}

void emit_lasting_instruction(struct emitter *e) { emit(e, "min.u32 %s, %s, %d", TAKEN, TAKEN, INT32_MAX); }

const char *emit_exact_check(struct emitter *e, const struct access_operands *operands, bool may_leave_out) {
    const struct access *access = &operands->access;
    unsigned width = address_size(access);
    const char *offset = emit_value(e, type_of_size(width), sized(e, "sub.s", width), "%s, %s",
                                    operands->address, operands->bounds.start);
    const char *size = emit_resized(e, operands->bounds.size, 8, width);
    const char *length = emit_resized(e, operands->length, 4, width);
    const char *low_bits = emit_low_bits(e, access, operands->address);
    const char *is_misaligned = low_bits ? emit_is_misaligned(e, low_bits, access->alignment) : NULL;
    const char *is_bad = emit_either(e, is_misaligned, emit_is_outside(e, offset, length, size, width));
    if (has_footprint(e, access))
        emit_footprint(e, access, operands->bounds.origin, emit_resized(e, offset, width, 4),
                       operands->length, emit_both(e, operands->happens, emit_not(e, is_bad)));
    is_bad = emit_both(e, operands->happens, is_bad);

    // Sampled checks bring correct programs here, so for them a branch over the rest pays.
    const char *done = makes_sampled_checks(e) ? new_label(e) : NULL;
    const char *is_left_out = may_leave_out ? emit_value(e, TYPE_PRED, "mov.pred", "%s", is_bad) : NULL;
    if (done) emit(e, "@!%s bra %s", is_bad, done);
    uint32_t word = access_word(e, access);
    const char *is_wrong = may_leave_out ? emit_is_wrong(e, operands, offset, is_misaligned) : NULL;
    keep(e, operands, is_bad,
         is_wrong ? emit_value(e, TYPE_B32, "selp.b32", "%u, %u, %s", word | ACCESS_LEFT_OUT, word, is_wrong)
                  : FORMAT(e, "%u", may_leave_out ? word | ACCESS_LEFT_OUT : word));
    if (is_wrong) emit(e, "and.pred %s, %s, %s", is_left_out, is_bad, is_wrong);
    if (done) emit_label(e, done);
    return is_left_out;
}

const char *emit_has_left_out_enough(struct emitter *e) {
    return emit_value(e, TYPE_PRED, "setp.ge.u32", "%s, %u", TAKEN, MOST_LEFT_OUT << SUSPECT_SLOTS);
}

const char *emit_count_left_out(struct emitter *e, const char *is_left_out) {
    if (e->keeps_threads) is_left_out = emit_both(e, is_left_out, emit_not(e, emit_has_left_out_enough(e)));
    emit(e, "@%s add.u32 %s, %s, %u", is_left_out, TAKEN, TAKEN, 1U << SUSPECT_SLOTS);
    return is_left_out;
}

static const char *giving_up_label(const struct emitter *e) {
    return e->is_light ? GIVE_UP LIGHT_SUFFIX : GIVE_UP;
}

void emit_giving_up(struct emitter *e, const char *condition) {
    emit(e, "@%s bra %s", condition, giving_up_label(e));
}

static void call_judge(struct emitter *e, const char *condition) {
    CALL(e, condition, "cudaguard_judge", emit_value(e, TYPE_B64, "mov.u64", "%s", SUSPECTS), TAKEN);
}

void emit_suspects_entry(struct emitter *e) {
    if (!e->is_light)
        emit(e, ".local .align 16 .b8 %s[%zu]; .reg .b32 %s", SUSPECTS,
             SUSPECT_SLOTS * sizeof(struct suspect), TAKEN);
    emit(e, "mov.b32 %s, 0", TAKEN);
    FILE *hot = emit_to(e, e->cold);
    emit_label(e, giving_up_label(e));
    // The light version brings a new value, or ptxas would spill its register along with the full one's.
    if (e->is_light)
        emit(e, "mov.b32 %s, %s; bra %s", TAKEN, emit_opaque(e, TAKEN, 4), GIVE_UP);
    else if (e->function == e->kernel->functions[0])
        (void)fprintf(e->out, "{%.*s}\n",
                      SLICE(module_find(e->runtime, slice_of("cudaguard_judge_and_end"), 0)->body));
    else
        call_judge(e, NULL);
    emit(e, "exit");
    emit_to(e, hot);
}

void emit_judgement(struct emitter *e) {
    call_judge(e, emit_value(e, TYPE_PRED, "setp.ne.u32", "%s, 0", TAKEN));
    emit(e, "mov.b32 %s, 0", TAKEN);
}

void emit_judgement_on_leaving(struct emitter *e) {
    if (e->function == e->kernel->functions[0])
        emit_giving_up(e, emit_value(e, TYPE_PRED, "setp.ne.u32", "%s, 0", TAKEN));
    else
        emit_judgement(e);
}
