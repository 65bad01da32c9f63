// fault: Threads of one launch read and write the same global memory with nothing to order them.
// options: instrument=all
// expect: warning[kernel-race]
// says: of smooth has a race on #
// says: of count_in_one_warp has a race
// says: of keep_largest has a race
// says: of clear_and_add has a race
// says: of add_then_read has a race
// says: of add_to_variable has a race on the variable total
// says: of through_a_struct has a race
// says: of transpose has a race
// says: of shift_large has a race
// says: of scan_in_block has a race
// says: of rows_overlap has a race
// says: of narrow_atomic has a race
// says: put __threadfence() between the write and that atomic
#include "arrays.h"

#ifdef FIXED
const bool IS_FIXED = true;
#else
const bool IS_FIXED = false;
#endif

const int N = 1024, BLOCK = 256, SIDE = 2048;

__device__ int thread_number() { return blockIdx.x * blockDim.x + threadIdx.x; }

__global__ void smooth(const int *depth, int *next) {
    int i = thread_number();
    int value = depth[(i + N - 1) % N] + depth[i] + depth[(i + 1) % N]; // BUG-DEVICE
    __syncthreads();
    next[i] = value; // BUG-DEVICE
}

// Only the cells where two blocks meet are at risk, in a buffer that is checked in part.
__global__ void shift_large(const int *in, int *out) {
    int i = thread_number(), value = i > 0 ? in[i - 1] : 0;
    __syncthreads();
    out[i] = value + 1;
}

__global__ void count_in_one_warp(int *count) {
    if (IS_FIXED)
        atomicAdd(count, 1);
    else
        ++*count;
}

__global__ void keep_largest(const int *in, int *largest) {
    int value = in[thread_number()];
    if (value <= *largest) return;
    if (IS_FIXED)
        atomicMax(largest, value);
    else
        *largest = value;
}

__global__ void clear_and_add(int *sum) {
    if (!IS_FIXED && thread_number() == 0) *sum = 0;
    __syncthreads();
    atomicAdd(sum, 1);
}

__global__ void add_then_read(int *sum, int *out) {
    atomicAdd(sum, 1);
    __syncthreads();
    out[thread_number()] = *sum;
}

__device__ float total;

__global__ void add_to_variable() {
    if (threadIdx.x > 0) return;
    if (IS_FIXED)
        atomicAdd(&total, 1);
    else
        total += 1;
}

struct Histogram {
    int size, *bins;
};

__global__ void through_a_struct(const Histogram *histogram) {
    int *bin = &histogram->bins[thread_number() % histogram->size];
    if (IS_FIXED)
        atomicAdd(bin, 1);
    else
        *bin += 1;
}

__global__ void transpose(const int *in, int *out) {
    int x = thread_number(), y = blockIdx.y;
    out[x * SIDE + y] = in[y * SIDE + x] + 1;
}

__global__ void scan_in_block(int *values) {
    for (int t = threadIdx.x, step = 1; step < BLOCK; step *= 2) {
        int before = t >= step ? values[t - step] : 0;
        if (IS_FIXED) __syncthreads();
        values[t] += before;
        __syncthreads();
    }
}

__global__ void rows_overlap(int *out, int width) { out[blockIdx.x * width + threadIdx.x] = blockIdx.x; }

__global__ void narrow_atomic(int *sum) { IS_FIXED ? atomicAdd(sum, 1) : atomicAdd_block(sum, 1); }

__global__ void last_block_sums(int *partial, int *tickets, int *sum) {
    partial[blockIdx.x] = blockIdx.x + 5;
    if (IS_FIXED) __threadfence();
    if (atomicAdd(tickets, 1) != gridDim.x - 1) return;
    if (IS_FIXED) __threadfence();
    for (int i = 0; i < gridDim.x; i++) *sum += partial[i];
}

int main() {
    std::vector<int> rising(N);
    for (int i = 0; i < N; i++) rising[i] = i;
    DeviceArray<int> in(rising), ones(N, 1), out(N, 0), sums(7, 0), bins(4, 0), steps(BLOCK, 1);
    DeviceArray<int> matrix(SIDE * SIDE, 1), turned(SIDE * SIDE, 0);
    DeviceArray<Histogram> histogram(1, {4, bins.data});

    smooth<<<N / BLOCK, BLOCK>>>(ones.data, IS_FIXED ? out.data : ones.data);
    bool ok = out.holds_only(3);
    count_in_one_warp<<<1, 32>>>(sums.data);
    keep_largest<<<N / BLOCK, BLOCK>>>(in.data, sums.data + 1);
    clear_and_add<<<N / BLOCK, BLOCK>>>(sums.data + 2);
    add_then_read<<<IS_FIXED ? 1 : 2, IS_FIXED ? 512 : 256>>>(sums.data + 3, out.data);
    add_to_variable<<<N, 32>>>();
    through_a_struct<<<N / BLOCK, BLOCK>>>(histogram.data);
    transpose<<<dim3(SIDE / BLOCK, SIDE), BLOCK>>>(matrix.data, IS_FIXED ? turned.data : matrix.data);
    shift_large<<<SIDE * SIDE / 1024, 1024>>>(turned.data, IS_FIXED ? matrix.data : turned.data);
    scan_in_block<<<1, BLOCK>>>(steps.data);
    rows_overlap<<<N / BLOCK, BLOCK>>>(out.data, IS_FIXED ? BLOCK : BLOCK - 1);
    narrow_atomic<<<N / BLOCK, BLOCK>>>(sums.data + 4);
    last_block_sums<<<4, 1>>>(in.data, sums.data + 5, sums.data + 6);
    print_result(ok && sums.download() == std::vector<int>{32, N - 1, N, 512, N, 4, 26} &&
                 bins.holds_only(N / 4) && turned.holds_only(2) && steps.download().back() == BLOCK &&
                 out.download()[BLOCK - 1] == 0);
}
