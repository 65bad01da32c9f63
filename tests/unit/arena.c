#include "base/arena.h"

#include "unit.h"

TEST(records_of_any_size_are_zeroed_aligned_and_apart) {
    unsigned seed = 1;
    for (int i = 0; i < 2000; i++) {
        size_t bytes = 1 + (size_t)rand_r(&seed) % (i % 500 == 499 ? 8 * MIB : 4 * KIB);
        char *record = arena_take(bytes);
        REQUIRE(record && (uintptr_t)record % 16 == 0 && !memchr(record, 1, bytes));
        memset(record, 1, bytes);
        struct range chunk = arena_lowest_within((struct range){(uintptr_t)record, bytes});
        REQUIRE(range_holds(chunk, (uintptr_t)record) && range_holds(chunk, (uintptr_t)record + bytes - 1));
    }
    ck_assert(!own_memory_ran_out());
    ck_assert_uint_eq(arena_lowest_within(range_at((uintptr_t)&seed)).size, 0);
}

TEST(too_large_a_record_is_refused_and_spends_nothing) {
    ck_assert_ptr_null(arena_take(SIZE_MAX));
    ck_assert(own_memory_ran_out());
    ck_assert_ptr_nonnull(arena_take(1));
}
