// Correct programs that hand the operating system memory which lies beside a running kernel's output.
#include "scenario.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <mqueue.h>
#include <net/if.h>
#include <netinet/in.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <spawn.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/syscall.h>
#include <sys/sysinfo.h>
#include <sys/time.h>
#include <sys/times.h>
#include <sys/uio.h>
#include <sys/un.h>
#include <sys/utsname.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>
#if __GLIBC_PREREQ(2, 25)
#include <sys/random.h>
#endif

// Prints a line if the call fails.
#define MOVES_BESIDE_KERNEL(call)                                                                            \
    do {                                                                                                     \
        POKE((CUdeviceptr)values, 0);                                                                        \
        if ((size_t)(call) != BYTES) printf("line %d: %s\n", __LINE__, strerror(errno));                     \
        cuCtxSynchronize();                                                                                  \
    } while (0)

SCENARIO(system_calls_use_neighbours) {
    int *values = pinned_ints(1 + COUNT);
    struct iovec part = {values + 1, BYTES};
    FILE *stream = tmpfile();
    int ends[2];
    if (!stream || setvbuf(stream, NULL, _IONBF, 0) || socketpair(AF_UNIX, SOCK_DGRAM, 0, ends)) abort();
    MOVES_BESIDE_KERNEL(fwrite_unlocked(values + 1, 1, BYTES, stream));
    MOVES_BESIDE_KERNEL(pwritev(fileno(stream), &part, 1, 0));
    MOVES_BESIDE_KERNEL(preadv(fileno(stream), &part, 1, 0));
    MOVES_BESIDE_KERNEL(sendto(ends[0], values + 1, BYTES, 0, NULL, 0));
    MOVES_BESIDE_KERNEL(recvfrom(ends[1], values + 1, BYTES, 0, NULL, NULL));
    MOVES_BESIDE_KERNEL(syscall(SYS_write, ends[0], values + 1, BYTES));
    MOVES_BESIDE_KERNEL(syscall(SYS_readv, ends[1], &part, 1));
#if __GLIBC_PREREQ(2, 25)
    MOVES_BESIDE_KERNEL(syscall(SYS_getrandom, values + 1, BYTES, 0));
    MOVES_BESIDE_KERNEL(getrandom(values + 1, BYTES, 0));
#endif
    memset(values + 1, 'x', BYTES);
    MOVES_BESIDE_KERNEL(fprintf(stream, "%.*s", BYTES, (char *)(values + 1)));
    (void)fclose(stream);
}

// The library is loaded after a first kernel has had its traps.
SCENARIO(inline_system_call_uses_neighbours) {
    int *values = pinned_ints(1 + COUNT);
    int ends[2];
    if (pipe(ends) != 0) abort();
    MOVES_BESIDE_KERNEL(BYTES);
    long (*inline_write)(long, const void *, long) =
        dlsym(dlopen("inline_write.so", RTLD_NOW), "inline_write");
    MOVES_BESIDE_KERNEL(inline_write(ends[1], values + 1, BYTES));
}

#define SUCCEEDS_BESIDE_KERNEL(call) MOVES_BESIDE_KERNEL((call) ? BYTES : 0)

SCENARIO(paths_lie_beside_kernels_output) {
    struct job {
        int result;
        char path[16];
        struct stat status;
    } *job = (struct job *)pinned_ints(COUNT);
    int *values = &job->result;
    strcpy(job->path, "/dev/null");
    SUCCEEDS_BESIDE_KERNEL(close(open(job->path, O_RDONLY)) == 0);
    SUCCEEDS_BESIDE_KERNEL(access(job->path, R_OK) == 0);
    SUCCEEDS_BESIDE_KERNEL(stat("/dev/null", &job->status) == 0);
    FILE *stream;
    SUCCEEDS_BESIDE_KERNEL(stream = fopen(job->path, "r"));
    (void)fclose(stream);
}

static int pipe_ends[2];

static void *receive(void *into) { return (void *)read(pipe_ends[0], into, BYTES); }

