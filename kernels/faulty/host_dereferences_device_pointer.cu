// fault: Host code sets the starting value of a result by writing through a cudaMalloc pointer.
// expect: error[host-access]
// status: signal
#include <stdio.h>

__global__ void best_score(const int *scores, int n, int *best) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) atomicMax(best, scores[i]);
}

int main() {
    const int players = 700;
    int scores[players];
    for (int i = 0; i < players; i++) scores[i] = (i * 37) % 700;

    int *d_scores, *d_best, best = -1;
    cudaMalloc(&d_scores, sizeof(scores));
    cudaMalloc(&d_best, sizeof(int));
    cudaMemcpy(d_scores, scores, sizeof(scores), cudaMemcpyHostToDevice);
#ifdef FIXED
    cudaMemcpy(d_best, &best, sizeof(int), cudaMemcpyHostToDevice);
#else
    *d_best = -1; // BUG
#endif
    best_score<<<(players + 127) / 128, 128>>>(d_scores, players, d_best);
    cudaMemcpy(&best, d_best, sizeof(int), cudaMemcpyDeviceToHost);
    cudaFree(d_scores);
    cudaFree(d_best);
    puts(best == 699 ? "result ok" : "result WRONG");
    return 0;
}
