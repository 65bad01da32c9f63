#include "entry/system_call_memory.h"

#include "base/host_memory.h"
#include "guard/trappable.h"
#include "guard/traps.h"
#include "hooks/hooks.h"

#include <errno.h>
#include <limits.h>

#define EVERYWHERE ((struct range){1, SIZE_MAX - 1})

static size_t use_range(struct range bytes, enum direction direction, const uintptr_t *return_slot) {
    size_t slot = traps_begin_system_call(bytes);
    hooks_system_call_touches(bytes, direction == FILLS, return_slot);
    return slot;
}

size_t use_buffer(const void *buffer, size_t bytes, enum direction direction, const uintptr_t *return_slot) {
    struct range range = {(uintptr_t)buffer, smaller(bytes, SIZE_MAX - (uintptr_t)buffer)};
    return bytes && address_may_be_trapped(range.start) ? use_range(range, direction, return_slot) : NO_SLOT;
}

size_t use_anything(enum direction direction, const uintptr_t *return_slot) {
    (void)direction, (void)return_slot;
    return anything_may_be_trapped() ? use_range(EVERYWHERE, FILLS, NULL) : NO_SLOT;
}

void end_use(const size_t *slot) {
    if (*slot != NO_SLOT) traps_end_system_call(*slot);
}

// One slot covers all of the parts, and what lies between them.
size_t use_parts(const struct iovec *parts, size_t count, enum direction direction,
                 const uintptr_t *return_slot) {
    uintptr_t start = UINTPTR_MAX;
    uintptr_t end = 0;
    struct iovec part;
    if (!anything_may_be_trapped() || count > IOV_MAX) return NO_SLOT;
    for (size_t i = 0; i < count && host_read(&part, (uintptr_t)(parts + i), sizeof part); i++) {
        if (!address_may_be_trapped((uintptr_t)part.iov_base)) continue;
        start = smaller(start, (uintptr_t)part.iov_base);
        end = larger(end, saturating_add((uintptr_t)part.iov_base, part.iov_len));
    }
    if (start >= end) return NO_SLOT;
    size_t slot = traps_begin_system_call((struct range){start, end - start});
    for (size_t i = 0; i < count && host_read(&part, (uintptr_t)(parts + i), sizeof part); i++)
        end_use(&(size_t){use_buffer(part.iov_base, part.iov_len, direction, return_slot)});
    return slot;
}

size_t use_later(enum direction direction, const uintptr_t *return_slot) {
    forbid_innocent_touches();
    return use_anything(direction, return_slot);
}

long enter_kernel(long number, long a, long b, long c, long d, long e, long f) {
    enum { HIGHEST_ERRNO = 4095 };
    register long fourth __asm__("r10") = d;
    register long fifth __asm__("r8") = e;
    register long sixth __asm__("r9") = f;
    __asm__ volatile("syscall"
                     : "+a"(number)
                     : "D"(a), "S"(b), "d"(c), "r"(fourth), "r"(fifth), "r"(sixth)
                     : "rcx", "r11", "memory");
    if (number >= 0 || number < -HIGHEST_ERRNO) return number;
    errno = (int)-number;
    return -1;
}
