#include "base/arena.h"

#include <stdatomic.h>
#include <sys/mman.h>

// Address space only: pages are committed as they are touched.
#define ARENA_BYTES (2 * GIB)

static char *_Atomic base;
static atomic_size_t used;

static char *arena_base(void) {
    char *known = base;
    if (known) return known;
    char *fresh =
        mmap(NULL, ARENA_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (fresh == MAP_FAILED) return NULL;
    if (atomic_compare_exchange_strong(&base, &known, fresh)) return fresh;
    munmap(fresh, ARENA_BYTES);
    return known;
}

void *arena_take(size_t bytes) {
    char *start = arena_base();
    size_t offset = atomic_fetch_add(&used, round_up(bytes, 16));
    return start && offset + bytes <= ARENA_BYTES ? start + offset : NULL;
}

const char *arena_keep(const char *text) {
    char *copy = arena_take(strlen(text) + 1);
    return copy ? memcpy(copy, text, strlen(text) + 1) : "";
}

struct range arena_range(void) {
    return (struct range){(uintptr_t)base, base ? ARENA_BYTES : 0};
}

void *recycler_take_unzeroed(struct recycler *recycler) {
    void **record = recycler->unused;
    if (!record) return arena_take(recycler->record_size);
    recycler->unused = *record;
    return record;
}

void *recycler_take(struct recycler *recycler) {
    void *record = recycler_take_unzeroed(recycler);
    return record ? memset(record, 0, recycler->record_size) : NULL;
}

void recycler_give(struct recycler *recycler, void *record) {
    *(void **)record = recycler->unused;
    recycler->unused = record;
}
