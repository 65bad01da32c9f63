// clean: Calls fail on purpose and are handled, the program relies on cudaGetLastError's state, and
//   cudaDeviceReset releases memory whose addresses are then reused.
#include "check.h"
#include <vector>

__global__ void iota(int *v, int n, int first) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) v[i] = first + i;
}

bool use_and_reset(int first) {
    const int n = 4096;
    bool ok = true;

    // Try a configured device that is not there, then fall back.
    if (cudaSetDevice(63) != cudaSuccess) {
        ok = ok && cudaGetLastError() == cudaErrorInvalidDevice;
        CHECK(cudaSetDevice(0));
    }

    // Ask for a huge arena and shrink until the request succeeds.
    int *d_arena = NULL;
    size_t bytes = (size_t)1 << 50;
    while (cudaMalloc(&d_arena, bytes) != cudaSuccess) {
        ok = ok && cudaGetLastError() != cudaSuccess;
        bytes >>= 10;
        if (bytes == (size_t)1 << 30) bytes >>= 10;
        if (bytes < n * sizeof(int)) return false;
    }
    CHECK(cudaGetLastError());

    // Find the widest block that launches.
    int threads = 4096;
    for (; threads >= 32; threads /= 2) {
        iota<<<n / threads, threads>>>(d_arena, n, first);
        if (cudaGetLastError() == cudaSuccess) break;
    }
    ok = ok && threads == 1024;

    std::vector<int> v(n);
    cudaPointerAttributes attributes;
    CHECK(cudaPointerGetAttributes(&attributes, v.data()));
    ok = ok && attributes.type == cudaMemoryTypeUnregistered;
    CHECK(cudaMemcpy(v.data(), d_arena, n * sizeof(int), cudaMemcpyDeviceToHost));
    for (int i = 0; i < n; i++) ok = ok && v[i] == first + i;
    CHECK(cudaDeviceReset());
    return ok;
}

int main() {
    bool ok = use_and_reset(100) && use_and_reset(7000);
    puts(ok ? "result ok" : "result WRONG");
    return !ok;
}
