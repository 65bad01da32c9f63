#include "tool/ptx/range_test.h"

#include "tool/ptx/device/suspect.h"
#include "tool/ptx/footprints.h"
#include "tool/ptx/region.h"
#include "tool/ptx/suspects.h"
#include "tool/ptx/tracking.h"

#include <inttypes.h>

enum { WIDEST_GROUP = 1 << 24, FEWEST_READS_OF_TABLE = 3 };

static bool happen_together(const struct group *first, const struct group *second) {
    const struct access *a = &first->access;
    const struct access *b = &second->access;
    return first->path == second->path && first->guard_name == second->guard_name &&
           a->statement->guard_is_negated == b->statement->guard_is_negated && !a->skipped_if &&
           !b->skipped_if && a->lane_count == b->lane_count;
}

static bool can_be_one_range(const struct group *first, const struct group *second) {
    const struct access *a = &first->access;
    const struct access *b = &second->access;
    int64_t distance = (int64_t)((uint64_t)second->aligned_offset - (uint64_t)first->aligned_offset);
    return first->base_name == second->base_name && a->space == b->space && fixed_length(a) &&
           fixed_length(b) && distance > -WIDEST_GROUP && distance < WIDEST_GROUP &&
           distance % (int64_t)smaller(first->alignment, second->alignment) == 0;
}

static void widen(struct group *group, const struct group *other) {
    if (other->address.value < group->address.value) group->address.value = other->address.value;
    if (other->end > group->end) group->end = other->end;
    group->is_inside &= other->is_inside;
    if (other->alignment <= group->alignment) return;
    group->alignment = other->alignment;
    group->aligned_offset = other->aligned_offset;
}

static bool can_join(const struct group *group, const struct group *single) {
    const struct access *a = &group->access;
    const struct access *b = &single->access;
    if (!can_be_one_range(group, single)) return false;
    // Global accesses of each kind have a footprint of their own.
    if (!is_window(a->space))
        return a->action == b->action && a->is_strong == b->is_strong && happen_together(group, single);
    bool is_covered = !group->happens && single->address.value >= group->address.value &&
                      single->end <= group->end && single->alignment <= group->alignment;
    return is_covered || happen_together(group, single);
}

struct group *add_to_groups(struct emitter *e, struct groups *groups, const struct access *access,
                            const struct operand *address, const struct path *path) {
    const struct reg *guard = access->statement->guard;
    struct group single = {*access,
                           *address,
                           (int64_t)((uint64_t)address->value + fixed_length(access) + access->largest_size),
                           (uint32_t)larger(access->alignment, 1),
                           address->value,
                           address->reg ? register_name(e, address->reg) : address->variable->name,
                           guard ? register_name(e, guard) : NULL,
                           path,
                           is_surely_inside(e, access) && provenance_of(e->origins, address).has_offset};
    for (size_t i = 0; i < groups->count; i++) {
        if (!can_join(&groups->items[i], &single)) continue;
        widen(&groups->items[i], &single);
        return NULL;
    }
    struct operand base = *address;
    struct access at_base = *access;
    base.value = 0;
    at_base.address = &base;
    single.base = emit_address(e, &at_base);
    single.length = fixed_length(access) ? NULL : emit_length(e, access);
    single.happens = emit_happens(e, access);
    single.bounds = emit_access_bounds(e, &at_base);
    struct group *added = POOL_APPEND(e->pool, groups->items, groups->count);
    *added = single;
    return added;
}

// How far the group's base, plus `step`, lies from the start of its bounds.
static const char *emit_offset(struct emitter *e, const struct group *group, int64_t step) {
    unsigned width = address_size(&group->access);
    // The constant goes to the start, which seldom changes in a loop.
    const char *start = emit_sum(e, group->bounds.start, width, (int64_t)(0 - (uint64_t)step));
    return emit_value(e, type_of_size(width), width == 8 ? "sub.s64" : "sub.s32", "%s, %s", group->base,
                      start);
}

// One aligned access cannot lie across an aligned start.
static bool rests_on_aligned_start(const struct group *group) {
    return !is_window(group->access.space) &&
           (uint64_t)group->end - (uint64_t)group->address.value == group->alignment &&
           group->access.size + group->access.largest_size == group->alignment;
}

