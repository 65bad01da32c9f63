// A malloc to preload. It never reuses memory, and what it keeps before a block reads as the header of a
// much smaller block of glibc's.
#include <errno.h>
#include <malloc.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

struct header {
    size_t size, decoy;
};

static _Alignas(4096) char arena[1 << 30];
static atomic_size_t used;

void *memalign(size_t alignment, size_t size) {
    if (alignment < sizeof(struct header)) alignment = sizeof(struct header);
    if (size > sizeof arena) return NULL;
    size_t needed = sizeof(struct header) + alignment + size;
    size_t start = atomic_fetch_add(&used, needed);
    if (start + needed > sizeof arena) return NULL;
    struct header *block = (void *)((uintptr_t)(arena + start + sizeof *block + alignment) & -alignment);
    block[-1] = (struct header){size, 0x21};
    return block;
}

void *malloc(size_t size) { return memalign(1, size); }

void *aligned_alloc(size_t alignment, size_t size) { return memalign(alignment, size); }

int posix_memalign(void **memptr, size_t alignment, size_t size) {
    return (*memptr = memalign(alignment, size)) ? 0 : ENOMEM;
}

void *calloc(size_t nmemb, size_t size) {
    return __builtin_mul_overflow(nmemb, size, &size) ? NULL : memalign(1, size);
}

void *realloc(void *ptr, size_t size) {
    void *moved = memalign(1, size);
    size_t old_size = ptr ? ((const struct header *)ptr)[-1].size : 0;
    return moved && ptr ? memcpy(moved, ptr, old_size < size ? old_size : size) : moved;
}

void free(void *ptr) { (void)ptr; }
