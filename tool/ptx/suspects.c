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
#define SURE_BYTES ((uint64_t)1 << 61)

static const char *sized(struct emitter *e, const char *opcode, unsigned width) {
    return FORMAT(e, "%s%u", opcode, width * 8);
}

// Arranged so that only the comparison depends on the offset.
const char *emit_is_outside(struct emitter *e, const char *offset, const char *length, const char *size,
                            unsigned width) {
    enum value_type type = type_of_size(width);
    const char *slack = emit_value(e, type, sized(e, "sub.s", width), "%s, 1", length);
    const char *limit = emit_value(e, type, sized(e, "max.u", width), "%s, %s", size, slack);
    limit = emit_value(e, type, sized(e, "sub.s", width), "%s, %s", limit, slack);
    return emit_value(e, TYPE_PRED, sized(e, "setp.ge.u", width), "%s, %s", offset, limit);
}

const char *emit_is_misaligned(struct emitter *e, const char *low_bits, uint32_t alignment) {
    low_bits = emit_value(e, TYPE_B32, "and.b32", "%s, %u", low_bits, alignment - 1);
    return emit_value(e, TYPE_PRED, "setp.ne.u32", "%s, 0", low_bits);
}

const char *emit_low_bits(struct emitter *e, const struct access *access, const char *address) {
    const struct root *root = provenance_of_access(e->origins, access).root;
    if (access->alignment <= 1) return NULL;
    if (root && is_aligned_with_root(e->alignments, access->address, access->alignment)) {
        if (root->variable && root->variable->declared.alignment >= access->alignment) return NULL;
        if (!root->variable && !e->is_in_slow_version)
            return emit_resized(e, ROOT_FIELD(e, root, value), 8, 4);
    }
    return emit_resized(e, address, address_size(access), 4);
}

static uint32_t access_word(struct emitter *e, const struct access *access) {
    uint32_t word =
        site_for_access(e, access, "bounds") << ACCESS_SITE_SHIFT | (access->alignment & ACCESS_ALIGNMENT);
    if (provenance_of_access(e->origins, access).is_displaced) word |= ACCESS_DISPLACED;

    if (access->space == SPACE_SHARED) word |= ACCESS_SHARED;
    return access->space == SPACE_LOCAL ? word | ACCESS_LOCAL : word;
}

// A thread keeps the first suspect for each slot. Later ones go to a spare slot, as a branch would cost ptxas
// more.
static void keep(struct emitter *e, const struct access_operands *operands, const char *is_left_out) {
    const struct access *access = &operands->access;
    const struct root *root = provenance_of_access(e->origins, access).root;
    unsigned bits = 8 * address_size(access);
    uint32_t word = access_word(e, access);
    uint32_t slot = e->suspect_count++ % SUSPECT_SLOTS;
    const char *is_taken = emit_has_flag(e, TAKEN, 1U << slot);
    const char *place =
        emit_value(e, TYPE_B32, "selp.b32", "%zu, %zu, %s", SUSPECT_SLOTS * sizeof(struct suspect),
                   slot * sizeof(struct suspect), is_taken);
    place = emit_value(e, TYPE_B32, "add.s32", "%s, %s", place,
                       emit_value(e, TYPE_B32, "mov.u32", "%s", SUSPECTS));
    emit(e, "or.b32 %s, %s, %u", TAKEN, TAKEN, 1U << slot);

#define STORE(bits, field, value)                                                                            \
    emit(e, "st.local.b%u [%s+%zu], %s", bits, place, offsetof(struct suspect, field), value)
    STORE(bits, address, operands->address);
    STORE(32, access,
          is_left_out
              ? emit_value(e, TYPE_B32, "selp.b32", "%u, %u, %s", word | ACCESS_LEFT_OUT, word, is_left_out)
              : FORMAT(e, "%u", word));
    STORE(32, origin, operands->bounds.origin);
    STORE(32, length, operands->length);
    if (root && is_given(root)) return;
    STORE(bits, start, operands->bounds.start);
    STORE(bits, size, emit_resized(e, operands->bounds.size, 8, bits / 8));
#undef STORE
}

