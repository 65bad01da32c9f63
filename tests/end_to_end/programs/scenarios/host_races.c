// For races between the host and the GPU.
#include "scenario.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/uio.h>
#include <unistd.h>
#if __GLIBC_PREREQ(2, 25)
#include <sys/random.h>
#endif

static void wait_unless_faulty(void) {
    if (!faulty) cuStreamSynchronize(NULL);
}

SCENARIO(host_reads_download) {
    int *values = pinned_ints(COUNT);
    FILL(block, 1, COUNT);
    cuMemcpyDtoHAsync(values, block, BYTES, NULL); // earlier
    wait_unless_faulty();
    if (values[COUNT - 1] != 7) abort(); // later
}

SCENARIO(host_overwrites_download) {
    int *values = pinned_ints(COUNT);
    cuMemcpyDtoHAsync(values, block, BYTES, NULL); // earlier
    wait_unless_faulty();
    values[1] = 1; // later
}

// The twin only reads the source.
SCENARIO(host_changes_upload) {
    int *values = pinned_ints(COUNT);
    cuMemcpyAsync(block, (CUdeviceptr)values, BYTES, NULL); // earlier
    *host = values[0];
    if (faulty) values[0] = 1; // later
}

SCENARIO(host_saves_download) {
    int *values = pinned_ints(COUNT);
    int ends[2];
    if (pipe(ends) != 0) abort();
    cuMemcpyDtoHAsync(values, block, BYTES, NULL); // earlier
    wait_unless_faulty();
    if (write(ends[1], values, BYTES) != BYTES) abort(); // later
}

// The twin reads the first word after the copy, on a page that the copy shares.
SCENARIO(host_reads_part_of_block) {
    enum { COPIED = 2500 };
    int *values = pinned_ints(COPIED + COUNT);
    CUdeviceptr source;
    cuMemAlloc(&source, COPIED * sizeof(int));
    cuMemcpyDtoHAsync(values, source, COPIED * sizeof(int), NULL); // earlier
    *host = values[faulty ? COPIED / 2 : COPIED];                  // later
    cuMemFree(source);
}

// No word on the line makes this a polling loop.
SCENARIO(host_reads_download_in_a_loop) {
    int *values = pinned_ints(COUNT);
    volatile int atomic_sum = 0;
    int i = 0;
    cuMemcpyDtoHAsync(values, block, BYTES, NULL); // earlier
    wait_unless_faulty();
    while (i < COUNT) atomic_sum += values[i++]; // later
    (void)atomic_sum;
}

SCENARIO(host_reads_download_on_some_turns) {
    int *values = pinned_ints(COUNT);
    bool ok = true;
    cuMemcpyDtoHAsync(values, block, BYTES, NULL); // earlier
    wait_unless_faulty();
    for (int i = 0; i < COUNT; i++) ok = ok && values[i] == 7; // later
    *host = ok;
}

SCENARIO(host_reads_kernels_output) {
    int *values = pinned_ints(COUNT);
    FILL((CUdeviceptr)values, 1, COUNT); // earlier
    FILL(block, 1, COUNT);
    wait_unless_faulty();
    *host = values[COUNT - 1]; // later
}

// The twin reads only what the kernel leaves alone.
SCENARIO(host_reads_beside_kernels_output) {
    int *values = pinned_ints(COUNT);
    POKE((CUdeviceptr)values, 9); // earlier
    *host = values[8] + values[10];
    *host = values[faulty ? 9 : 11]; // later
}

// The program ends with no wait at all.
SCENARIO(host_reads_end_of_large_output) {
    enum { INTS = 2 << 20 };
    int *values = pinned_ints(INTS);
    POKE((CUdeviceptr)values, INTS - 1); // earlier
    wait_unless_faulty();
    *host = values[INTS - 1]; // later
}

// It reads one word in a loop, but each turn starts the kernel again.
SCENARIO(host_tests_for_convergence) {
    int *changed = pinned_ints(1);
    do {
        POKE((CUdeviceptr)changed, 0); // earlier
        wait_unless_faulty();
    } while (*changed == 0); // later
}

SCENARIO(host_reads_late_in_a_loop) {
    int *values = pinned_ints(COUNT);
    for (long step = 0; step < 50; step++) {
        POKE((CUdeviceptr)values, step); // earlier
        if (step < 49 || !faulty) cuStreamSynchronize(NULL);
        *host = values[step]; // later
    }
}

static int load(const int *word) { return *word; }

static CUstream new_stream(void) {
    CUstream stream = NULL;
    cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING);
    return stream;
}

