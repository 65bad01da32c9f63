// fault: The upload passes the address of the device pointer variable, a host stack address, as the
//   destination.
// expect: error[extra-ampersand]
#include <stdio.h>

__global__ void add_tax(int *cents, int n, int percent) {
    int i = threadIdx.x;
    if (i < n) cents[i] += cents[i] * percent / 100;
}

int main() {
    const int n = 96;
    int net[n], gross[n] = {0};
    for (int i = 0; i < n; i++) net[i] = 100 * (i + 1);

    int *d_cents;
    cudaMalloc(&d_cents, sizeof(net));
#ifdef FIXED
    cudaMemcpy(d_cents, net, sizeof(net), cudaMemcpyHostToDevice);
#else
    cudaMemcpy(&d_cents, net, sizeof(net), cudaMemcpyHostToDevice); // BUG
#endif
    add_tax<<<1, n>>>(d_cents, n, 20);
    cudaMemcpy(gross, d_cents, sizeof(gross), cudaMemcpyDeviceToHost);
    cudaFree(d_cents);

    bool ok = true;
    for (int i = 0; i < n; i++) ok = ok && gross[i] == 120 * (i + 1);
    puts(ok ? "result ok" : "result WRONG");
    return 0;
}
