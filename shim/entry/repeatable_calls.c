// Wraps libc's calls that have done nothing if they fail with EFAULT, or nothing that a second try would not
// do again. Such a call is made as it is, and made again with all traps lifted if it fails in that way.
#include "api/call.h"
#include "entry/next_function.h"
#include "entry/system_call_memory.h"
#include "guard/trappable.h"

#include <errno.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>

static bool may_have_met_trap(bool failed) { return failed && errno == EFAULT && anything_may_be_trapped(); }

#define RETURN_OR_REPEAT(call, type, failure)                                                                \
    int errno_before = errno;                                                                                \
    long result = (call);                                                                                    \
    if (!may_have_met_trap((type)result == (failure))) return result;                                        \
    KEEP_ALL_CLEAR;                                                                                          \
    errno = errno_before;                                                                                    \
    return (call)

#define REPEATS(name)                                                                                        \
    WRAPPER(long, name, ANY_PARAMETERS) { RETURN_OR_REPEAT(NEXT(name) SAME_ARGUMENTS, int, -1); }
#define REPEATS_IF_NULL(name)                                                                                \
    WRAPPER(long, name, ANY_PARAMETERS) { RETURN_OR_REPEAT(NEXT(name) SAME_ARGUMENTS, long, 0); }
#define REPEATS_PLAIN(name, call)                                                                            \
    WRAPPER(long, name, ANY_PARAMETERS) { RETURN_OR_REPEAT(NEXT_OR_KERNEL(name, call), int, -1); }
#define AND_64(name) REPEATS(name) REPEATS(name##64)
#define AND_AT(name) REPEATS(name) REPEATS(name##at)
#define AND_L_F(name) REPEATS(name) REPEATS(l##name) REPEATS(f##name)

// clang-format off
// Paths
AND_64(open) AND_64(openat) AND_64(creat) AND_64(truncate)
REPEATS(__open_2) REPEATS(__open64_2) REPEATS(__openat_2) REPEATS(__openat64_2)
REPEATS_IF_NULL(fopen) REPEATS_IF_NULL(fopen64) REPEATS_IF_NULL(opendir)
REPEATS_IF_NULL(getcwd) REPEATS_IF_NULL(__getcwd_chk) REPEATS(chdir)
AND_AT(mkdir) AND_AT(mkfifo) AND_AT(link) AND_AT(symlink) AND_AT(unlink) AND_AT(rename) AND_AT(readlink)
REPEATS(__readlink_chk) REPEATS(__readlinkat_chk) REPEATS(rmdir) REPEATS(remove)
REPEATS(access) REPEATS(faccessat) REPEATS(chmod) REPEATS(fchmodat) REPEATS(chown) REPEATS(lchown) REPEATS(fchownat)
REPEATS(utime) REPEATS(utimes) REPEATS(utimensat) REPEATS(futimens) REPEATS(inotify_add_watch)
AND_L_F(getxattr) AND_L_F(setxattr) AND_L_F(listxattr) AND_L_F(removexattr)
REPEATS_PLAIN(renameat2, renameat2) REPEATS_PLAIN(getdents64, getdents64)

// The status of files
REPEATS_PLAIN(stat, stat) REPEATS_PLAIN(lstat, lstat) REPEATS_PLAIN(fstat, fstat) REPEATS_PLAIN(fstatat, newfstatat)
REPEATS_PLAIN(stat64, stat) REPEATS_PLAIN(lstat64, lstat) REPEATS_PLAIN(fstat64, fstat) REPEATS_PLAIN(fstatat64, newfstatat)
REPEATS_PLAIN(statx, statx) AND_64(__xstat) AND_64(__lxstat) AND_64(__fxstat) AND_64(__fxstatat)
AND_64(statfs) AND_64(fstatfs) AND_64(statvfs) AND_64(fstatvfs) REPEATS(fcntl) REPEATS_PLAIN(fcntl64, fcntl)

// Pipes, sockets and System V's objects
REPEATS(pipe) REPEATS(pipe2) REPEATS(socketpair) REPEATS(bind) REPEATS(connect) REPEATS(setsockopt)
REPEATS(getsockname) REPEATS(getpeername) REPEATS(epoll_ctl)
REPEATS(msgsnd) REPEATS(msgctl) REPEATS(semop) REPEATS(semtimedop) REPEATS(semctl) REPEATS(shmctl)

// The process and the machine
REPEATS_PLAIN(clock_gettime, clock_gettime) REPEATS_PLAIN(getrusage, getrusage) REPEATS_PLAIN(sysinfo, sysinfo)
REPEATS_PLAIN(getrlimit, getrlimit) REPEATS_PLAIN(getrlimit64, getrlimit)
REPEATS_PLAIN(setrlimit, setrlimit) REPEATS_PLAIN(setrlimit64, setrlimit)
REPEATS_PLAIN(uname, uname) REPEATS(getitimer) REPEATS(timerfd_gettime) REPEATS(sigpending) REPEATS(getgroups)
    // clang-format on

    // A device may do its work before it fills in the request, so the request itself is kept clear. It is the
    // memory that the request points to, such as a camera's frame, that the second try is for.
    WRAPPER(long, ioctl, ANY_PARAMETERS) {
    enum { OLDER_REQUEST_BYTES = 64 }; // Their numbers hold no size.
    // The driver's own requests are about those very pages.
    if (current_call) return NEXT_OR_KERNEL(ioctl, ioctl);
    KEEP_CLEAR(c, larger(_IOC_SIZE((unsigned)b), OLDER_REQUEST_BYTES));
    RETURN_OR_REPEAT(NEXT_OR_KERNEL(ioctl, ioctl), int, -1);
}
