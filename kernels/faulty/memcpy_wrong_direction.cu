// fault: The download helper was pasted from the upload helper and still says cudaMemcpyHostToDevice.
// expect: error[wrong-direction]
#include <stdio.h>
#include <vector>

__global__ void add_interest(double *balance, int n, double rate) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) balance[i] *= 1.0 + rate;
}

void upload(double *to, const double *from, int n) {
    cudaMemcpy(to, from, n * sizeof(double), cudaMemcpyHostToDevice);
}

void download(double *to, const double *from, int n) {
#ifdef FIXED
    cudaMemcpy(to, from, n * sizeof(double), cudaMemcpyDeviceToHost);
#else
    cudaMemcpy(to, from, n * sizeof(double), cudaMemcpyHostToDevice); // BUG
#endif
}

int main() {
    const int accounts = 2000;
    std::vector<double> balance(accounts, 400.0);
    double *d_balance;
    cudaMalloc(&d_balance, accounts * sizeof(double));
    upload(d_balance, balance.data(), accounts);
    add_interest<<<(accounts + 255) / 256, 256>>>(d_balance, accounts, 0.25);
    download(balance.data(), d_balance, accounts);
    cudaFree(d_balance);

    bool ok = true;
    for (double b : balance) ok = ok && b == 500.0;
    puts(ok ? "result ok" : "result WRONG");
    return 0;
}
