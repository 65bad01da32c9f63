#include "base/heap.h"

#include "unit.h"

// Under ASan, malloc() is not glibc's.
void *glibc_malloc(size_t size) __asm__("__libc_malloc");

static const struct {
    size_t asked, usable;
} sizes[] = {{1, 24}, {24, 24}, {25, 40}, {4000, 4008}, {64 * MIB, 64 * MIB + HOST_PAGE - 16}};

TEST_EACH(a_block_is_measured_and_confirmed, sizes) {
    uintptr_t block = (uintptr_t)glibc_malloc(sizes[run].asked);
    ck_assert_uint_eq(heap_apparent_size(block), sizes[run].usable);
    ck_assert(heap_confirm_block(block));
}

TEST(the_inside_of_a_block_has_no_size) {
    uintptr_t block = (uintptr_t)memset(glibc_malloc(256), 0, 256);
    ck_assert_uint_eq(heap_apparent_size(block + 4), 0);
    ck_assert_uint_eq(heap_apparent_size(block + 32), 0);
    ck_assert(!heap_confirm_block(block + 32));
}

TEST(data_that_looks_like_a_header_is_not_confirmed) {
    static _Alignas(16) size_t global[8];
    size_t *places[] = {glibc_malloc(sizeof global), global};
    FOR_EACH_ITEM (place, places) {
        (*place)[3] = 48 | 1;
        ck_assert_uint_eq(heap_apparent_size((uintptr_t)(*place + 4)), 40);
        ck_assert(!heap_confirm_block((uintptr_t)(*place + 4)));
    }
}

TEST(unreadable_memory_has_no_size) {
    ck_assert_uint_eq(heap_apparent_size(0), 0);
    ck_assert_uint_eq(heap_apparent_size(HOST_PAGE), 0);
    ck_assert(!heap_confirm_block(HOST_PAGE));
}
