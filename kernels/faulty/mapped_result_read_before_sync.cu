// fault: The host reads a kernel's answer from mapped pinned memory without waiting. The kernel finds that
//   memory through a __device__ variable, so no argument gives the race away.
// expect: warning[missing-sync]
// says: launch 3 of answer_slowly
// tool: hunt
#include "check.h"

__device__ int *mailbox;

__global__ void answer_slowly(int answer) {
    for (int i = 0; i < 40; i++) __nanosleep(500000);
    *mailbox = answer;
}

int main() {
    int *answer;
    CHECK(cudaHostAlloc(&answer, sizeof *answer, cudaHostAllocMapped));
    *answer = 0;
    CHECK(cudaMemcpyToSymbol(mailbox, &answer, sizeof answer));
    for (int i = 0; i < 2; i++) answer_slowly<<<1, 1>>>(0);
    CHECK(cudaDeviceSynchronize());
    answer_slowly<<<1, 1>>>(42); // BUG
#ifdef FIXED
    CHECK(cudaDeviceSynchronize());
#endif
    print_result(*answer == 42);
    for (int i = 0; i < 2; i++) answer_slowly<<<1, 1>>>(0);
    CHECK(cudaDeviceSynchronize());
    CHECK(cudaFreeHost(answer));
}
