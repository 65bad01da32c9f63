#include "base/host_memory.h"

#include <errno.h>
#include <inttypes.h>
#include <linux/futex.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

static PER_THREAD struct range stack;

bool host_on_stack(uintptr_t address) {
    if (stack.size == 0) {
        stack = range_at(0);
        pthread_attr_t attributes;
        if (pthread_getattr_np(pthread_self(), &attributes) != 0) return false;
        pthread_attr_getstack(&attributes, (void **)&stack.start, &stack.size);
        pthread_attr_destroy(&attributes);
    }
    uintptr_t here = (uintptr_t)__builtin_frame_address(0);
    return address >= here && range_holds(stack, here) && range_holds(stack, address);
}

uintptr_t host_stack_top(uintptr_t frame) { return host_on_stack(frame) ? range_end(stack) : 0; }

struct range host_stack_below(uintptr_t frame) {
    return host_on_stack(frame) ? (struct range){stack.start, frame - stack.start} : (struct range){0};
}

// The kernel probes a futex for us and answers EFAULT instead of a signal. Unlike
// process_vm_readv(), no sandbox forbids futex().
static bool futex_reaches(void *first, int operation, void *second, unsigned operand) {
    int saved = errno;
    bool reached = syscall(SYS_futex, first, operation, 0, 0, second, operand) >= 0 || errno != EFAULT;
    errno = saved;
    return reached;
}

static void *word_holding(uintptr_t address) { return (void *)round_down(address, sizeof(int)); }

bool host_readable(uintptr_t address) {
    int unused = 0;
    return host_on_stack(address) ||
           futex_reaches(word_holding(address), FUTEX_CMP_REQUEUE_PRIVATE, &unused, 0);
}

bool host_writable(uintptr_t address) {
    int unused = 0;
    // Atomically ORs the word with zero.
    return host_on_stack(address) || futex_reaches(&unused, FUTEX_WAKE_OP_PRIVATE, word_holding(address),
                                                   FUTEX_OP(FUTEX_OP_OR, 0, FUTEX_OP_CMP_EQ, 0x7a5));
}

bool host_read(void *into, uintptr_t address, size_t size) {
    uintptr_t last = address + size - 1;
    if (size == 0 || last < address || !host_readable(address)) return false;
    if (last / HOST_PAGE != address / HOST_PAGE && !host_readable(last)) return false;
    // Not memcpy(): in a program built with ASan, that would object to our looking around.
    size_t done = 0;
    for (uint64_t word; address % sizeof word == 0 && done + sizeof word <= size; done += sizeof word) {
        word = *(const volatile uint64_t *)(address + done);
        memcpy((char *)into + done, &word, sizeof word);
    }
    for (; done < size; done++) ((char *)into)[done] = ((const volatile char *)address)[done];
    return true;
}

void host_visit_mappings(bool (*visit)(const struct host_mapping *mapping, void *state), void *state) {
    FILE *maps = fopen("/proc/self/maps", "re");
    if (!maps) return;
    char *line = NULL;
    size_t capacity = 0;
    while (getline(&line, &capacity, maps) > 0) {
        line[strcspn(line, "\n")] = '\0';
        char *next;
        uintptr_t start = strtoull(line, &next, 16);
        uintptr_t end = strtoull(next + 1, &next, 16);
        const char *access = next + 1;
        struct host_mapping mapping = {
            {start, end - start}, access[1] == 'w', access[3] == 's', access + strcspn(access, "/[")};
        if (access[0] == 'r' && !visit(&mapping, state)) break;
    }
    free(line);
    (void)fclose(maps);
}
