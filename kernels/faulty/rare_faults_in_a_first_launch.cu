// fault: A race or an unwritten word occurs in just one block of many, or in one late turn of a loop.
// options: instrument=all
// expect: warning[kernel-race]
// says: of across_a_barrier has a race
// says: of across_a_warp_sync has a race
// says: of through_an_alias has a race
// says: of in_a_loop has a race
// says: of late_collision has a race
// says: of one_unwritten_input reads
// says: of one_unwritten_scalar reads
// says: of late_unwritten_tile reads
// says: of late_unwritten_column reads
#include "arrays.h"
#include "twins/choose.h"

const int BLOCKS = 1 << 16, THREADS = 64, RARE_BLOCK = 40001, TURNS = 100, LATE_TURN = 77;

__global__ void across_a_barrier(int *cell) {
    if (blockIdx.x != RARE_BLOCK) return;
    if (threadIdx.x == 0) *cell = 1; // BUG-DEVICE
    FIX(__syncthreads());
    if (threadIdx.x == 32) *cell += 2; // BUG-DEVICE
}

__global__ void across_a_warp_sync(int *cell) {
    if (blockIdx.x != RARE_BLOCK) return;
    if (threadIdx.x == 0) *cell = 4;
    __syncwarp();
    if (threadIdx.x == CHOOSE(32, 31)) *cell += 1;
}

__global__ void through_an_alias(const int *in, int *out) {
    if (blockIdx.x == RARE_BLOCK) out[threadIdx.x] = in[THREADS - 1 - threadIdx.x] + 1;
}

__global__ void in_a_loop(int *cells, int turns) {
    for (int turn = 0; turn < turns; turn++)
        if (blockIdx.x == RARE_BLOCK && turn == LATE_TURN) cells[threadIdx.x / CHOOSE(2, 1)] = threadIdx.x;
}

// No read here can race, but the writes can.
__global__ void late_collision(int *out, int turns) {
    __shared__ int tile[THREADS];
    int t = threadIdx.x, sum = 0;
    for (int turn = 0; turn < turns; turn++) {
        tile[turn == CHOOSE(LATE_TURN, -1) ? t / 2 : t] = turn * THREADS + t;
        __syncthreads();
        sum += tile[THREADS - 1 - t];
        __syncthreads();
    }
    out[t] = sum;
}

__global__ void count_up(int *values, int skipped) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i != skipped) values[i] = i;
}

__global__ void one_unwritten_input(const int *in, int *out) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    out[i] = in[i] + 1;
}

__global__ void one_unwritten_scalar(int *out) {
    __shared__ int scale;
    if (threadIdx.x == 0 && blockIdx.x != CHOOSE(RARE_BLOCK, -1)) scale = out[blockIdx.x * THREADS];
    __syncthreads();
    out[blockIdx.x * THREADS + threadIdx.x] = scale + threadIdx.x;
}

// The tile holds only good values until it is given an unwritten one.
__global__ void late_unwritten_tile(const int *in, int *out, int turns) {
    __shared__ int tile[THREADS];
    int t = threadIdx.x, sum = 0;
    for (int turn = 0; turn < turns; turn++) {
        tile[t] = in[turn * THREADS + t];
        __syncthreads();
        sum += tile[THREADS - 1 - t];
        __syncthreads();
    }
    out[t] = sum;
}

// All of the tile but one word is written, many times.
__global__ void late_unwritten_column(int *out, int turns) {
    __shared__ int tile[THREADS + 1];
    int t = threadIdx.x, sum = 0;
    FIX(if (t == 0) tile[THREADS] = 0);
    for (int turn = 0; turn < turns; turn++) {
        tile[t] = turn;
        __syncthreads();
        sum += tile[t + (turn == LATE_TURN)];
        __syncthreads();
    }
    out[t] = sum;
}

// A block from cudaMalloc that a kernel writes, but for one word.
int *counted_up(int blocks, int skipped) {
    int *values;
    CHECK(cudaMalloc(&values, blocks * THREADS * sizeof(int)));
    count_up<<<blocks, THREADS>>>(values, CHOOSE(skipped, -1));
    return values;
}

int main() {
    DeviceArray<int> cells(2, 0), ones(THREADS, 1), out(THREADS, 0), large(BLOCKS * THREADS, 0);
    across_a_barrier<<<BLOCKS, THREADS>>>(cells.data);
    across_a_warp_sync<<<BLOCKS, THREADS>>>(cells.data + 1);
    through_an_alias<<<BLOCKS, THREADS>>>(ones.data, CHOOSE(ones, out).data);
    bool ok = cells.download() == std::vector<int>{3, 5} && out.holds_only(2);
    in_a_loop<<<BLOCKS, THREADS>>>(out.data, TURNS);
    late_collision<<<1, THREADS>>>(out.data, TURNS);

    int *many = counted_up(BLOCKS, RARE_BLOCK * THREADS), *few = counted_up(TURNS, LATE_TURN * THREADS);
    one_unwritten_input<<<BLOCKS, THREADS>>>(many, large.data);
    one_unwritten_scalar<<<BLOCKS, THREADS>>>(large.data);
    late_unwritten_tile<<<1, THREADS>>>(few, out.data, TURNS);
    late_unwritten_column<<<1, THREADS>>>(out.data, TURNS);
    print_result(ok && large.download().back() == BLOCKS * THREADS &&
                 out.download()[0] == TURNS * (TURNS - 1) / 2);
    CHECK(cudaFree(many));
    CHECK(cudaFree(few));
}
