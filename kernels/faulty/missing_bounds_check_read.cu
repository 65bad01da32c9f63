// fault: A reduction's spare threads read 48 bytes past the input, inside the allocator's padding, and add
//   them to the sum.
// expect: error[kernel-fault]
// options: align=1,instrument=off
// inside: error[out-of-bounds]
#include <stdio.h>
#include <vector>

__global__ void total_weight(const int *grams, int n, int *total) {
    __shared__ int partial[128];
    int t = threadIdx.x, i = blockIdx.x * blockDim.x + t;
#ifdef FIXED
    partial[t] = i < n ? grams[i] : 0;
#else
    partial[t] = grams[i]; // BUG-DEVICE
#endif
    __syncthreads();
    for (int half = 64; half > 0; half /= 2) {
        if (t < half) partial[t] += partial[t + half];
        __syncthreads();
    }
    if (t == 0) atomicAdd(total, partial[0]);
}

int main() {
    const int parcels = 500;
    std::vector<int> grams(parcels, 250);
    int *d_grams, *d_total, total = 0;
    cudaMalloc(&d_grams, parcels * sizeof(int));
    cudaMalloc(&d_total, sizeof(int));
    cudaMemcpy(d_grams, grams.data(), parcels * sizeof(int), cudaMemcpyHostToDevice);
    cudaMemset(d_total, 0, sizeof(int));
    total_weight<<<(parcels + 127) / 128, 128>>>(d_grams, parcels, d_total); // BUG
    cudaMemcpy(&total, d_total, sizeof(int), cudaMemcpyDeviceToHost);
    cudaFree(d_grams);
    cudaFree(d_total);
    puts(total == 250 * parcels ? "result ok" : "result WRONG");
    return 0;
}
