// The kernel answers EFAULT, not a signal, when a system call meets one of our trapped pages. So
// libc's reads and writes spring the traps first.
#include "guard/traps.h"
#include "hooks/hooks.h"
#include "real/loader.h"

#include <dlfcn.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/uio.h>

static const struct stack *capture(const void *return_slot) { return stack_capture(return_slot); }

static void touch(const void *buffer, size_t bytes, bool fills, const uintptr_t *return_slot) {
    hooks_host_touches((struct range){(uintptr_t)buffer, bytes}, fills, capture, return_slot);
}

static void touch_each(const struct iovec *parts, size_t count, bool fills, const uintptr_t *return_slot) {
    for (size_t i = 0; parts && i < count; i++)
        touch(parts[i].iov_base, parts[i].iov_len, fills, return_slot);
}

#define ALL(...) __VA_ARGS__

// All are resolved as we load, since a signal handler may be the first to call one.
#define INTERPOSE(result, name, declarations, values, toucher, what)                                         \
    EXPORTED result wrap_##name declarations __asm__(#name);                                                 \
    static __typeof__(wrap_##name) *_Atomic real_##name;                                                     \
    __attribute__((constructor)) static void resolve_##name(void) {                                          \
        real_##name = real_dlsym()(RTLD_NEXT, #name);                                                        \
    }                                                                                                        \
    result wrap_##name declarations {                                                                        \
        if (!real_##name) resolve_##name();                                                                  \
        if (traps_any()) toucher(ALL what, RETURN_SLOT());                                                   \
        return real_##name values;                                                                           \
    }

// clang-format off
#define PAIR(result, in, out, declarations, values, toucher, ...)                                            \
    INTERPOSE(result, in, declarations, values, toucher, (__VA_ARGS__, true))                                \
    INTERPOSE(result, out, declarations, values, toucher, (__VA_ARGS__, false))

PAIR(ssize_t, read, write, (int file, void *buffer, size_t bytes), (file, buffer, bytes), touch, buffer, bytes)
PAIR(ssize_t, pread, pwrite, (int file, void *buffer, size_t bytes, off_t at), (file, buffer, bytes, at), touch, buffer, bytes)
PAIR(ssize_t, pread64, pwrite64, (int file, void *buffer, size_t bytes, off_t at), (file, buffer, bytes, at), touch, buffer, bytes)
PAIR(ssize_t, recv, send, (int file, void *buffer, size_t bytes, int flags), (file, buffer, bytes, flags), touch, buffer, bytes)
PAIR(size_t, fread, fwrite, (void *buffer, size_t size, size_t count, FILE *stream), (buffer, size, count, stream), touch, buffer, size * count)
PAIR(ssize_t, readv, writev, (int file, const struct iovec *parts, int count), (file, parts, count), touch_each, parts, count > 0 ? (size_t)count : 0)
PAIR(ssize_t, recvmsg, sendmsg, (int file, struct msghdr *message, int flags), (file, message, flags), touch_each, message->msg_iov, message->msg_iovlen)
// clang-format on
