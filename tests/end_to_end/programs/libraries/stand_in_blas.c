// Stands in for one version of cuBLAS. It computes nothing, and ends the program if it gets another version's
// handle.
#include "blas.h"

#include <stdio.h>
#include <stdlib.h>

#pragma GCC diagnostic ignored "-Wunused-parameter"
#ifndef VERSION
#define VERSION 13
#endif

static int own_handle;

static int accept(const void *handle) {
    if (handle != &own_handle) abort();
    return 0;
}

int cublasCreate_v2(void **handle) {
    printf("version %d\n", VERSION);
    *handle = &own_handle;
    return 0;
}

int cublasGetStream_v2(void *handle, void **stream) {
    *stream = NULL;
    return accept(handle);
}

int cublasGetPointerMode_v2(void *handle, int *mode) {
    *mode = 0;
    return accept(handle);
}

// NOLINTBEGIN(readability-non-const-parameter,misc-unused-parameters)
int cublasScopy_v2(void *handle, int n, const float *x, int incx, float *y, int incy) {
    return accept(handle);
}

// A library may give itself what it would not take from the program.
int cublasSswap_v2_64(void *handle, int64_t n, float *x, int64_t incx, float *y, int64_t incy) {
    return cublasScopy_v2(handle, 1 << 20, x, 1, y, 1);
}

int cublasSgemm_v2(void *handle, int transa, int transb, int m, int n, int k, const float *alpha,
                   const float *A, int lda, const float *B, int ldb, const float *beta, float *C, int ldc) {
    return lda < m ? INVALID_VALUE : accept(handle);
}
// NOLINTEND(readability-non-const-parameter,misc-unused-parameters)

int cublasUint8gemmBias(long a, int b, int c, int d, int e, int f, int g, long h, int i, int j, long k, int l,
                        int m, long n, int o, int p, int q, int r) {
    const long given[] = {a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, q, r};
    for (long index = 0; index < 18; index++)
        if (given[index] != index + 1) return INVALID_VALUE;
    return 0;
}
