// clean: The program repairs its own faults on a protected page, with handlers set before and after CUDA
//   starts.
#include "check.h"
#include <signal.h>
#include <sys/mman.h>
#include <unistd.h>

const int N = 1024;
const size_t BYTES = N * sizeof(int);

__global__ void fill(int *values, int n, int value) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) values[i] = value;
}

char *page;
volatile sig_atomic_t repairs;

void repair(int, siginfo_t *info, void *) {
    if (info->si_addr != page) _exit(2);
    mprotect(page, 1, PROT_READ | PROT_WRITE);
    repairs = repairs + 1;
}

void touch_protected_page() {
    CHECK(mprotect(page, 1, PROT_NONE));
    *(volatile char *)page = 1;
}

int main() {
    page = (char *)mmap(NULL, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    struct sigaction action = {}, previous;
    action.sa_sigaction = repair;
    action.sa_flags = SA_SIGINFO;
    CHECK(sigaction(SIGSEGV, &action, &previous));
    REQUIRE(previous.sa_handler == SIG_DFL);

    int *d_values;
    CHECK(cudaMalloc(&d_values, BYTES));
    fill<<<N / 256, 256>>>(d_values, N, 7);
    touch_protected_page();
    CHECK(sigaction(SIGSEGV, &action, &previous));
    REQUIRE(previous.sa_sigaction == repair);
    touch_protected_page();
    REQUIRE(repairs == 2 && all_equal(d_values, N, 7));
    CHECK(cudaFree(d_values));
    puts("result ok");
    return 0;
}
