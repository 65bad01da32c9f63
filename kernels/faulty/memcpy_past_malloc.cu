// fault: An upload reads past the end of a malloc'd source that was sized in elements.
// expect: error[bad-size]
// status: 66 signal
#include "check.h"

const int N = 1024;
const size_t BYTES = N * sizeof(int);

int main() {
    int *d_values;
    cudaMalloc(&d_values, BYTES);
#ifdef FIXED
    int *values = (int *)malloc(BYTES);
#else
    int *values = (int *)malloc(N); // BUG
#endif
    values[0] = 7;
    cudaMemcpy(d_values, values, BYTES, cudaMemcpyHostToDevice); // BUG
    print_result(all_equal(d_values, 1, 7));
    free(values);
    cudaFree(d_values);
    return 0;
}
