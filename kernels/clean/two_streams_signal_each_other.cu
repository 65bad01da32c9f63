// clean: Two kernels must run at the same time and share one buffer, so a checker that serialises launches
//   stalls them and one that tracks streams sees a race.
#include "check.h"

#define ROUNDS 50
struct Mailbox {
    int turn, ball, timeouts;
};

__device__ unsigned long long nanoseconds() {
    unsigned long long t;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(t));
    return t;
}

__device__ void play(Mailbox *box, int first_turn, int points) {
    unsigned long long start = nanoseconds();
    for (int turn = first_turn; turn < 2 * ROUNDS; turn += 2) {
        while (atomicAdd(&box->turn, 0) != turn) {
            if (nanoseconds() - start > 1500000000ull) {
                atomicAdd(&box->timeouts, 1);
                return;
            }
        }
        __threadfence();
        atomicAdd(&box->ball, points);
        __threadfence();
        atomicExch(&box->turn, turn + 1);
    }
}

__global__ void ping(Mailbox *box) { play(box, 0, 1); }
__global__ void pong(Mailbox *box) { play(box, 1, 100); }

int main() {
    // Load both kernels first: lazy loading could otherwise wait for the one already running.
    cudaFuncAttributes attributes;
    CHECK(cudaFuncGetAttributes(&attributes, ping));
    CHECK(cudaFuncGetAttributes(&attributes, pong));
    Mailbox *d_box, box;
    CHECK(cudaMalloc(&d_box, sizeof(Mailbox)));
    CHECK(cudaMemset(d_box, 0, sizeof(Mailbox)));
    cudaStream_t left, right;
    CHECK(cudaStreamCreateWithFlags(&left, cudaStreamNonBlocking));
    CHECK(cudaStreamCreateWithFlags(&right, cudaStreamNonBlocking));
    CHECK(cudaDeviceSynchronize());

    ping<<<1, 1, 0, left>>>(d_box);
    pong<<<1, 1, 0, right>>>(d_box);
    CHECK(cudaGetLastError());
    CHECK(cudaDeviceSynchronize());

    CHECK(cudaMemcpy(&box, d_box, sizeof(Mailbox), cudaMemcpyDeviceToHost));
    CHECK(cudaStreamDestroy(left));
    CHECK(cudaStreamDestroy(right));
    CHECK(cudaFree(d_box));
    bool ok = box.timeouts == 0 && box.ball == 101 * ROUNDS;
    puts(ok ? "result ok" : "result WRONG");
    return !ok;
}