// This compares with the size as it stands in the parameters, so that no limit has to be worked out and kept.
// The test for a range that lies across the start also fails at each multiple of 4 GiB, which only costs
// time.
static const char *emit_last_byte_test(struct emitter *e, const struct group *group) {
    int64_t reach = (int64_t)((uint64_t)group->end - (uint64_t)group->address.value - 1);
    const char *last = emit_offset(e, group, (int64_t)((uint64_t)group->end - 1));

    const char *is_past = emit_value(e, TYPE_PRED, "setp.ge.u64", "%s, %s", last, group->bounds.size);
    if (rests_on_aligned_start(group)) return is_past;
    return emit_value(e, TYPE_PRED, "setp.lt.or.u32", "%s, %" PRId64 ", %s", emit_resized(e, last, 8, 4),
                      reach, is_past);
}

static const char *length_of(struct emitter *e, const struct group *group) {
    return group->length ? group->length
                         : FORMAT(e, "%" PRIu64, (uint64_t)group->end - (uint64_t)group->address.value);
}

// Returns a predicate that is true if some of the group lies outside its bounds.
static const char *emit_range_test(struct emitter *e, const struct group *group) {
    unsigned width = address_size(&group->access);
    if (width == 8 && group->end != group->address.value) return emit_last_byte_test(e, group);
    const char *offset = emit_offset(e, group, group->address.value);
    return emit_is_outside(e, offset, emit_resized(e, length_of(e, group), 4, width),
                           emit_resized(e, group->bounds.size, 8, width), width);
}

static const char *emit_group_low_bits(struct emitter *e, const struct group *group) {
    struct operand address = group->address;
    struct access access = group->access;
    address.value = group->aligned_offset;
    access.address = &address;
    access.alignment = group->alignment;
    const char *bits = emit_low_bits(
        e, &access, emit_sum(e, group->base, address_size(&access), address.value % group->alignment));
    if (!bits || !rests_on_aligned_start(group)) return bits;
    return emit_value(e, TYPE_B32, "or.b32", "%s, %s", bits, emit_resized(e, group->bounds.start, 8, 4));
}

// Global accesses from one base share a test whatever their conditions. It fails for nothing only at the ends
// of a block, which few threads reach. In a shared array, some thread of every block would.
static struct group *merge_groups(struct emitter *e, struct groups groups, size_t *count) {
    struct group *merged = POOL_NEW(e->pool, struct group, groups.count);
    for (const struct group *group = groups.items; group != groups.items + groups.count; group++) {
        if (group->is_inside) continue;
        struct group *other = is_window(group->access.space) ? merged + *count : merged;
        while (other != merged + *count && !can_be_one_range(other, group)) other++;
        if (other == merged + *count) {
            merged[(*count)++] = *group;
            continue;
        }
        widen(other, group);
        // A pointer may be NULL where it is not used, but a table is always there.
        const struct root *root = provenance_of_access(e->origins, &group->access).root;
        bool is_table = root && root->variable && ++other->merged_count >= FEWEST_READS_OF_TABLE;
        other->happens = other->happens && group->happens && !is_table
                             ? emit_either(e, other->happens, group->happens)
                             : NULL;
    }
    return merged;
}

const char *emit_range_tests(struct emitter *e, struct groups groups, const char *fails) {
    const char *low_bits[ACCESS_ALIGNMENT + 1] = {0}; // Of all addresses with each alignment.
    size_t count = 0;
    const struct group *merged = merge_groups(e, groups, &count);
    for (const struct group *group = merged; group != merged + count; group++) {
        const char *is_bad = emit_range_test(e, group);
        const char *bits = emit_group_low_bits(e, group);
        const char **all_bits = &low_bits[group->alignment & ACCESS_ALIGNMENT];
        if (bits && group->happens)
            is_bad = emit_either(e, is_bad, emit_is_misaligned(e, bits, group->alignment));
        else if (bits)
            *all_bits = *all_bits ? emit_value(e, TYPE_B32, "or.b32", "%s, %s", *all_bits, bits) : bits;
        fails = emit_either(e, fails, emit_both(e, group->happens, is_bad));
    }
    for (uint32_t alignment = 2; alignment < COUNT_OF(low_bits); alignment *= 2)
        if (low_bits[alignment])
            fails = emit_either(e, fails, emit_is_misaligned(e, low_bits[alignment], alignment));
    return fails;
}

void emit_group_footprints(struct emitter *e, struct groups groups) {
    for (const struct group *group = groups.items; group != groups.items + groups.count; group++) {
        if (!has_footprint(e, &group->access)) continue;
        const char *offset = emit_resized(e, emit_offset(e, group, group->address.value), 8, 4);
        emit_footprint(e, &group->access, group->bounds.origin, offset, length_of(e, group), group->happens);
    }
}
