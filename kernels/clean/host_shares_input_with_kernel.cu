// clean: While a kernel reads an input through a plain pointer, the host reads it too: in a thread that
//   blocks all signals, in a signal handler, and through several system calls. The input is pinned, or
//   managed with each kind of advice.
#include "streams.h"
#include <signal.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/uio.h>
#include <thread>
#include <unistd.h>

const ssize_t SAVED = 4096;
int *input, file;

__global__ void twice(int *from, int *to) { to[thread_index()] = 2 * from[thread_index()]; }

void read_without_signals() {
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, NULL);
    REQUIRE(input[5] == 3);
}

void save_on_signal(int) { REQUIRE(input[9] == 3 && pwrite(file, input, SAVED, 0) == SAVED); }

template <class Use> void during_kernel(Use use) {
    ManagedInts output;
    twice<<<BLOCKS, THREADS>>>(input, output);
    REQUIRE(use());
    CHECK(cudaDeviceSynchronize());
    REQUIRE(host_equal(output, N, 6));
}

void share(int *values) {
    int ends[2];
    iovec part = {input = values, SAVED};
    FILE *stream = tmpfile();
    setvbuf(stream, NULL, _IONBF, 0);
    CHECK(socketpair(AF_UNIX, SOCK_DGRAM, 0, ends));
    during_kernel([] { return std::thread(read_without_signals).join(), true; });
    during_kernel([] { return raise(SIGALRM) == 0; });
    during_kernel([&] { return sendto(ends[0], input, SAVED, 0, NULL, 0) == SAVED; });
    during_kernel([&] { return pwritev(file, &part, 1, 0) == SAVED; });
    during_kernel([&] { return fwrite_unlocked(input, 1, SAVED, stream) == SAVED; });
    during_kernel([] { return syscall(SYS_write, file, input, SAVED) == SAVED; });
}

// The driver then maps the pages for the host while it serves the GPU's faults.
void share_advised(cudaMemoryAdvise advice) {
    ManagedInts values(3);
#if CUDART_VERSION >= 13000
    CHECK(cudaMemAdvise(input = values, BYTES, advice, {cudaMemLocationTypeHost}));
#else
    CHECK(cudaMemAdvise(input = values, BYTES, advice, cudaCpuDeviceId));
#endif
    during_kernel([] { return true; });
    fill<<<BLOCKS, THREADS>>>(values, 4);
    CHECK(cudaDeviceSynchronize());
    REQUIRE(host_equal(values, N, 4));
}

// The handler's write() interrupts the program's, while an upload has not been waited for.
void write_during_upload() {
    PinnedInts source(3);
    DeviceInts values;
    itimerval often = {{0, 500}, {0, 500}}, never = {};
    CHECK(cudaMemcpyAsync(values, input = source, BYTES, cudaMemcpyHostToDevice));
    CHECK(setitimer(ITIMER_REAL, &often, NULL));
    for (int i = 0; i < 20000; i++) REQUIRE(pwrite(file, source, 1, 0) == 1);
    CHECK(setitimer(ITIMER_REAL, &never, NULL));
    REQUIRE(ends_as(values, 3));
}

int main() {
    struct sigaction action = {};
    action.sa_handler = save_on_signal;
    action.sa_flags = SA_RESTART;
    sigfillset(&action.sa_mask);
    CHECK(sigaction(SIGALRM, &action, NULL));
    file = fileno(tmpfile());
    share(ManagedInts(3));
    share(PinnedInts(3));
    share_advised(cudaMemAdviseSetReadMostly);
    share_advised(cudaMemAdviseSetPreferredLocation);
    share_advised(cudaMemAdviseSetAccessedBy);
    write_during_upload();
    puts("result ok");
}
