// Wraps libc's calls that cannot be tried again after EFAULT, because they have waited, or have taken
// something from a queue. Traps are kept off their arguments from the start.
#include "entry/next_function.h"
#include "entry/system_call_memory.h"

#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/time.h>

#define ONE(pointer, type) KEEP_CLEAR(pointer, sizeof(type))
#define ARRAY(pointer, count, type) KEEP_CLEAR(pointer, (unsigned)(count) * sizeof(type))

// `uses` names the arguments by their places, from a to f.
#define CALL(name, uses)                                                                                     \
    WRAPPER(long, name, ANY_PARAMETERS) {                                                                    \
        uses;                                                                                                \
        return NEXT(name) SAME_ARGUMENTS;                                                                    \
    }
#define PLAIN_CALL(name, uses)                                                                               \
    WRAPPER(long, name, ANY_PARAMETERS) {                                                                    \
        uses;                                                                                                \
        return NEXT_OR_KERNEL(name, name);                                                                   \
    }

// clang-format off
CALL(poll, ARRAY(a, b, struct pollfd))
CALL(__poll_chk, ARRAY(a, b, struct pollfd))
CALL(__ppoll_chk, ARRAY(a, b, struct pollfd))
CALL(select, KEEP_FILE_SETS_CLEAR(a, b, c, d); ONE(e, struct timeval))
CALL(epoll_wait, ARRAY(b, c, struct epoll_event))
CALL(eventfd_read, ONE(b, uint64_t))
CALL(accept, ONE(b, struct sockaddr_storage); ONE(c, socklen_t))
CALL(accept4, ONE(b, struct sockaddr_storage); ONE(c, socklen_t))
CALL(getsockopt, ONE(d, struct sockaddr_storage); ONE(e, socklen_t))
CALL(msgrcv, KEEP_CLEAR(b, sizeof(long) + (size_t)c))

CALL(sendfile, ONE(c, off_t))
CALL(sendfile64, ONE(c, off_t))
CALL(splice, ONE(b, off_t); ONE(d, off_t))
PLAIN_CALL(copy_file_range, ONE(b, off_t); ONE(d, off_t))

PLAIN_CALL(nanosleep, ONE(a, struct timespec); ONE(b, struct timespec))
CALL(clock_nanosleep, ONE(c, struct timespec); ONE(d, struct timespec))
CALL(setitimer, ONE(b, struct itimerval); ONE(c, struct itimerval))
CALL(timerfd_settime, ONE(c, struct itimerspec); ONE(d, struct itimerspec))
CALL(sigwaitinfo, ONE(a, sigset_t); ONE(b, siginfo_t))
CALL(sigtimedwait, ONE(a, sigset_t); ONE(b, siginfo_t); ONE(c, struct timespec))

CALL(wait, ONE(a, int))
CALL(waitpid, ONE(b, int))
CALL(wait3, ONE(a, int); ONE(c, struct rusage))
CALL(wait4, ONE(b, int); ONE(d, struct rusage))
CALL(waitid, ONE(c, siginfo_t))
CALL(prlimit, ONE(c, struct rlimit); ONE(d, struct rlimit))
CALL(prlimit64, ONE(c, struct rlimit); ONE(d, struct rlimit))

// The new process shares our pages until it has read the command.
CALL(system, KEEP_CLEAR(a, PATH_MAX))
CALL(popen, KEEP_CLEAR(a, PATH_MAX))
// clang-format on
