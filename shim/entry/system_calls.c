// The kernel answers EFAULT, not a signal, when a system call meets one of our trapped pages. So libc's
// calls get the traps out of their way first. Those that move data keep new ones off until they return.
#include "base/host_memory.h"
#include "entry/next_function.h"
#include "guard/trappable.h"
#include "guard/traps.h"
#include "hooks/hooks.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/uio.h>

#define EVERYWHERE ((struct range){1, SIZE_MAX - 1})
#define NO_SLOT SIZE_MAX

enum direction { SENDS, FILLS };

// Each of these returns a slot of traps_begin_system_call()'s. Without `return_slot` no one is accused.
static size_t use_range(struct range bytes, enum direction direction, const uintptr_t *return_slot) {
    size_t slot = traps_begin_system_call(bytes);
    hooks_system_call_touches(bytes, direction == FILLS, return_slot);
    return slot;
}

static size_t use_buffer(const void *buffer, size_t bytes, enum direction direction,
                         const uintptr_t *return_slot) {
    struct range range = {(uintptr_t)buffer, smaller(bytes, SIZE_MAX - (uintptr_t)buffer)};
    return bytes && address_may_be_trapped(range.start) ? use_range(range, direction, return_slot) : NO_SLOT;
}

static size_t use_anything(enum direction direction, const uintptr_t *return_slot) {
    (void)direction, (void)return_slot;
    return anything_may_be_trapped() ? use_range(EVERYWHERE, FILLS, NULL) : NO_SLOT;
}

static void end_use(const size_t *slot) {
    if (*slot != NO_SLOT) traps_end_system_call(*slot);
}

#define ENDS_WITH_BLOCK __attribute__((cleanup(end_use), unused))

