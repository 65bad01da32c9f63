// fault: The threads of a block wait at different barriers, and shuffles name the wrong lanes.
// options: instrument=all
// expect: warning[barrier]
// says: of one_in_each_branch has threads of one block at different barriers
// says: of uneven_loop has threads of one block at different barriers
// says: of sum_of_few reads from lane 16
// says: of wrong_half runs a warp sync in lane
// says: of too_narrow runs a warp sync in lane
// status: 0 66
#include "arrays.h"

#ifdef FIXED
const bool IS_FIXED = true;
#else
const bool IS_FIXED = false;
#endif

const int N = 128;

__global__ void one_in_each_branch(const int *in, int *out) {
    __shared__ int baseline[32];
    int t = threadIdx.x;
    if (t < 32) {
        baseline[t] = in[t];
        if (!IS_FIXED) __syncthreads(); // BUG-DEVICE
        out[t] = 1;
    }
    if (IS_FIXED) __syncthreads();
    if (t >= 32) {
        if (!IS_FIXED) __syncthreads(); // BUG-DEVICE
        out[t] = baseline[t % 32];
    }
}

__global__ void uneven_loop(const int *in, int *out, int n) {
    int sum = 0;
    for (int first = 0; first + (IS_FIXED ? 0 : threadIdx.x) < n; first += N) {
        if (first + threadIdx.x < n) sum |= in[threadIdx.x];
        __syncthreads();
    }
    out[threadIdx.x] = sum;
    __syncthreads();
}

__global__ void sum_of_few(const int *in, int *out) {
    if (threadIdx.x >= 16) return;
    int sum = in[threadIdx.x];
    for (int step = IS_FIXED ? 8 : 16; step > 0; step /= 2) sum += __shfl_down_sync(0xffff, sum, step);
    if (threadIdx.x == 0) *out = sum / 16;
}

__global__ void wrong_half(const int *in, int *out, unsigned mask) {
    if (threadIdx.x >= 16) out[threadIdx.x] = __shfl_sync(mask, in[threadIdx.x], 16);
}

// Natively the upper lanes get the first one's value too.
__global__ void too_narrow(const int *in, int *out) {
    out[threadIdx.x] = __shfl_sync(IS_FIXED ? 0xffffffff : 0xffff, in[threadIdx.x] + threadIdx.x, 0);
}

int main() {
    DeviceArray<int> in(N, 1), out(N, 0);
    one_in_each_branch<<<1, N>>>(in.data, out.data);
    bool ok = out.holds_only(1);
    uneven_loop<<<1, N>>>(in.data, out.data, N + 64);
    sum_of_few<<<1, 32>>>(in.data, out.data);
    wrong_half<<<1, 32>>>(in.data, out.data, IS_FIXED ? 0xffff0000 : 0xffff);
    too_narrow<<<1, 32>>>(in.data, out.data + 32);
    print_result(ok && all_equal(out.data, N, 1));
}