// The poll covers its own stream, and no other.
SCENARIO(host_polls_one_stream) {
    int *values = pinned_ints(COUNT);
    int *status = pinned_ints(COUNT);
    int *other = pinned_ints(COUNT);
    CUstream stream = new_stream();
    FILL(block, 1, COUNT);
    cuCtxSynchronize();
    cuMemcpyDtoHAsync(other, block, BYTES, NULL); // earlier
    cuMemcpyDtoHAsync(values, block, BYTES, stream);
    cuMemcpyDtoHAsync(status, block, BYTES, stream);
    for (int *flag = status + 3;;)
        if (load(flag) == 7) break;
    *host = values[1];
    wait_unless_faulty();
    *host = other[1]; // later
}

// What follows the wait may be ordered after anything. Other streams are still judged.
SCENARIO(host_races_beside_wait_for_value) {
    int *values = pinned_ints(COUNT);
    int *flag = pinned_ints(1);
    CUdeviceptr shared;
    CUstream stream = new_stream();
    cuMemAlloc(&shared, BYTES);
    cuStreamWaitValue32(stream, (CUdeviceptr)flag, 1, 0);
    cuMemcpyDtoHAsync(pinned_ints(COUNT), shared, BYTES, stream);
    cuMemsetD8Async(shared, 1, BYTES, NULL);
    cuMemcpyDtoHAsync(values, block, BYTES, NULL); // earlier
    wait_unless_faulty();
    *host = values[1]; // later
}

static void *read_without_signals(void *values) {
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, NULL);
    *host = ((int *)values)[faulty ? 0 : 1]; // later
    pthread_sigmask(SIG_BLOCK, NULL, &all);
    if (!sigismember(&all, SIGSEGV)) abort();
    return NULL;
}

SCENARIO(thread_without_signals_reads) {
    int *values = pinned_ints(COUNT);
    pthread_t thread;
    POKE((CUdeviceptr)values, 0); // earlier
    pthread_create(&thread, NULL, read_without_signals, values);
    pthread_join(thread, NULL);
}

static int *for_handler;
static int sink;

static void count_and_write(int number) {
    for_handler[1] += number;
    if (write(sink, for_handler + 1, sizeof(int)) != sizeof(int)) abort();
}

// A timer's handler, with every signal blocked, uses the words beside a kernel's output at any moment.
SCENARIO(handler_uses_neighbours) {
    struct sigaction action = {.sa_handler = count_and_write, .sa_flags = SA_RESTART};
    for_handler = pinned_ints(COUNT);
    sink = open("/dev/null", O_WRONLY);
    sigfillset(&action.sa_mask);
    sigaction(SIGALRM, &action, NULL);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 200}, {0, 200}}, NULL);
    for (int step = 0; step < 1000; step++) {
        LAUNCH(FILL_KERNEL, 1, 1, &for_handler, &step);
        for (int i = 1; i < 9; i++) *host = for_handler[i];
        if (write(sink, for_handler + 2, sizeof(int)) != sizeof(int)) abort();
        cuCtxSynchronize();
    }
    sigaction(SIGALRM, NULL, &action);
    if (!sigismember(&action.sa_mask, SIGSEGV)) abort();
}

#define MOVES_BESIDE_KERNEL(call)                                                                            \
    do {                                                                                                     \
        POKE((CUdeviceptr)values, 0);                                                                        \
        if ((size_t)(call) != BYTES) abort();                                                                \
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

SCENARIO(host_polls_kernels_flag) {
    int *values = pinned_ints(COUNT);
    int *flag = pinned_ints(1);
    FILL((CUdeviceptr)values, 1, COUNT);
    POKE((CUdeviceptr)flag, 0);
    while (!load(flag)) sched_yield();
    *host = values[1];
}

static CUevent recorded_event(void) {
    CUevent event = NULL;
    cuEventCreate(&event, 0);
    cuEventRecord(event, NULL);
    return event;
}

SCENARIO(time_asked_early) {
    float time = 0;
    CUevent start = recorded_event();
    CUevent stop = recorded_event();
    cuEventSynchronize(faulty ? start : stop);
    cuEventElapsedTime(&time, start, stop); // early
    cuCtxSynchronize();
}

// Success also says that the download before the event is over.
SCENARIO(time_polled) {
    float time = 0;
    int *values = pinned_ints(COUNT);
    CUevent start = recorded_event();
    cuMemcpyDtoHAsync(values, block, BYTES, NULL);
    CUevent stop = recorded_event();
    while (cuEventElapsedTime(&time, start, stop) == CUDA_ERROR_NOT_READY) continue;
    *host = values[0];
}
