// fault: cudaMalloc is given the number of elements rather than bytes, so the buffer is an eighth of the
//   size used.
// expect: error[bad-size]
#include <stdio.h>
#include <vector>

__global__ void decay(double *mass, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) mass[i] *= 0.5;
}

int main() {
    const int samples = 1200;
    std::vector<double> mass(samples);
    for (int i = 0; i < samples; i++) mass[i] = 2.0 * i;

    double *d_mass;
#ifdef FIXED
    cudaMalloc(&d_mass, samples * sizeof(double));
#else
    cudaMalloc(&d_mass, samples); // BUG
#endif
    cudaMemcpy(d_mass, mass.data(), samples * sizeof(double), cudaMemcpyHostToDevice); // BUG
    decay<<<(samples + 255) / 256, 256>>>(d_mass, samples);
    cudaMemcpy(mass.data(), d_mass, samples * sizeof(double), cudaMemcpyDeviceToHost);
    cudaFree(d_mass);

    bool ok = true;
    for (int i = 0; i < samples; i++) ok = ok && mass[i] == i;
    puts(ok ? "result ok" : "result WRONG");
    return 0;
}
