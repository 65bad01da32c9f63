#include "base/host_memory.h"

#include "unit.h"

#include <errno.h>
#include <sys/mman.h>

// Three adjoining pages.
struct pages {
    uintptr_t writable, read_only, forbidden;
};

static struct pages map_pages(void) {
    char *start = mmap(NULL, 3 * HOST_PAGE, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    REQUIRE(start != MAP_FAILED);
    memset(start, 'w', HOST_PAGE);
    memset(start + HOST_PAGE, 'r', HOST_PAGE);
    REQUIRE(mprotect(start + HOST_PAGE, HOST_PAGE, PROT_READ) == 0);
    REQUIRE(mprotect(start + 2 * HOST_PAGE, HOST_PAGE, PROT_NONE) == 0);
    return (struct pages){(uintptr_t)start, (uintptr_t)start + HOST_PAGE, (uintptr_t)start + 2 * HOST_PAGE};
}

TEST(protections_are_told_apart_to_the_byte) {
    struct pages pages = map_pages();
    ck_assert(host_readable(pages.read_only - 1) && host_writable(pages.read_only - 1));
    ck_assert(host_readable(pages.read_only) && !host_writable(pages.read_only));
    ck_assert(host_readable(pages.forbidden - 1));
    ck_assert(!host_readable(pages.forbidden) && !host_writable(pages.forbidden));
}

static const uintptr_t wild[] = {0, 1, (uintptr_t)1 << 63, UINTPTR_MAX};

TEST_EACH(a_wild_address_is_refused_and_errno_is_kept, wild) {
    char into[8];
    errno = EDOM;
    bool reached = host_readable(wild[run]) || host_writable(wild[run]) || host_on_stack(wild[run]) ||
                   host_read(into, wild[run], sizeof into);
    int after = errno;
    ck_assert(!reached);
    ck_assert_int_eq(after, EDOM);
}

TEST(probing_for_writes_changes_nothing) {
    struct pages pages = map_pages();
    ck_assert(host_writable(pages.writable + 1));
    ck_assert_mem_eq((void *)pages.writable, "wwwwwwww", 8);
}

TEST(a_read_needs_all_of_its_pages) {
    struct pages pages = map_pages();
    char into[4];
    ck_assert(host_read(into, pages.read_only - 2, sizeof into));
    ck_assert_mem_eq(into, "wwrr", sizeof into);
    ck_assert(host_read(into, pages.forbidden - 4, sizeof into));
    ck_assert(!host_read(into, pages.forbidden - 3, sizeof into));
}

TEST(only_live_frames_are_on_the_stack) {
    uintptr_t frame = (uintptr_t)__builtin_frame_address(0);
    uintptr_t dead = frame - 64 * KIB;
    ck_assert(host_on_stack(frame) && !host_on_stack(dead) && !host_on_stack((uintptr_t)wild));
    ck_assert(range_holds(host_stack_below(frame), dead));
    ck_assert_uint_eq(range_end(host_stack_below(frame)), frame);
    ck_assert_uint_eq(host_stack_below((uintptr_t)wild).size, 0);
}

static bool stop_at_address(const struct host_mapping *mapping, void *state) {
    struct host_mapping *wanted = state;
    if (!range_holds(mapping->range, wanted->range.start)) return true;
    *wanted = *mapping;
    return false;
}

static struct host_mapping mapping_at(uintptr_t address) {
    struct host_mapping mapping = {{address, 0}};
    host_visit_mappings(stop_at_address, &mapping);
    return mapping;
}

TEST(readable_mappings_are_visited) {
    struct pages pages = map_pages();
    struct host_mapping read_only = mapping_at(pages.read_only + 5);
    ck_assert(read_only.range.start == pages.read_only && read_only.range.size == HOST_PAGE);
    ck_assert(read_only.shared && !read_only.writable);
    ck_assert(mapping_at(pages.writable).writable);
    ck_assert_uint_eq(mapping_at(pages.forbidden).range.size, 0);
}
