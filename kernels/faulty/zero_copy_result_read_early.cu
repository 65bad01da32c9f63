// fault: The host reads a kernel's pinned output without waiting, after fields that the kernel leaves alone.
// expect: warning[host-race]
#include "check.h"

struct Job {
    int count;
    double step, total;
};

__global__ void integrate(Job *job) {
    for (int i = 0; i < job->count; i++) job->total += job->step;
}

int main() {
    Job *job;
    CHECK(cudaMallocHost(&job, sizeof *job));
    *job = {8, 0.25, 0};
    integrate<<<1, 1>>>(job); // BUG
    printf("%d steps of %g\n", job->count, job->step);
#ifdef FIXED
    CHECK(cudaDeviceSynchronize());
#endif
    print_result(job->total == 2); // BUG
    CHECK(cudaFreeHost(job));
}
