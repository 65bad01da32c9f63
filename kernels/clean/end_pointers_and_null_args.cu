// clean: Kernel arguments are one-past-the-end pointers (which may equal a freed neighbour or unmapped
//   memory), empty ranges and NULL optional buffers.
#include "check.h"
#include <vector>

__global__ void fill_range(int *first, int *last, int value, const int *optional_bias, int *optional_count) {
    for (long i = blockIdx.x * blockDim.x + threadIdx.x; i < last - first; i += gridDim.x * blockDim.x) {
        first[i] = value + (optional_bias ? *optional_bias : 0);
        if (optional_count) atomicAdd(optional_count, 1);
    }
}

__global__ void bump_tail(int *end) { end[-1 - (int)threadIdx.x] += 1; }

int main() {
    bool ok = true;
    for (int n : {100, 128, 1024, 512 * 1024}) {
        int *d_data, *d_neighbour, *d_extra;
        CHECK(cudaMalloc(&d_data, n * sizeof(int)));
        CHECK(cudaMalloc(&d_neighbour, n * sizeof(int)));
        CHECK(cudaMalloc(&d_extra, 2 * sizeof(int)));
        CHECK(cudaFree(d_neighbour));
        int extra[2] = {10, 0};
        CHECK(cudaMemcpy(d_extra, extra, sizeof(extra), cudaMemcpyHostToDevice));

        int *middle = d_data + n / 2, *end = d_data + n;
        fill_range<<<8, 128>>>(d_data, middle, 1, NULL, NULL);
        fill_range<<<8, 128>>>(middle, end, 1, d_extra, d_extra + 1);
        fill_range<<<8, 128>>>(end, end, 99, NULL, NULL);
        fill_range<<<8, 128>>>(NULL, NULL, 99, NULL, NULL);
        bump_tail<<<1, 32>>>(end);
        CHECK(cudaGetLastError());

        std::vector<int> data(n);
        CHECK(cudaMemcpy(data.data(), d_data, n * sizeof(int), cudaMemcpyDeviceToHost));
        CHECK(cudaMemcpy(extra, d_extra, sizeof(extra), cudaMemcpyDeviceToHost));
        ok = ok && extra[1] == n / 2;
        for (int i = 0; i < n; i++) ok = ok && data[i] == (i < n / 2 ? 1 : 11) + (i >= n - 32);
        CHECK(cudaFree(d_data));
        CHECK(cudaFree(d_extra));
    }
    puts(ok ? "result ok" : "result WRONG");
    return !ok;
}
