// clean: Memory is shared with a process that does not run under cudaguard, and is the only one to write it.
#include "check.h"

#include <sys/wait.h>
#include <unistd.h>

__global__ void set(int *value, int to) { *value = to; }

int open_and_write() {
    cudaIpcMemHandle_t handle;
    int *shared;
    REQUIRE(read(STDIN_FILENO, &handle, sizeof handle) == sizeof handle);
    CHECK(cudaIpcOpenMemHandle((void **)&shared, handle, cudaIpcMemLazyEnablePeerAccess));
    set<<<1, 1>>>(shared, 0);
    set<<<1, 1>>>(shared + 1, 7);
    CHECK(cudaDeviceSynchronize());
    return cudaIpcCloseMemHandle(shared);
}

int main(int argc, char **argv) {
    if (argc == 2) return open_and_write();
    cudaIpcMemHandle_t handle;
    int *shared, *other, ends[2], status = -1;
    CHECK(cudaMalloc(&shared, 4096));
    CHECK(cudaMalloc(&other, 4096));
    CHECK(cudaMemset(other, 0, 4096));
    CHECK(cudaIpcGetMemHandle(&handle, shared));
    CHECK(pipe(ends));
    REQUIRE(write(ends[1], &handle, sizeof handle) == sizeof handle);
    if (fork() == 0) {
        dup2(ends[0], STDIN_FILENO);
        unsetenv("LD_PRELOAD");
        execl("/proc/self/exe", argv[0], "open", (char *)NULL);
    }
    wait(&status);
    print_result(status == 0 && all_equal(shared, 1, 0) && all_equal(shared + 1, 1, 7));
}
