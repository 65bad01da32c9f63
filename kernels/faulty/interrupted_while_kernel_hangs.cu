// fault: A kernel waits for a flag that nobody sets, until Ctrl-C ends the program.
// expect: warning[hang]
// options: hang_timeout=1000
// says: interrupted
// status: signal
#include "check.h"
#include <signal.h>
#include <thread>
#include <unistd.h>

__global__ void wait_for(const volatile int *flag) {
    while (*flag == 0) continue;
}

void press_ctrl_c() {
    sleep(3);
    kill(getpid(), SIGINT);
}

int main() {
    signal(SIGINT, SIG_DFL); // A background job starts with it ignored.
    int *d_flag;
    cudaMalloc(&d_flag, sizeof(int));
#ifdef FIXED
    cudaMemset(d_flag, 1, sizeof(int));
#else
    cudaMemset(d_flag, 0, sizeof(int));
#endif
    wait_for<<<1, 1>>>(d_flag); // BUG
#ifndef FIXED
    std::thread(press_ctrl_c).detach();
#endif
    print_result(cudaDeviceSynchronize() == cudaSuccess);
    cudaFree(d_flag);
}
