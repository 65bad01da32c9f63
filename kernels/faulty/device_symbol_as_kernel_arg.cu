// fault: Host code passes a __device__ array by name as a kernel argument, which gives the kernel the host-
//   side shadow address.
// expect: warning[wrong-memory-space]
// then: error[kernel-fault]
// unless: pageable-access
#include <stdio.h>

#define CODES 128
__device__ int gray_codes[CODES];

__global__ void build_gray_codes(int *table) {
    int i = threadIdx.x;
    table[i] = i ^ (i >> 1);
}

int main() {
#ifdef FIXED
    int *table;
    cudaGetSymbolAddress((void **)&table, gray_codes);
    build_gray_codes<<<1, CODES>>>(table);
#else
    build_gray_codes<<<1, CODES>>>(gray_codes); // BUG
#endif
    int codes[CODES] = {0};
    cudaMemcpyFromSymbol(codes, gray_codes, sizeof(codes));

    bool ok = true;
    for (int i = 0; i < CODES; i++) ok = ok && codes[i] == (i ^ (i >> 1));
    puts(ok ? "result ok" : "result WRONG");
    return 0;
}
