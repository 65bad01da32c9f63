// clean: wait() must see the program's own child and no helper, and the child must not disturb the parent's
//   memory.
#include "check.h"
#include <errno.h>
#include <sys/wait.h>
#include <unistd.h>

const int N = 1024;
const size_t BYTES = N * sizeof(int);

__global__ void fill(int *values, int n, int value) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) values[i] = value;
}

int main() {
    int *d_values;
    CHECK(cudaMalloc(&d_values, BYTES));
    for (int round = 1; round <= 3; round++) {
        fill<<<N / 256, 256>>>(d_values, N, round);
        pid_t child = fork();
        if (child == 0) _exit(round);
        int status;
        REQUIRE(wait(&status) == child && WIFEXITED(status) && WEXITSTATUS(status) == round);
        REQUIRE(wait(&status) == -1 && errno == ECHILD);
        REQUIRE(all_equal(d_values, N, round));
    }
    CHECK(cudaFree(d_values));
    puts("result ok");
    return 0;
}
