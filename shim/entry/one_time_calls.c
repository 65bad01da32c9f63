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
CALL(select, KEEP_FILE_SETS_CLEAR(a, b, c, d); KEEP_ONE_CLEAR(e, struct timeval))
CALL(epoll_wait, ARRAY(b, c, struct epoll_event))
CALL(eventfd_read, KEEP_ONE_CLEAR(b, uint64_t))
CALL(accept, KEEP_ONE_CLEAR(b, struct sockaddr_storage); KEEP_ONE_CLEAR(c, socklen_t))
CALL(accept4, KEEP_ONE_CLEAR(b, struct sockaddr_storage); KEEP_ONE_CLEAR(c, socklen_t))
CALL(getsockopt, KEEP_ONE_CLEAR(d, struct sockaddr_storage); KEEP_ONE_CLEAR(e, socklen_t))
CALL(msgrcv, KEEP_CLEAR(b, sizeof(long) + (size_t)c))

CALL(sendfile, KEEP_ONE_CLEAR(c, off_t))
CALL(sendfile64, KEEP_ONE_CLEAR(c, off_t))
CALL(splice, KEEP_ONE_CLEAR(b, off_t); KEEP_ONE_CLEAR(d, off_t))
PLAIN_CALL(copy_file_range, KEEP_ONE_CLEAR(b, off_t); KEEP_ONE_CLEAR(d, off_t))

PLAIN_CALL(nanosleep, KEEP_ONE_CLEAR(a, struct timespec); KEEP_ONE_CLEAR(b, struct timespec))
CALL(clock_nanosleep, KEEP_ONE_CLEAR(c, struct timespec); KEEP_ONE_CLEAR(d, struct timespec))
CALL(setitimer, KEEP_ONE_CLEAR(b, struct itimerval); KEEP_ONE_CLEAR(c, struct itimerval))
CALL(timerfd_settime, KEEP_ONE_CLEAR(c, struct itimerspec); KEEP_ONE_CLEAR(d, struct itimerspec))
CALL(sigwaitinfo, KEEP_ONE_CLEAR(a, sigset_t); KEEP_ONE_CLEAR(b, siginfo_t))
CALL(sigtimedwait, KEEP_ONE_CLEAR(a, sigset_t); KEEP_ONE_CLEAR(b, siginfo_t); KEEP_ONE_CLEAR(c, struct timespec))

CALL(wait, KEEP_ONE_CLEAR(a, int))
CALL(waitpid, KEEP_ONE_CLEAR(b, int))
CALL(wait3, KEEP_ONE_CLEAR(a, int); KEEP_ONE_CLEAR(c, struct rusage))
CALL(wait4, KEEP_ONE_CLEAR(b, int); KEEP_ONE_CLEAR(d, struct rusage))
CALL(waitid, KEEP_ONE_CLEAR(c, siginfo_t))
CALL(prlimit, KEEP_ONE_CLEAR(c, struct rlimit); KEEP_ONE_CLEAR(d, struct rlimit))
CALL(prlimit64, KEEP_ONE_CLEAR(c, struct rlimit); KEEP_ONE_CLEAR(d, struct rlimit))

// The new process shares our pages until it has read the command.
CALL(system, KEEP_CLEAR(a, PATH_MAX))
CALL(popen, KEEP_CLEAR(a, PATH_MAX))
// clang-format on
