// fault: Many threads increment the same global counters with a plain ++, so votes are lost.
// expect: warning[kernel-race]
// options: instrument=off
// says: launch 1 of tally
// options: checks=bounds
// tool: hunt
#include <stdio.h>
#include <vector>

__global__ void tally(const int *ballots, int n, int *votes) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n) return;
#ifdef FIXED
    atomicAdd(&votes[ballots[i]], 1);
#else
    votes[ballots[i]]++;
#endif
}

int main() {
    const int n = 20000, options = 5;
    std::vector<int> ballots(n);
    for (int i = 0; i < n; i++) ballots[i] = i % options;

    int *d_ballots, *d_votes, votes[options] = {0};
    cudaMalloc(&d_ballots, n * sizeof(int));
    cudaMalloc(&d_votes, sizeof(votes));
    cudaMemcpy(d_ballots, ballots.data(), n * sizeof(int), cudaMemcpyHostToDevice);
    cudaMemset(d_votes, 0, sizeof(votes));
    tally<<<(n + 255) / 256, 256>>>(d_ballots, n, d_votes); // BUG
    cudaMemcpy(votes, d_votes, sizeof(votes), cudaMemcpyDeviceToHost);
    cudaFree(d_ballots);
    cudaFree(d_votes);

    bool ok = true;
    for (int v : votes) ok = ok && v == n / options;
    puts(ok ? "result ok" : "result WRONG");
    return 0;
}