// The call is already waiting for its data when the kernel is launched.
SCENARIO(thread_receives_into_neighbours) {
    int *values = pinned_ints(1 + COUNT);
    pthread_t thread;
    void *received;
    if (pipe(pipe_ends) != 0) abort();
    pthread_create(&thread, NULL, receive, values + 1);
    usleep(100000);
    POKE((CUdeviceptr)values, 0);
    if (write(pipe_ends[1], host, BYTES) != BYTES) abort();
    pthread_join(thread, &received);
    if ((size_t)received != BYTES) abort();
}

// A block whose first word is the kernel's, and whose other members are the host's.
#define SHARED_BLOCK(...)                                                                                    \
    struct {                                                                                                 \
        int result;                                                                                          \
        __VA_ARGS__                                                                                          \
    } *shared = (void *)pinned_ints(sizeof *shared);                                                         \
    int *values = &shared->result

SCENARIO(queries_fill_neighbours) {
    SHARED_BLOCK(struct timespec time; struct rusage usage; struct rlimit limit; struct utsname system;
                 struct sysinfo load; struct statvfs disk; struct stat status; char text[256];);
    SUCCEEDS_BESIDE_KERNEL(clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &shared->time) == 0);
    SUCCEEDS_BESIDE_KERNEL(getrusage(RUSAGE_SELF, &shared->usage) == 0);
    SUCCEEDS_BESIDE_KERNEL(getrlimit(RLIMIT_NOFILE, &shared->limit) == 0);
    SUCCEEDS_BESIDE_KERNEL(uname(&shared->system) == 0);
    SUCCEEDS_BESIDE_KERNEL(sysinfo(&shared->load) == 0);
    SUCCEEDS_BESIDE_KERNEL(statvfs("/", &shared->disk) == 0);
    SUCCEEDS_BESIDE_KERNEL(fstatat(AT_FDCWD, "/", &shared->status, 0) == 0);
    SUCCEEDS_BESIDE_KERNEL(readlinkat(AT_FDCWD, "/proc/self", shared->text, sizeof shared->text) > 0);
    SUCCEEDS_BESIDE_KERNEL(getcwd(shared->text, sizeof shared->text));
    errno = EDOM;
    SUCCEEDS_BESIDE_KERNEL(uname(&shared->system) == 0 && errno == EDOM);
    SUCCEEDS_BESIDE_KERNEL(uname((struct utsname *)8) == -1 && errno == EFAULT);
}

// What such a call takes from a queue would be lost if it failed, so a second try could not make up for it.
SCENARIO(events_arrive_in_neighbours) {
    SHARED_BLOCK(int ends[2]; int status; eventfd_t count; struct pollfd file; fd_set files;
                 struct epoll_event event; struct timespec pause; siginfo_t signal;);
    SUCCEEDS_BESIDE_KERNEL(pipe(shared->ends) == 0);
    int counter = eventfd(7, EFD_NONBLOCK);
    int poller = epoll_create1(0);
    shared->file = (struct pollfd){counter, POLLIN};
    shared->event.events = EPOLLIN | EPOLLONESHOT;
    FD_SET(counter, &shared->files);
    SUCCEEDS_BESIDE_KERNEL(poll(&shared->file, 1, 0) == 1);
    SUCCEEDS_BESIDE_KERNEL(ppoll(&shared->file, 1, &shared->pause, NULL) == 1);
    SUCCEEDS_BESIDE_KERNEL(select(counter + 1, &shared->files, NULL, NULL, NULL) == 1);
    SUCCEEDS_BESIDE_KERNEL(pselect(counter + 1, &shared->files, NULL, NULL, NULL, NULL) == 1);
    SUCCEEDS_BESIDE_KERNEL(epoll_ctl(poller, EPOLL_CTL_ADD, counter, &shared->event) == 0);
    SUCCEEDS_BESIDE_KERNEL(epoll_wait(poller, &shared->event, 1, 0) == 1);
    SUCCEEDS_BESIDE_KERNEL(eventfd_read(counter, &shared->count) == 0 && shared->count == 7);
    SUCCEEDS_BESIDE_KERNEL(nanosleep(&shared->pause, NULL) == 0);
    SUCCEEDS_BESIDE_KERNEL(clock_nanosleep(CLOCK_MONOTONIC, 0, &shared->pause, NULL) == 0);

    pid_t child = fork();
    if (child == 0) _exit(3);
    SUCCEEDS_BESIDE_KERNEL(waitpid(child, &shared->status, 0) == child && WEXITSTATUS(shared->status) == 3);

    sigset_t awaited;
    sigemptyset(&awaited);
    sigaddset(&awaited, SIGUSR1);
    if (pthread_sigmask(SIG_BLOCK, &awaited, NULL) || raise(SIGUSR1)) abort();
    SUCCEEDS_BESIDE_KERNEL(sigtimedwait(&awaited, &shared->signal, &(struct timespec){0}) == SIGUSR1);
}

