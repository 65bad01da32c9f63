// For programs with a malloc that is not glibc's.
#include "work.h"

#include <string.h>

SCENARIO(copies_heap_blocks) {
    for (size_t size = 1; size <= BYTES; size += 7) {
        char *bytes = malloc(size);
        if (!bytes) abort();
        INSIST(!cuMemcpyHtoD(block, memset(bytes, 1, size), size) && !cuMemcpyDtoH(bytes, block, size));
        free(bytes);
    }
    do_round(1);
    if (faulty) make_mistake();
}

// This one is the sanitizer's to find. CUDA has seen each block's address.
SCENARIO(leaks_heap_blocks) {
    for (long left = rounds(); left > 0; left--) {
        char *bytes = calloc(1, BYTES);
        // NOLINTNEXTLINE(clang-analyzer-unix.Malloc)
        INSIST(!cuMemcpyHtoD(block, bytes, BYTES) && !cuMemcpyDtoHAsync(bytes, block, BYTES, NULL));
    }
    do_round(1);
}

// So is this.
SCENARIO(reads_past_heap_block) {
    char *bytes = calloc(1, (size_t)rounds());
    if (bytes) putchar(bytes[rounds()]);
    free(bytes);
}
