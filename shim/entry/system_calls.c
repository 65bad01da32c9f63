// Wraps libc's calls that move data, and syscall(). Unlike other system calls, these can draw a host-race.
#include "base/host_memory.h"
#include "entry/next_function.h"
#include "entry/system_call_memory.h"
#include "guard/trappable.h"
#include "guard/traps.h"
#include "state/allocations.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/syscall.h>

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
PAIR(size_t, fread, fwrite, (void *buffer, size_t size, size_t count, FILE *stream), (buffer, size, count, stream), use_buffer, buffer, size * count)
PAIR(ssize_t, readv, writev, (int file, const struct iovec *parts, int count), (file, parts, count), use_parts, parts, (size_t)count)
PAIR(ssize_t, preadv, pwritev, (int file, const struct iovec *parts, int count, off_t at), (file, parts, count, at), use_parts, parts, (size_t)count)
PAIR(ssize_t, preadv64, pwritev64, (int file, const struct iovec *parts, int count, off_t at), (file, parts, count, at), use_parts, parts, (size_t)count)
PAIR(ssize_t, preadv2, pwritev2, (int file, const struct iovec *parts, int count, off_t at, int flags), (file, parts, count, at, flags), use_parts, parts, (size_t)count)
PAIR(ssize_t, preadv64v2, pwritev64v2, (int file, const struct iovec *parts, int count, off_t at, int flags), (file, parts, count, at, flags), use_parts, parts, (size_t)count)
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
USES(size_t, __fread_unlocked_chk, (void *buffer, size_t room, size_t size, size_t count, FILE *stream), (buffer, room, size, count, stream), use_buffer, buffer, size * count, FILLS)

// stdio.h makes macros of these two when it optimises.
#undef fread_unlocked
#undef fwrite_unlocked
PAIR(size_t, fread_unlocked, fwrite_unlocked, (void *buffer, size_t size, size_t count, FILE *stream), (buffer, size, count, stream), use_buffer, buffer, size * count)
// clang-format on

#define USES_WITH_PEER(name, direction, length)                                                              \
    WRAPPER(long, name, ANY_PARAMETERS) {                                                                    \
        size_t slot ENDS_WITH_BLOCK = use_buffer((void *)b, (size_t)c, direction, RETURN_SLOT());            \
        KEEP_CLEAR(e, sizeof(struct sockaddr_storage));                                                      \
        KEEP_CLEAR(length, sizeof(socklen_t));                                                               \
        return NEXT(name) SAME_ARGUMENTS;                                                                    \
    }

USES_WITH_PEER(recvfrom, FILLS, f)
USES_WITH_PEER(sendto, SENDS, NULL)

#define USES_MESSAGE(name, direction)                                                                        \
    WRAPPER(ssize_t, name, (int file, struct msghdr *given, int flags)) {                                    \
        KEEP_CLEAR(given, sizeof *given);                                                                    \
        struct msghdr message = message_at(given);                                                           \
        KEEP_CLEAR(message.msg_name, message.msg_namelen);                                                   \
        KEEP_CLEAR(message.msg_control, message.msg_controllen);                                             \
        size_t slot ENDS_WITH_BLOCK =                                                                        \
            use_parts(message.msg_iov, message.msg_iovlen, direction, RETURN_SLOT());                        \
        return NEXT(name)(file, given, flags);                                                               \
    }

// Empty if it is of no interest, or cannot be read.
static struct msghdr message_at(const struct msghdr *given) {
    struct msghdr message = {0};
    if (anything_may_be_trapped()) host_read(&message, (uintptr_t)given, sizeof message);
    return message;
}

USES_MESSAGE(recvmsg, FILLS)
USES_MESSAGE(sendmsg, SENDS)

// An unbuffered stream hands the caller's own text to the kernel. Measuring it is a touch like any other.
#define USES_TEXT(name)                                                                                      \
    WRAPPER(int, name, (const char *text, FILE *stream)) {                                                   \
        size_t length = address_may_be_trapped((uintptr_t)text) ? strlen(text) : 0;                          \
        size_t slot ENDS_WITH_BLOCK = use_buffer(text, length, SENDS, NULL);                                 \
        return NEXT(name)(text, stream);                                                                     \
    }

USES_TEXT(puts)
USES_TEXT(fputs)
USES_TEXT(fputs_unlocked)

// Any later use of the stream may hand this buffer to the kernel.
#define KEEPS_BUFFER(name)                                                                                   \
    WRAPPER(long, name, ANY_PARAMETERS) {                                                                    \
        size_t slot ENDS_WITH_BLOCK = allocations_may_hold((uintptr_t)b) ? use_later(FILLS, NULL) : NO_SLOT; \
        return NEXT(name) SAME_ARGUMENTS;                                                                    \
    }

KEEPS_BUFFER(setvbuf)
KEEPS_BUFFER(setbuf)
KEEPS_BUFFER(setbuffer)

enum { SYSTEM_CALL_ARGUMENTS = 6 };

// Any argument may point to a path or a small struct.
static void lift_near(const long *arguments) {
    for (size_t i = 0; i < SYSTEM_CALL_ARGUMENTS && traps_any(); i++) {
        KEEP_CLEAR(arguments[i], PATH_MAX);
    }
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
    case SYS_sendmsg ... SYS_recvmsg:
        return use_parts(message_at(buffer).msg_iov, message_at(buffer).msg_iovlen, FILLS, NULL);
    case SYS_process_vm_readv ... SYS_process_vm_writev:
    case SYS_vmsplice:
    case SYS_recvmmsg:
    case SYS_sendmmsg: return use_anything(FILLS, NULL);
    case SYS_io_setup:
    case SYS_io_uring_setup: return use_later(FILLS, NULL);
    default: lift_near(arguments); return NO_SLOT;
    }
}

EXPORTED long wrap_syscall(long number, long a, long b, long c, long d, long e, long f) __asm__("syscall");

// Allocators call this as they start, when dlsym() could not allocate. So it does libc's work itself.
long wrap_syscall(long number, long a, long b, long c, long d, long e, long f) {
    const long arguments[SYSTEM_CALL_ARGUMENTS] = {a, b, c, d, e, f};
    // We probe memory with futex(), which is safe to repeat, and most probes need no trap lifted.
    if (number == SYS_futex) {
        long result = enter_kernel(number, a, b, c, d, e, f);
        if (result != -1 || errno != EFAULT) return result;
    }
    size_t slot ENDS_WITH_BLOCK = use_arguments(number, arguments);
    return enter_kernel(number, a, b, c, d, e, f);
}

EXPORTED ssize_t wrap_getrandom(void *buffer, size_t bytes, unsigned flags) __asm__("getrandom");

// The oldest libc that we run on lacks it.
ssize_t wrap_getrandom(void *buffer, size_t bytes, unsigned flags) {
    size_t slot ENDS_WITH_BLOCK = use_buffer(buffer, bytes, FILLS, RETURN_SLOT());
    return enter_kernel(SYS_getrandom, (long)buffer, (long)bytes, flags, 0, 0, 0);
}
