// fault: cudaMemset is expected to set every int to 9999, but it repeats the value's low byte.
// expect: warning[memset-value]
#include <stdio.h>
#include <vector>

#define NO_OFFER 9999

__global__ void cheapest_offer(int *cheapest, int offers) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < offers) atomicMin(&cheapest[i % 50], 100 + i);
}

int main() {
    const int products = 80, offers = 400;
    std::vector<int> cheapest(products, NO_OFFER);
    int *d_cheapest;
    cudaMalloc(&d_cheapest, products * sizeof(int));
#ifdef FIXED
    cudaMemcpy(d_cheapest, cheapest.data(), products * sizeof(int), cudaMemcpyHostToDevice);
#else
    cudaMemset(d_cheapest, NO_OFFER, products * sizeof(int)); // BUG
#endif
    cheapest_offer<<<(offers + 127) / 128, 128>>>(d_cheapest, offers);
    cudaMemcpy(cheapest.data(), d_cheapest, products * sizeof(int), cudaMemcpyDeviceToHost);
    cudaFree(d_cheapest);

    bool ok = true;
    for (int p = 0; p < products; p++) ok = ok && cheapest[p] == (p < 50 ? 100 + p : NO_OFFER);
    puts(ok ? "result ok" : "result WRONG");
    return 0;
}