SCENARIO(queues_and_timers_use_neighbours) {
    SHARED_BLOCK(char name[32]; char message[8]; unsigned priority; struct mq_attr limits;
                 struct itimerspec time;);
    (void)snprintf(shared->name, sizeof shared->name, "/cudaguard-%d", getpid());
    shared->limits = (struct mq_attr){.mq_maxmsg = 1, .mq_msgsize = sizeof shared->message};
    mqd_t queue;
    SUCCEEDS_BESIDE_KERNEL(
        (queue = mq_open(shared->name, O_CREAT | O_RDWR | O_NONBLOCK, 0600, &shared->limits)) >= 0);
    SUCCEEDS_BESIDE_KERNEL(mq_unlink(shared->name) == 0);
    SUCCEEDS_BESIDE_KERNEL(mq_send(queue, shared->message, sizeof shared->message, 3) == 0);
    SUCCEEDS_BESIDE_KERNEL(mq_getattr(queue, &shared->limits) == 0);
    SUCCEEDS_BESIDE_KERNEL(mq_receive(queue, shared->message, sizeof shared->message, &shared->priority) > 0);
    timer_t timer;
    if (timer_create(CLOCK_MONOTONIC, &(struct sigevent){.sigev_notify = SIGEV_NONE}, &timer) != 0) abort();
    SUCCEEDS_BESIDE_KERNEL(timer_settime(timer, 0, &shared->time, NULL) == 0);
    SUCCEEDS_BESIDE_KERNEL(timer_gettime(timer, &shared->time) == 0);
}

SCENARIO(scheduling_uses_neighbours) {
    SHARED_BLOCK(cpu_set_t cores; struct sched_param priority; struct tms used; char name[16];);
    SUCCEEDS_BESIDE_KERNEL(sched_getaffinity(0, sizeof shared->cores, &shared->cores) == 0);
    SUCCEEDS_BESIDE_KERNEL(pthread_setaffinity_np(pthread_self(), sizeof shared->cores, &shared->cores) == 0);
    SUCCEEDS_BESIDE_KERNEL(sched_getparam(0, &shared->priority) == 0);
    SUCCEEDS_BESIDE_KERNEL(times(&shared->used) != -1);
    SUCCEEDS_BESIDE_KERNEL(pthread_getname_np(pthread_self(), shared->name, sizeof shared->name) == 0);
    strcpy(shared->name, "true");
    pid_t child;
    int status;
    SUCCEEDS_BESIDE_KERNEL(
        posix_spawnp(&child, "true", NULL, NULL, (char *[]){shared->name, NULL}, (char *[]){NULL}) == 0 &&
        waitpid(child, &status, 0) == child && status == 0);
}

