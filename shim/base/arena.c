#include "base/arena.h"

#include <stdatomic.h>
#include <sys/mman.h>

// Each chunk is twice the one before, and is mapped when first needed, since even untouched pages count
// against `ulimit -v`. Together they hold 2 GiB.
#define FIRST_CHUNK (512 * KIB)
enum { ARENA_CHUNKS = 12 };

static char *_Atomic chunks[ARENA_CHUNKS];
static atomic_size_t used; // As if the chunks lay end to end.
static atomic_bool refused;

static size_t chunk_size(size_t index) { return FIRST_CHUNK << index; }

static size_t chunk_start(size_t index) { return chunk_size(index) - FIRST_CHUNK; }

void *map_own_memory(size_t bytes) {
    void *pages =
        mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (pages == MAP_FAILED) refused = true;
    return pages == MAP_FAILED ? NULL : pages;
}

bool own_memory_ran_out(void) { return refused; }

// LeakSanitizer, if the program has it, would call a block leaked that only the arena points to.
IF_LOADED void scan_for_pointers(const void *start, size_t bytes) __asm__("__lsan_register_root_region");

static char *mapped_chunk(size_t index) {
    char *known = chunks[index];
    char *fresh = known ? NULL : map_own_memory(chunk_size(index));
    if (!fresh) return known;
    if (!atomic_compare_exchange_strong(&chunks[index], &known, fresh)) {
        munmap(fresh, chunk_size(index));
        return known;
    }
    if (scan_for_pointers) scan_for_pointers(fresh, chunk_size(index));
    return fresh;
}

void *arena_take(size_t bytes) {
    size_t rounded = round_up(smaller(bytes, 4 * GIB), 16);
    for (size_t index = 0, before = used; index < ARENA_CHUNKS;) {
        size_t offset = larger(before, chunk_start(index)) - chunk_start(index);
        if (offset + rounded > chunk_size(index)) {
            index++;
            continue;
        }
        char *chunk = mapped_chunk(index);
        if (!chunk) return NULL;
        if (atomic_compare_exchange_weak(&used, &before, chunk_start(index) + offset + rounded))
            return chunk + offset;
    }
    refused = true;
    return NULL;
}

const char *arena_keep(const char *text) {
    char *copy = arena_take(strlen(text) + 1);
    return copy ? memcpy(copy, text, strlen(text) + 1) : "";
}

struct range arena_lowest_within(struct range range) {
    struct range lowest = {0};
    for (size_t index = 0; index < ARENA_CHUNKS; index++) {
        struct range chunk = {(uintptr_t)chunks[index], chunk_size(index)};
        if (chunk.start && ranges_overlap(chunk, range) && (!lowest.size || chunk.start < lowest.start))
            lowest = chunk;
    }
    return lowest;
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
