// fault: The source of an upload points nowhere.
// expect: error[bad-pointer]
// status: 66 signal
#include "check.h"

const int N = 1024;
const size_t BYTES = N * sizeof(int);

int main() {
    std::vector<int> values(N, 7);
    int *d_values;
    cudaMalloc(&d_values, BYTES);
#ifdef FIXED
    const int *source = values.data();
#else
    const int *source = (const int *)0xdead0000; // BUG
#endif
    cudaMemcpy(d_values, source, BYTES, cudaMemcpyHostToDevice); // BUG
    print_result(all_equal(d_values, N, 7));
    cudaFree(d_values);
    return 0;
}
