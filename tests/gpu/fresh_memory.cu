// Allocates, writes and frees blocks in a seeded order, and prints a hash of what each held when it was
// fresh.
#include "check.h"

#include <random>

__global__ void fill(unsigned *words, size_t count, unsigned value) {
    for (size_t i = threadIdx.x; i < count; i += blockDim.x) words[i] = value;
}

int main(int argc, char **argv) {
    std::mt19937 random(argc > 1 ? atoi(argv[1]) : 1);
    const size_t sizes[] = {4, 400, 4096, 40000, 256 << 10, 1 << 20, 5 << 20};
    std::vector<unsigned *> live;
    for (unsigned step = 1; step <= 120; step++) {
        if (!live.empty() && random() % 2) {
            std::swap(live[random() % live.size()], live.back());
            CHECK(cudaFree(live.back()));
            live.pop_back();
            continue;
        }
        std::vector<unsigned> fresh(sizes[random() % std::size(sizes)] / sizeof(unsigned));
        size_t bytes = fresh.size() * sizeof(unsigned);
        CHECK(cudaMalloc(&live.emplace_back(), bytes));
        CHECK(cudaMemcpy(fresh.data(), live.back(), bytes, cudaMemcpyDeviceToHost));
        unsigned hash = 0;
        for (unsigned word : fresh) hash = 31 * hash + word;
        printf("step %u: %zu B held %x\n", step, bytes, hash);
        fill<<<1, 1024>>>(live.back(), fresh.size(), step);
        CHECK(cudaDeviceSynchronize());
    }
}
