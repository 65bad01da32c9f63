// fault: The kernel uses an extern __shared__ array but the launch gives no shared-memory size.
// expect: error[shared-memory]
#include <stdio.h>
#include <vector>

__global__ void daily_totals(const int *sales, int *totals) {
    extern __shared__ int partial[];
    int t = threadIdx.x;
    partial[t] = sales[blockIdx.x * blockDim.x + t]; // BUG-DEVICE
    __syncthreads();
    for (int half = blockDim.x / 2; half > 0; half /= 2) {
        if (t < half) partial[t] += partial[t + half];
        __syncthreads();
    }
    if (t == 0) totals[blockIdx.x] = partial[0];
}

int main() {
    const int days = 7, per_day = 512;
    std::vector<int> sales(days * per_day, 3), totals(days);
    int *d_sales, *d_totals;
    cudaMalloc(&d_sales, sales.size() * sizeof(int));
    cudaMalloc(&d_totals, days * sizeof(int));
    cudaMemcpy(d_sales, sales.data(), sales.size() * sizeof(int), cudaMemcpyHostToDevice);
#ifdef FIXED
    daily_totals<<<days, per_day, per_day * sizeof(int)>>>(d_sales, d_totals);
#else
    daily_totals<<<days, per_day>>>(d_sales, d_totals); // BUG
#endif
    cudaMemcpy(totals.data(), d_totals, days * sizeof(int), cudaMemcpyDeviceToHost);
    cudaFree(d_sales);
    cudaFree(d_totals);

    bool ok = true;
    for (int total : totals) ok = ok && total == 3 * per_day;
    puts(ok ? "result ok" : "result WRONG");
    return 0;
}