// The sockets are unnamed ones of this process.
SCENARIO(addresses_lie_beside_kernels_output) {
    SHARED_BLOCK(struct sockaddr_un address, peer; socklen_t length; int option; struct msghdr message;
                 struct iovec part;);
    struct sockaddr *address = (struct sockaddr *)&shared->address;
    struct sockaddr *peer = (struct sockaddr *)&shared->peer;
    int server = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK, 0);
    int client = socket(AF_UNIX, SOCK_SEQPACKET, 0);
    int accepted;
    shared->address.sun_family = AF_UNIX;
    shared->length = sizeof shared->address;
    SUCCEEDS_BESIDE_KERNEL(bind(server, address, sizeof(sa_family_t)) == 0 && listen(server, 1) == 0);
    SUCCEEDS_BESIDE_KERNEL(getsockname(server, address, &shared->length) == 0);
    socklen_t length = shared->length;
    SUCCEEDS_BESIDE_KERNEL(connect(client, address, length) == 0);
    SUCCEEDS_BESIDE_KERNEL((accepted = accept(server, peer, &shared->length)) >= 0);
    SUCCEEDS_BESIDE_KERNEL(setsockopt(client, SOL_SOCKET, SO_PASSCRED, &shared->option, sizeof(int)) == 0);
    SUCCEEDS_BESIDE_KERNEL(getsockopt(client, SOL_SOCKET, SO_TYPE, &shared->option, &length) == 0);

    shared->part = (struct iovec){host, BYTES};
    shared->message = (struct msghdr){.msg_iov = &shared->part, .msg_iovlen = 1};
    MOVES_BESIDE_KERNEL(sendmsg(accepted, &shared->message, 0));
    MOVES_BESIDE_KERNEL(writev(accepted, &shared->part, 1));
    MOVES_BESIDE_KERNEL(recvfrom(client, host, BYTES, MSG_DONTWAIT, peer, &shared->length));
    struct msghdr message = {peer, sizeof shared->peer, &(struct iovec){host, BYTES}, 1};
    MOVES_BESIDE_KERNEL(recvmsg(client, &message, MSG_DONTWAIT));
}

// A request may also point to further memory, as a camera's does to its frame.
SCENARIO(device_requests_use_neighbours) {
    SHARED_BLOCK(int waiting; struct flock lock; struct ifreq interfaces[16];);
    struct ifconf list = {sizeof shared->interfaces, .ifc_req = shared->interfaces};
    FILE *file = tmpfile();
    int ends[2];
    if (!file || socketpair(AF_UNIX, SOCK_STREAM, 0, ends) || write(ends[1], "ab", 2) != 2) abort();
    SUCCEEDS_BESIDE_KERNEL(ioctl(ends[0], FIONREAD, &shared->waiting) == 0 && shared->waiting == 2);
    SUCCEEDS_BESIDE_KERNEL(syscall(SYS_ioctl, ends[0], FIONREAD, &shared->waiting) == 0);
    SUCCEEDS_BESIDE_KERNEL(ioctl(ends[0], SIOCGIFCONF, &list) == 0);
    SUCCEEDS_BESIDE_KERNEL(fcntl(fileno(file), F_GETLK, &shared->lock) == 0);
    (void)fclose(file);
}

// An unbuffered stream hands on the caller's own text, and a buffered one the buffer that it was given.
SCENARIO(texts_lie_beside_kernels_output) {
    SHARED_BLOCK(char text[16]; char buffer[BUFSIZ];);
    FILE *unbuffered = tmpfile();
    FILE *buffered = tmpfile();
    if (!unbuffered || !buffered || setvbuf(unbuffered, NULL, _IONBF, 0)) abort();
    strcpy(shared->text, "exit 3");
    SUCCEEDS_BESIDE_KERNEL(fputs(shared->text, unbuffered) != EOF);
    SUCCEEDS_BESIDE_KERNEL(WEXITSTATUS(system(shared->text)) == 3); // NOLINT(cert-env33-c)
    strcpy(shared->text, "/dev/null");
    SUCCEEDS_BESIDE_KERNEL(freopen(shared->text, "r", stdin));
    if (setvbuf(buffered, shared->buffer, _IOFBF, BUFSIZ) || fputc('a', buffered) == EOF) abort();
    SUCCEEDS_BESIDE_KERNEL(fflush(buffered) == 0);
    (void)fclose(unbuffered);
    (void)fclose(buffered);
}

static void *await_input(void *file) { return (void *)(long)poll(file, 1, -1); }

SCENARIO(thread_polls_into_neighbours) {
    SHARED_BLOCK(struct pollfd file;);
    pthread_t thread;
    void *ready;
    if (pipe(pipe_ends) != 0) abort();
    shared->file = (struct pollfd){pipe_ends[0], POLLIN};
    pthread_create(&thread, NULL, await_input, &shared->file);
    usleep(100000);
    SUCCEEDS_BESIDE_KERNEL(write(pipe_ends[1], "a", 1) == 1 && pthread_join(thread, &ready) == 0 &&
                           (long)ready == 1);
}
