// clean: A cache takes all but 1 GiB of the free memory. Small blocks, an array and a workspace need the
// rest. alone: yes
#include "check.h"

int main() {
    size_t available, total;
    void *cache, *small[600], *workspace;
    CHECK(cudaMemGetInfo(&available, &total));
    CHECK(cudaMalloc(&cache, available - (1ull << 30)));
    for (void *&block : small) CHECK(cudaMalloc(&block, 4096));
    cudaArray_t image;
    cudaChannelFormatDesc format = cudaCreateChannelDesc<float>();
    CHECK(cudaMallocArray(&image, &format, 8192, 8192));
    CHECK(cudaMalloc(&workspace, 640 << 20));
    print_result(true);
}
