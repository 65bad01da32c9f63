// clean: The child uses memory it never allocated, the parent reads memory it never wrote, and shifting or
//   remapping allocations breaks the IPC handle.
#include "check.h"
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

const int N = 256;

__global__ void square_into_second_half(int *v) { v[N + threadIdx.x] = v[threadIdx.x] * v[threadIdx.x]; }

int child(const char *hex) {
    cudaIpcMemHandle_t handle;
    for (size_t i = 0; i < sizeof(handle); i++) sscanf(hex + 2 * i, "%2hhx", (unsigned char *)&handle + i);
    int *d_shared;
    CHECK(cudaIpcOpenMemHandle((void **)&d_shared, handle, cudaIpcMemLazyEnablePeerAccess));
    square_into_second_half<<<1, N>>>(d_shared);
    CHECK(cudaGetLastError());
    CHECK(cudaDeviceSynchronize());
    CHECK(cudaIpcCloseMemHandle(d_shared));
    return 0;
}

int main(int argc, char **argv) {
    if (argc == 3 && strcmp(argv[1], "--child") == 0) return child(argv[2]);

    int values[N], *d_shared;
    for (int i = 0; i < N; i++) values[i] = i;
    CHECK(cudaMalloc(&d_shared, 2 * sizeof(values)));
    CHECK(cudaMemcpy(d_shared, values, sizeof(values), cudaMemcpyHostToDevice));
    CHECK(cudaDeviceSynchronize());
    cudaIpcMemHandle_t handle;
    memset(&handle, 0, sizeof(handle));
    CHECK(cudaIpcGetMemHandle(&handle, d_shared));
    char hex[2 * sizeof(handle) + 1];
    for (size_t i = 0; i < sizeof(handle); i++)
        snprintf(hex + 2 * i, 3, "%02x", ((unsigned char *)&handle)[i]);

    pid_t pid = fork();
    if (pid == 0) {
        execl("/proc/self/exe", argv[0], "--child", hex, (char *)NULL);
        _exit(127);
    }
    int status = -1;
    bool ok = pid > 0 && waitpid(pid, &status, 0) == pid && status == 0;

    CHECK(cudaMemcpy(values, d_shared + N, sizeof(values), cudaMemcpyDeviceToHost));
    for (int i = 0; i < N; i++) ok = ok && values[i] == i * i;
    CHECK(cudaFree(d_shared));
    puts(ok ? "result ok" : "result WRONG");
    return !ok;
}