// One slot covers all of the parts, and what lies between them.
static size_t use_parts(const struct iovec *parts, size_t count, enum direction direction,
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

static size_t use_message(const struct msghdr *given, enum direction direction,
                          const uintptr_t *return_slot) {
    struct msghdr message;
    if (!anything_may_be_trapped() || !host_read(&message, (uintptr_t)given, sizeof message)) return NO_SLOT;
    return use_parts(message.msg_iov, message.msg_iovlen, direction, return_slot);
}

// The memory is used after the call has returned.
static size_t use_later(enum direction direction, const uintptr_t *return_slot) {
    forbid_innocent_touches();
    return use_anything(direction, return_slot);
}

#define USES(result, name, parameters, values, use, ...)                                                     \
    WRAPPER(result, name, parameters) {                                                                      \
        size_t slot ENDS_WITH_BLOCK = use(__VA_ARGS__, RETURN_SLOT());                                       \
        return NEXT(name) values;                                                                            \
    }
#define PAIR(result, in, out, parameters, values, ...)                                                       \
    USES(result, in, parameters, values, __VA_ARGS__, FILLS)                                                 \
    USES(result, out, parameters, values, __VA_ARGS__, SENDS)

// clang-format off
PAIR(ssize_t, read, write, (int file, void *buffer, size_t bytes), (file, buffer, bytes), use_buffer, buffer, bytes)
PAIR(ssize_t, pread, pwrite, (int file, void *buffer, size_t bytes, off_t at), (file, buffer, bytes, at), use_buffer, buffer, bytes)
PAIR(ssize_t, pread64, pwrite64, (int file, void *buffer, size_t bytes, off_t at), (file, buffer, bytes, at), use_buffer, buffer, bytes)
PAIR(ssize_t, recv, send, (int file, void *buffer, size_t bytes, int flags), (file, buffer, bytes, flags), use_buffer, buffer, bytes)
PAIR(ssize_t, recvfrom, sendto, (int file, void *buffer, size_t bytes, int flags, void *peer, size_t length), (file, buffer, bytes, flags, peer, length), use_buffer, buffer, bytes)
PAIR(size_t, fread, fwrite, (void *buffer, size_t size, size_t count, FILE *stream), (buffer, size, count, stream), use_buffer, buffer, size * count)
PAIR(ssize_t, readv, writev, (int file, const struct iovec *parts, int count), (file, parts, count), use_parts, parts, (size_t)count)
PAIR(ssize_t, preadv, pwritev, (int file, const struct iovec *parts, int count, off_t at), (file, parts, count, at), use_parts, parts, (size_t)count)
PAIR(ssize_t, preadv64, pwritev64, (int file, const struct iovec *parts, int count, off_t at), (file, parts, count, at), use_parts, parts, (size_t)count)
PAIR(ssize_t, preadv2, pwritev2, (int file, const struct iovec *parts, int count, off_t at, int flags), (file, parts, count, at, flags), use_parts, parts, (size_t)count)
PAIR(ssize_t, preadv64v2, pwritev64v2, (int file, const struct iovec *parts, int count, off_t at, int flags), (file, parts, count, at, flags), use_parts, parts, (size_t)count)
PAIR(ssize_t, recvmsg, sendmsg, (int file, struct msghdr *message, int flags), (file, message, flags), use_message, message)
PAIR(int, recvmmsg, sendmmsg, (int file, void *messages, unsigned count, int flags, void *limit), (file, messages, count, flags, limit), use_anything)
PAIR(ssize_t, process_vm_readv, process_vm_writev, (pid_t process, void *here, size_t count, void *there, size_t parts, size_t flags), (process, here, count, there, parts, flags), use_anything)
PAIR(int, aio_read, aio_write, (void *request), (request), use_later)
PAIR(int, aio_read64, aio_write64, (void *request), (request), use_later)
PAIR(int, lio_listio, lio_listio64, (int mode, void *requests, int count, void *event), (mode, requests, count, event), use_later)
USES(ssize_t, vmsplice, (int file, const struct iovec *parts, size_t count, unsigned flags), (file, parts, count, flags), use_anything, FILLS)

// What _FORTIFY_SOURCE makes of them.
USES(ssize_t, __read_chk, (int file, void *buffer, size_t bytes, size_t room), (file, buffer, bytes, room), use_buffer, buffer, bytes, FILLS)
USES(ssize_t, __pread_chk, (int file, void *buffer, size_t bytes, off_t at, size_t room), (file, buffer, bytes, at, room), use_buffer, buffer, bytes, FILLS)
USES(ssize_t, __pread64_chk, (int file, void *buffer, size_t bytes, off_t at, size_t room), (file, buffer, bytes, at, room), use_buffer, buffer, bytes, FILLS)
USES(ssize_t, __recv_chk, (int file, void *buffer, size_t bytes, size_t room, int flags), (file, buffer, bytes, room, flags), use_buffer, buffer, bytes, FILLS)
USES(size_t, __fread_chk, (void *buffer, size_t room, size_t size, size_t count, FILE *stream), (buffer, room, size, count, stream), use_buffer, buffer, size * count, FILLS)

// stdio.h makes macros of these two when it optimises.
#undef fread_unlocked
#undef fwrite_unlocked
PAIR(size_t, fread_unlocked, fwrite_unlocked, (void *buffer, size_t size, size_t count, FILE *stream), (buffer, size, count, stream), use_buffer, buffer, size * count)
// clang-format on

enum { SYSTEM_CALL_ARGUMENTS = 6 };

// For arguments that may point to a path or a small struct.
static void use_small(const long *arguments, size_t count) {
    for (size_t i = 0; i < count && traps_any(); i++)
        end_use(&(size_t){use_buffer((const void *)arguments[i], PATH_MAX, FILLS, NULL)});
}

// The first `count` arguments may be such pointers. All of them, and the result, pass on in their registers.
#define USES_PATH(name, count)                                                                               \
    WRAPPER(long, name, (long a, long b, long c, long d)) {                                                  \
        use_small((long[]){a, b, c, d}, count);                                                              \
        return NEXT(name)(a, b, c, d);                                                                       \
    }
#define AND_64(name, count) USES_PATH(name, count) USES_PATH(name##64, count)

// clang-format off
AND_64(open, 1) AND_64(openat, 2) AND_64(creat, 1) AND_64(fopen, 1) AND_64(truncate, 1)
USES_PATH(stat64, 2) USES_PATH(lstat64, 2) USES_PATH(fstat64, 2)
AND_64(__xstat, 3) AND_64(__lxstat, 3) AND_64(__fxstat, 3)
USES_PATH(__open_2, 1) USES_PATH(__open64_2, 1) USES_PATH(opendir, 1) USES_PATH(access, 1)
USES_PATH(mkdir, 1) USES_PATH(rmdir, 1) USES_PATH(chdir, 1) USES_PATH(getcwd, 1) USES_PATH(chmod, 1)
USES_PATH(remove, 1) USES_PATH(unlink, 1) USES_PATH(rename, 2) USES_PATH(link, 2) USES_PATH(symlink, 2)
USES_PATH(readlink, 2)
    // clang-format on

    // Allocators call syscall() as they start, when dlsym() could not allocate. So this does libc's work
    // itself.
    static long enter_kernel(long number, const long *arguments) {
    enum { HIGHEST_ERRNO = 4095 };
    register long fourth __asm__("r10") = arguments[3];
    register long fifth __asm__("r8") = arguments[4];
    register long sixth __asm__("r9") = arguments[5];
    __asm__ volatile("syscall"
                     : "+a"(number)
                     : "D"(arguments[0]), "S"(arguments[1]), "d"(arguments[2]), "r"(fourth), "r"(fifth),
                       "r"(sixth)
                     : "rcx", "r11", "memory");
    if (number >= 0 || number < -HIGHEST_ERRNO) return number;
    errno = (int)-number;
    return -1;
}

static size_t use_arguments(long number, const long *arguments) {
    const void *buffer = (const void *)arguments[1];
    size_t count = (size_t)arguments[2];
    switch (number) {
    case SYS_read:
    case SYS_pread64:
    case SYS_recvfrom: return use_buffer(buffer, count, FILLS, NULL);
    case SYS_write:
    case SYS_pwrite64:
    case SYS_sendto: return use_buffer(buffer, count, SENDS, NULL);
    case SYS_readv ... SYS_writev:
    case SYS_preadv ... SYS_pwritev:
    case SYS_preadv2 ... SYS_pwritev2: return use_parts(buffer, count, FILLS, NULL);
    case SYS_sendmsg ... SYS_recvmsg: return use_message(buffer, FILLS, NULL);
    case SYS_process_vm_readv ... SYS_process_vm_writev:
    case SYS_vmsplice:
    case SYS_recvmmsg:
    case SYS_sendmmsg: return use_anything(FILLS, NULL);
    case SYS_io_setup:
    case SYS_io_uring_setup: return use_later(FILLS, NULL);
    default: use_small(arguments, SYSTEM_CALL_ARGUMENTS); return NO_SLOT;
    }
}

EXPORTED long wrap_syscall(long number, long a, long b, long c, long d, long e, long f) __asm__("syscall");

long wrap_syscall(long number, long a, long b, long c, long d, long e, long f) {
    const long arguments[SYSTEM_CALL_ARGUMENTS] = {a, b, c, d, e, f};
    // We probe memory with futex(), which is safe to repeat, and most probes need no trap lifted.
    if (number == SYS_futex) {
        long result = enter_kernel(number, arguments);
        if (result != -1 || errno != EFAULT) return result;
    }
    size_t slot ENDS_WITH_BLOCK = use_arguments(number, arguments);
    return enter_kernel(number, arguments);
}

EXPORTED ssize_t wrap_getrandom(void *buffer, size_t bytes, unsigned flags) __asm__("getrandom");

// The oldest libc that we run on lacks it.
ssize_t wrap_getrandom(void *buffer, size_t bytes, unsigned flags) {
    size_t slot ENDS_WITH_BLOCK = use_buffer(buffer, bytes, FILLS, RETURN_SLOT());
    return enter_kernel(SYS_getrandom, (long[SYSTEM_CALL_ARGUMENTS]){(long)buffer, (long)bytes, flags});
}

// Before 2.33, glibc lacks these names too, and we call them ourselves.
#define USES_STATUS(name)                                                                                    \
    WRAPPER(int, name, (long file, long status)) {                                                           \
        const long arguments[SYSTEM_CALL_ARGUMENTS] = {file, status};                                        \
        use_small(arguments, 2);                                                                             \
        return next_##name ? next_##name(file, status) : (int)enter_kernel(SYS_##name, arguments);           \
    }

USES_STATUS(stat)
USES_STATUS(lstat)
USES_STATUS(fstat)
