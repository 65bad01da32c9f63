// clean: A checker that synchronises, allocates or copies around a call, on either thread, invalidates the
//   global-mode capture; captured work does not run until replay.
// flags: -lpthread
#include "check.h"
#include <atomic>
#include <thread>

__global__ void add(int *v, int amount) { v[threadIdx.x] += amount; }

int main() {
    const int n = 128;
    const size_t bytes = n * sizeof(int);
    int *d_main, *d_forked, *d_side, *h_main, *h_forked, *h_side;
    for (int **p : {&d_main, &d_forked, &d_side}) {
        CHECK(cudaMalloc(p, bytes));
        CHECK(cudaMemset(*p, 0, bytes));
    }
    for (int **p : {&h_main, &h_forked, &h_side}) CHECK(cudaMallocHost(p, bytes));
    cudaStream_t origin, branch, side;
    for (cudaStream_t *s : {&origin, &branch, &side})
        CHECK(cudaStreamCreateWithFlags(s, cudaStreamNonBlocking));
    cudaEvent_t split, joined;
    for (cudaEvent_t *e : {&split, &joined}) CHECK(cudaEventCreateWithFlags(e, cudaEventDisableTiming));
    add<<<1, n>>>(d_side, 0);
    CHECK(cudaDeviceSynchronize());

    // The worker only queues work while the capture is open, and waits for it afterwards.
    std::atomic<int> phase(0);
    auto wait_for = [&](int p) {
        while (phase < p) std::this_thread::yield();
    };
    std::thread worker([&] {
        CHECK(cudaSetDevice(0));
        phase = 1;
        wait_for(2);
        for (int k = 0; k < 20; k++) add<<<1, n, 0, side>>>(d_side, 1);
        CHECK(cudaGetLastError());
        CHECK(cudaMemcpyAsync(h_side, d_side, bytes, cudaMemcpyDeviceToHost, side));
        phase = 3;
        wait_for(4);
        CHECK(cudaStreamSynchronize(side));
    });

    wait_for(1);
    cudaGraph_t graph;
    CHECK(cudaStreamBeginCapture(origin, cudaStreamCaptureModeGlobal));
    CHECK(cudaMemcpyAsync(d_main, h_main, bytes, cudaMemcpyHostToDevice, origin));
    CHECK(cudaEventRecord(split, origin));
    CHECK(cudaStreamWaitEvent(branch, split));
    phase = 2;
    add<<<1, n, 0, origin>>>(d_main, 5);
    add<<<1, n, 0, branch>>>(d_forked, 2);
    wait_for(3);
    CHECK(cudaEventRecord(joined, branch));
    CHECK(cudaStreamWaitEvent(origin, joined));
    CHECK(cudaMemcpyAsync(h_main, d_main, bytes, cudaMemcpyDeviceToHost, origin));
    CHECK(cudaMemcpyAsync(h_forked, d_forked, bytes, cudaMemcpyDeviceToHost, origin));
    CHECK(cudaStreamEndCapture(origin, &graph));
    phase = 4;
    worker.join();

    cudaGraphExec_t exec;
    CHECK(cudaGraphInstantiate(&exec, graph, 0));
    bool ok = true;
    for (int replay = 1; replay <= 4; replay++) {
        for (int i = 0; i < n; i++) h_main[i] = replay * i;
        CHECK(cudaGraphLaunch(exec, origin));
        CHECK(cudaStreamSynchronize(origin));
        for (int i = 0; i < n; i++)
            ok = ok && h_main[i] == replay * i + 5 && h_forked[i] == 2 * replay && h_side[i] == 20;
    }
    CHECK(cudaGraphExecDestroy(exec));
    CHECK(cudaGraphDestroy(graph));
    for (cudaEvent_t e : {split, joined}) CHECK(cudaEventDestroy(e));
    for (cudaStream_t s : {origin, branch, side}) CHECK(cudaStreamDestroy(s));
    for (int *p : {d_main, d_forked, d_side}) CHECK(cudaFree(p));
    for (int *p : {h_main, h_forked, h_side}) CHECK(cudaFreeHost(p));
    puts(ok ? "result ok" : "result WRONG");
    return !ok;
}
