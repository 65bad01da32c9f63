#include "tool/ptx/pool.h"

#include <stdio.h>
#include <stdlib.h>

enum { CHUNK_BYTES = 64 << 10, FIRST_CAPACITY = 4 };

struct pool_chunk {
    struct pool_chunk *next;
    char bytes[];
};

void *pool_allocate(struct pool *pool, size_t size) {
    size = round_up(larger(size, 1), sizeof(void *));
    if (size > pool->room) {
        pool->room = larger(size, CHUNK_BYTES);
        struct pool_chunk *chunk = calloc(1, sizeof *chunk + pool->room);
        if (!chunk) abort();
        chunk->next = pool->chunks;
        pool->chunks = chunk;
        pool->next = chunk->bytes;
    }
    void *memory = pool->next;
    pool->next += size;
    pool->room -= size;
    return memory;
}

const char *pool_format(struct pool *pool, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    const char *text = pool_format_list(pool, format, arguments);
    va_end(arguments);
    return text;
}

const char *pool_format_list(struct pool *pool, const char *format, va_list arguments) {
    char *formatted;
    int length = vasprintf(&formatted, format, arguments);
    if (length < 0) abort();
    char *text = memcpy(pool_allocate(pool, (size_t)length + 1), formatted, (size_t)length);
    free(formatted);
    return text;
}

// The capacity is the count rounded up to a power of two, so it need not be stored.
void *pool_grow(struct pool *pool, void *array, size_t count, size_t item_size) {
    if (count == 0) return pool_allocate(pool, FIRST_CAPACITY * item_size);
    if (count < FIRST_CAPACITY || (count & (count - 1)) != 0) return array;
    return memcpy(pool_allocate(pool, 2 * count * item_size), array, count * item_size);
}

void pool_release(struct pool *pool) {
    while (pool->chunks) {
        struct pool_chunk *chunk = pool->chunks;
        pool->chunks = chunk->next;
        free(chunk);
    }
    *pool = (struct pool){0};
}
