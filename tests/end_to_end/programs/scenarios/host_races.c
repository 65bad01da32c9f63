// For races between the host and the GPU.
#include "scenario.h"

#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <sys/time.h>
#include <unistd.h>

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

SCENARIO(host_prints_kernels_output) {
    int *values = pinned_ints(COUNT);
    POKE((CUdeviceptr)values, 0); // earlier
    wait_unless_faulty();
    if (puts((char *)values) == EOF) abort(); // later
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
