// fault: The first thread of a difference kernel reads element -1 of its input.
// expect: error[kernel-fault]
// options: guard=front,instrument=off
// inside: error[out-of-bounds]
#include <stdio.h>
#include <vector>

__global__ void daily_change(const float *price, float *change, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n) return;
#ifdef FIXED
    change[i] = i == 0 ? 0.0f : price[i] - price[i - 1];
#else
    change[i] = price[i] - price[i - 1]; // BUG-DEVICE
#endif
}

int main() {
    const int days = 250;
    std::vector<float> price(days), change(days);
    for (int i = 0; i < days; i++) price[i] = 80.0f + 0.25f * i;

    float *d_change, *d_price;
    cudaMalloc(&d_change, days * sizeof(float));
    cudaMalloc(&d_price, days * sizeof(float));
    cudaMemcpy(d_price, price.data(), days * sizeof(float), cudaMemcpyHostToDevice);
    daily_change<<<(days + 63) / 64, 64>>>(d_price, d_change, days); // BUG
    cudaMemcpy(change.data(), d_change, days * sizeof(float), cudaMemcpyDeviceToHost);
    cudaFree(d_change);
    cudaFree(d_price);

    bool ok = change[0] == 0.0f;
    for (int i = 1; i < days; i++) ok = ok && change[i] == 0.25f;
    puts(ok ? "result ok" : "result WRONG");
    return 0;
}
