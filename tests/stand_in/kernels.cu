// The kernels of kernel_names.h, as a GPU runs them. The stand-in only needs their names and parameters.
#define MY_INDEX (blockIdx.x * blockDim.x + threadIdx.x)

struct target {
    long index;
    int *values;
};

__global__ void fill(int *values, int value) { values[MY_INDEX] = value; }

__global__ void poke(int *values, long index) { values[index] = 1; }

__global__ void poke_member(target where) { where.values[where.index] = 1; }

__global__ void poke_stored(int **table, long index) { table[0][index] = 1; }

__global__ void mix(int *into, const int *from) { into[MY_INDEX] = 3U * into[MY_INDEX] + from[MY_INDEX]; }

__global__ void wait_for(const int *flag) {
    while (!*(const volatile int *)flag) continue;
}

__global__ void ncclKernel(const int *flag) {
    while (!*(const volatile int *)flag) continue;
}

__global__ void cublas_peek(const int *values, long index) { (void)((const volatile int *)values)[index]; }

__global__ void count_down(int *counter) {
    while (--*(volatile int *)counter > 0) continue;
}

__global__ void fail(int) { __trap(); }

__global__ void typed(const float *, int, unsigned, float, double) {}
