// fault: The host reads a __managed__ variable without waiting for the kernel that sets it.
// expect: warning[host-race]
// says: host code read answer at offset 0
// says: host code read table at offset 20
#include "check.h"
#include "timer.h"

__managed__ int question, answer, table[64];

__global__ void think() {
    work_for_ms(10);
    answer = 2 * question;
}

__global__ void tabulate() {
    work_for_ms(10);
    table[threadIdx.x] = threadIdx.x;
}

void wait_if_fixed() {
#ifdef FIXED
    CHECK(cudaDeviceSynchronize());
#endif
}

int main() {
    question = 21;
    think<<<1, 1>>>();
    bool ok = question == 21; // The kernel only reads this one.
    wait_if_fixed();
    ok &= answer == 42; // BUG
    CHECK(cudaDeviceSynchronize());

    tabulate<<<1, 64>>>();
    wait_if_fixed();
    ok &= table[5] == 5;
    CHECK(cudaDeviceSynchronize());
    print_result(ok);
}
