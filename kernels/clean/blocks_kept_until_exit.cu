// clean: Blocks that are never freed are no leak while a pointer remains, in a vector or only on the
//   device.
#include "check.h"

const int N = 1024;
const size_t BYTES = N * sizeof(int);

__global__ void fill(int *values, int n, int value) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) values[i] = value;
}

// Its destructor frees the list of pointers before the process ends.
std::vector<void *> blocks;
__device__ int *rows[200];

__global__ void sum_rows(int *sum) { atomicAdd(sum, rows[threadIdx.x][0]); }

int main() {
    for (int i = 0; i < 2000; i++) {
        void *device, *pitched, *ordered, *managed, *pinned;
        size_t pitch;
        CHECK(cudaMalloc(&device, BYTES));
        CHECK(cudaMallocPitch(&pitched, &pitch, 100, 4));
        CHECK(cudaMallocAsync(&ordered, BYTES, 0));
        CHECK(cudaMallocManaged(&managed, BYTES));
        CHECK(cudaMallocHost(&pinned, BYTES));
        blocks.insert(blocks.end(), {device, pitched, ordered, managed, pinned});
    }
    for (int i = 0; i < 200; i++) {
        int *d_row;
        CHECK(cudaMalloc(&d_row, BYTES));
        fill<<<N / 256, 256>>>(d_row, N, 7);
        CHECK(cudaMemcpyToSymbol(rows, &d_row, sizeof(d_row), i * sizeof(d_row)));
    }
    int *d_sum = (int *)blocks[0];
    CHECK(cudaMemset(d_sum, 0, sizeof(int)));
    sum_rows<<<1, 200>>>(d_sum);
    REQUIRE(all_equal(d_sum, 1, 200 * 7));
    puts("result ok");
    return 0;
}
