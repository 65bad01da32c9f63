// fault: Months numbered from 1 reach a kernel that asserts they start from 0, and the failure goes
//   unchecked.
// expect: error[device-assert]
#include <assert.h>
#include <stdio.h>

__global__ void birthdays_per_month(const int *month, int n, int *count) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n) return;
    assert(month[i] >= 0 && month[i] < 12); // BUG-DEVICE
    atomicAdd(&count[month[i]], 1);
}

int main() {
    const int people = 36;
    int month[people], count[12] = {0};
    for (int i = 0; i < people; i++) month[i] = i % 12 + 1;
#ifdef FIXED
    for (int i = 0; i < people; i++) month[i] -= 1;
#endif
    int *d_month, *d_count;
    cudaMalloc(&d_month, sizeof(month));
    cudaMalloc(&d_count, sizeof(count));
    cudaMemcpy(d_month, month, sizeof(month), cudaMemcpyHostToDevice);
    cudaMemset(d_count, 0, sizeof(count));
    birthdays_per_month<<<1, 64>>>(d_month, people, d_count); // BUG
    cudaMemcpy(count, d_count, sizeof(count), cudaMemcpyDeviceToHost);
    cudaFree(d_month);
    cudaFree(d_count);

    bool ok = true;
    for (int c : count) ok = ok && c == 3;
    puts(ok ? "result ok" : "result WRONG");
    return 0;
}