// A predicate that is true if an access outside its bounds can be meant for no other block.
static const char *emit_is_sure(struct emitter *e, const struct access_operands *operands,
                                const char *offset) {
    const struct root *root = provenance_of_access(e->origins, &operands->access).root;
    const char *origin = root ? emit_root_origin(e, root, operands->bounds.start) : operands->bounds.origin;
    if (address_size(&operands->access) == 4) return emit_has_flag(e, origin, ORIGIN_SURE);
    const char *margin =
        emit_value(e, TYPE_B64, "selp.b64", "%d, 0, %s", CLEAR_BYTES, emit_has_flag(e, origin, ORIGIN_CLEAR));
    if (!provenance_of_access(e->origins, &operands->access).is_displaced)
        margin = emit_value(e, TYPE_B64, "selp.b64", "%" PRIu64 ", %s, %s", SURE_BYTES, margin,
                            emit_has_flag(e, origin, ORIGIN_SURE));
    const char *reach = emit_value(e, TYPE_B64, "mad.lo.s64", "%s, 2, %s", margin, operands->bounds.size);
    return emit_value(e, TYPE_PRED, "setp.lt.u64", "%s, %s",
                      emit_value(e, TYPE_B64, "add.s64", "%s, %s", offset, margin), reach);
}

void emit_exact_check(struct emitter *e, const struct access_operands *operands, const char *left_out) {
    const struct access *access = &operands->access;
    unsigned width = address_size(access);
    const char *offset = emit_value(e, type_of_size(width), sized(e, "sub.s", width), "%s, %s",
                                    operands->address, operands->bounds.start);
    const char *size = emit_resized(e, operands->bounds.size, 8, width);
    const char *length =
        access->size_operand ? emit_resized(e, operands->length, 4, width) : operands->length;
    const char *low_bits = emit_low_bits(e, access, operands->address);
    const char *is_misaligned = low_bits ? emit_is_misaligned(e, low_bits, access->alignment) : NULL;
    const char *is_bad = emit_either(e, is_misaligned, emit_is_outside(e, offset, length, size, width));
    const char *is_good = emit_both(e, operands->happens, emit_value(e, TYPE_PRED, "not.pred", "%s", is_bad));
    emit_footprint(e, access, operands->bounds.origin, emit_resized(e, offset, width, 4), operands->length,
                   is_good);
    const char *made = new_label(e);
    emit(e, "@!%s bra %s", emit_both(e, operands->happens, is_bad), made);

    const char *is_wrong = NULL;
    if (left_out) {
        is_wrong = emit_is_sure(e, operands, offset);
        // A read that begins inside does no harm, and the program may need that part of it.
        if (access->action == SITE_READ && width == 8)
            is_wrong = emit_value(e, TYPE_PRED, "setp.ge.and.u64", "%s, %s, %s", offset, size, is_wrong);
        if (width == 8)
            is_wrong = emit_value(e, TYPE_PRED, "setp.lt.or.u64", "%s, %d, %s", operands->address,
                                  NULL_PAGE_BYTES, is_wrong);
        is_wrong = emit_either(e, is_misaligned, is_wrong);
    }
    keep(e, operands, is_wrong);
    if (left_out) emit(e, "@%s bra %s", is_wrong, left_out);
    emit_label(e, made);
}

void emit_count_left_out(struct emitter *e) {
    emit(e, "add.u32 %s, %s, %u", TAKEN, TAKEN, 1U << SUSPECT_SLOTS);
}

void emit_limit_on_left_out(struct emitter *e) {
    emit(e, "@%s bra %s",
         emit_value(e, TYPE_PRED, "setp.ge.u32", "%s, %u", TAKEN, MOST_LEFT_OUT << SUSPECT_SLOTS), GIVE_UP);
}

static void call_judge(struct emitter *e, const char *condition) {
    CALL(e, condition, "cudaguard_judge", emit_value(e, TYPE_B64, "mov.u64", "%s", SUSPECTS), TAKEN);
}

void emit_suspects_entry(struct emitter *e) {
    emit(e, ".local .align 16 .b8 %s[%zu]", SUSPECTS, (SUSPECT_SLOTS + 1) * sizeof(struct suspect));
    emit(e, ".reg .b32 %s; mov.b32 %s, 0", TAKEN, TAKEN);
    FILE *hot = emit_to(e, e->cold);
    emit_label(e, GIVE_UP);
    call_judge(e, NULL);
    emit(e, "exit");
    emit_to(e, hot);
}

void emit_judgement(struct emitter *e) {
    call_judge(e, emit_value(e, TYPE_PRED, "setp.ne.u32", "%s, 0", TAKEN));
    emit(e, "mov.b32 %s, 0", TAKEN);
}
