#include "common/range_map.h"

#include "inputs.h"
#include "unit.h"

static void clear(struct range_map *map) {
    for (const void *record; (record = range_map_find(map, (struct range){0, SIZE_MAX}));)
        range_map_remove(map, record);
    REQUIRE(range_map_is_empty(map));
}

TEST(ranges_that_touch_do_not_overlap) {
    struct range_map map = {0};
    struct range records[] = {{10, 10}, {20, 10}};
    ck_assert(range_map_insert(&map, &records[0]) && range_map_insert(&map, &records[1]));
    ck_assert_ptr_null(range_map_find(&map, range_at(9)));
    ck_assert_ptr_eq(range_map_find(&map, range_at(19)), &records[0]);
    ck_assert_ptr_eq(range_map_find(&map, range_at(20)), &records[1]);
    ck_assert_ptr_null(range_map_find(&map, range_at(30)));
    ck_assert_ptr_eq(range_map_first_from(&map, 0), &records[0]);
    ck_assert_ptr_eq(range_map_first_from(&map, 20), &records[1]);
    ck_assert_ptr_null(range_map_first_from(&map, 21));
    clear(&map);
}

TEST(a_range_does_not_wrap_round_the_address_space) {
    struct range_map map = {0};
    struct range top = {UINTPTR_MAX - 4, 100};
    ck_assert(range_map_insert(&map, &top));
    ck_assert_ptr_eq(range_map_find(&map, range_at(UINTPTR_MAX)), &top);
    ck_assert_ptr_eq(range_map_find(&map, (struct range){2, SIZE_MAX}), &top);
    ck_assert_ptr_null(range_map_find(&map, range_at(2)));
    ck_assert_uint_eq(range_end(top), UINTPTR_MAX);
    clear(&map);
}

// The model: a record is in the map if it has a size.
static struct range records[32];

static bool model_overlaps(struct range range) {
    for (uintptr_t address = range.start; address < range_end(range); address++) {
        FOR_EACH_ITEM (record, records) {
            if (range_holds(*record, address)) return true;
        }
    }
    return false;
}

struct walk {
    uintptr_t reached;
    size_t count;
};

static void require_order(void *record, void *state) {
    const struct range *range = record;
    struct walk *walk = state;
    REQUIRE(range->size && range->start >= walk->reached);
    *walk = (struct walk){range_end(*range), walk->count + 1};
}

TEST(agrees_with_a_list) {
    struct range_map map = {0};
    size_t count = 0;
    for (int round = 0; round < 5 * ROUNDS; round++) {
        struct range range = {random_below(300), random_below(20)};
        const struct range *found = range_map_find(&map, range);
        REQUIRE(found ? ranges_overlap(*found, range) : !model_overlaps(range));

        struct range *record = &RANDOM_ITEM(records);
        bool fits = range.size && !model_overlaps(range);
        if (record->size) {
            range_map_remove(&map, record);
            record->size = 0;
            count--;
        } else {
            *record = range;
            REQUIRE(range_map_insert(&map, record) == fits);
            if (!fits) record->size = 0;
            count += fits;
        }
        struct walk walk = {0};
        range_map_visit(&map, require_order, &walk);
        REQUIRE(walk.count == count);
    }
    clear(&map);
}

// Enough records to split leaves and to empty them again, in any order.
TEST(finds_each_of_many) {
    enum { SLOT = 16 };
    static struct range slots[2000];
    struct range_map map = {0};
    for (int round = 0; round < 40 * (int)COUNT_OF(slots); round++) {
        size_t index = random_below(COUNT_OF(slots));
        bool filling = round / 10000 % 2 == 0;
        if (filling && !slots[index].size) {
            slots[index] = (struct range){index * SLOT, 1 + random_below(SLOT)};
            REQUIRE(range_map_insert(&map, &slots[index]));
        } else if (!filling && slots[index].size) {
            range_map_remove(&map, &slots[index]);
            slots[index].size = 0;
        }
        uintptr_t address = random_below(COUNT_OF(slots) * SLOT);
        struct range *slot = &slots[address / SLOT];
        REQUIRE(range_map_find(&map, range_at(address)) == (range_holds(*slot, address) ? slot : NULL));
        while (slot < slots + COUNT_OF(slots) && (!slot->size || slot->start < address)) slot++;
        REQUIRE(range_map_first_from(&map, address) == (slot < slots + COUNT_OF(slots) ? slot : NULL));
    }
    range_map_visit(&map, require_order, &(struct walk){0});
    clear(&map);
}
