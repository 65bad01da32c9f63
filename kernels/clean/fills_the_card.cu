// clean: 95% of the card is allocated twice over, so guards and the quarantine must give way.
// alone: yes
#include "check.h"

const int N = 1024;

__global__ void fill(int *values, int n, int value) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) values[i] = value;
}

void fill_card(size_t block_bytes) {
    size_t available, total;
    CHECK(cudaMemGetInfo(&available, &total));
    // On a small or busy card, less than 95% is free to begin with.
    size_t goal = min(total / 100 * 95, available / 100 * 98);
    std::vector<int *> blocks(goal / block_bytes);
    for (size_t i = 0; i < blocks.size(); i++) {
        CHECK(cudaMalloc(&blocks[i], block_bytes));
        fill<<<N / 256, 256>>>(blocks[i] + block_bytes / sizeof(int) - N, N, i);
    }
    for (size_t i = 0; i < blocks.size(); i++) {
        REQUIRE(all_equal(blocks[i] + block_bytes / sizeof(int) - N, N, i));
        CHECK(cudaFree(blocks[i]));
    }
}

int main() {
    fill_card(256 << 20);
    fill_card(64 << 20);
    puts("result ok");
    return 0;
}
