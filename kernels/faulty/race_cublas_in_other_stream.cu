// fault: cublasSetStream is forgotten, so cuBLAS does not wait for the kernel that makes its input.
// expect: warning[stream-race]
// says: cublasScopy reads
// flags: -lcublas
#include "streams.h"
#include <cublas_v2.h>

// Two streams take the upper and the lower rows of one matrix, and a dot product's own wait orders a set.
void share_without_racing(cublasHandle_t blas, float *matrix, float *other) {
    const int side = 512, half = side / 2;
    const float one = 1, zero = 0;
    float sum;
    Stream streams[2];
    for (int i = 0; i < 2; i++) {
        CHECK(cublasSetStream(blas, streams[i]));
        CHECK(cublasSgeam(blas, CUBLAS_OP_N, CUBLAS_OP_N, half, side, &one, matrix + i * half, side, &zero,
                          nullptr, side, other + i * half, side));
    }
    CHECK(cublasSdot(blas, N, matrix, 1, matrix, 1, &sum));
    CHECK(cudaMemsetAsync(matrix, 0, BYTES, streams[0]));
    CHECK(cudaDeviceSynchronize());
    CHECK(cublasSetStream(blas, 0));
}

int main() {
    DeviceInts input, output;
    float *x = (float *)input.handle, *y = (float *)output.handle;
    Stream stream;
    cublasHandle_t blas;
    CHECK(cublasCreate(&blas));
    share_without_racing(blas, x, y);
#ifdef FIXED
    CHECK(cublasSetStream(blas, stream));
#endif
    fill<<<BLOCKS, THREADS, 0, stream>>>(input, 1 << 30); // BUG
    CHECK(cublasScopy(blas, N, x, 1, y, 1));              // BUG
    print_result(ends_as(output, 1 << 30));
    CHECK(cublasDestroy(blas));
}
