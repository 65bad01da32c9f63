// clean: CUB and Thrust reuse shared memory, look back between blocks and work in place.
#include "check.h"

#include <cub/cub.cuh>
#include <thrust/device_vector.h>
#include <thrust/remove.h>
#include <thrust/scan.h>
#include <thrust/sort.h>
#include <thrust/unique.h>

const int THREADS = 128, EACH = 4, TILE = THREADS * EACH, N = 100003, VALUES = 200;

__global__ void sort_and_scan_tile(const int *in, int *out) {
    using Load = cub::BlockLoad<int, THREADS, EACH, cub::BLOCK_LOAD_WARP_TRANSPOSE>;
    using Sort = cub::BlockRadixSort<int, THREADS, EACH>;
    using Scan = cub::BlockScan<int, THREADS>;
    using Reduce = cub::BlockReduce<int, THREADS, cub::BLOCK_REDUCE_RAKING>;
    using SmallReduce = cub::WarpReduce<int, 7>;
    __shared__ union {
        Load::TempStorage load;
        Sort::TempStorage sort;
        Scan::TempStorage scan;
        Reduce::TempStorage reduce;
        SmallReduce::TempStorage small;
    } room;
    int items[EACH];
    Load(room.load).Load(in + blockIdx.x * TILE, items, TILE - 3, 0);
    __syncthreads();
    Sort(room.sort).Sort(items);
    __syncthreads();
    for (int &item : items) item = item >= 0;
    Scan(room.scan).InclusiveSum(items, items);
    __syncthreads();
    int sum = Reduce(room.reduce).Sum(items[0], THREADS - 5);
    __syncthreads();
    if (threadIdx.x < 7) sum += SmallReduce(room.small).Sum(1);
    if (threadIdx.x == 0) out[blockIdx.x] = sum;
}

struct Descending {
    __device__ bool operator()(int a, int b) const { return a > b; }
};

int main() {
    std::vector<int> values(N);
    for (int i = 0; i < N; i++) values[i] = i * 7919 % VALUES;
    thrust::device_vector<int> keys(values.begin(), values.end()), out(N), counts(VALUES);
    sort_and_scan_tile<<<20, THREADS>>>(keys.data().get(), out.data().get());
    REQUIRE(out[19] == (THREADS - 5) * (1 + 1 + EACH * (THREADS - 6)) / 2 + 7);

    size_t bytes = 0;
    auto histogram = [&](void *room) {
        CHECK(cub::DeviceHistogram::HistogramEven(room, bytes, keys.data().get(), counts.data().get(),
                                                  VALUES + 1, 0, VALUES, N));
    };
    histogram(nullptr);
    thrust::device_vector<char> room(bytes);
    histogram(room.data().get());
    REQUIRE(thrust::reduce(counts.begin(), counts.end()) == N);

    thrust::sort(keys.begin(), keys.end(), Descending());
    REQUIRE(keys[0] == VALUES - 1);
    thrust::sort(keys.begin(), keys.end());
    REQUIRE(
        thrust::reduce_by_key(keys.begin(), keys.end(), keys.begin(), counts.begin(), out.begin()).first ==
        counts.end());
    REQUIRE(thrust::unique(keys.begin(), keys.end()) == keys.begin() + VALUES);
    thrust::inclusive_scan(keys.begin(), keys.end(), keys.begin());
    print_result(keys[VALUES - 1] == VALUES * (VALUES - 1) / 2);
}
