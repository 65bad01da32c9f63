// clean: 200,000 small blocks are live at once, far more than can each have a page.
// alone: yes
#include "check.h"

__global__ void stamp(int **blocks, int count) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < count) blocks[i][i % 64] = i;
}

int main() {
    const int count = 200000;
    std::vector<int *> blocks(count);
    for (int i = 0; i < count; i++) CHECK(cudaMalloc(&blocks[i], (i % 64 + 1) * sizeof(int)));
    int **d_blocks;
    CHECK(cudaMalloc(&d_blocks, count * sizeof(int *)));
    CHECK(cudaMemcpy(d_blocks, blocks.data(), count * sizeof(int *), cudaMemcpyHostToDevice));
    stamp<<<(count + 255) / 256, 256>>>(d_blocks, count);
    for (int i = 0; i < count; i += 997) REQUIRE(all_equal(blocks[i] + i % 64, 1, i));
    for (int *block : blocks) CHECK(cudaFree(block));
    CHECK(cudaFree(d_blocks));
    puts("result ok");
    return 0;
}
