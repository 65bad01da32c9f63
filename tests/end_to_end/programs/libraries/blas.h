// A little of cuBLAS, as stand_in_blas.c has it.
#pragma once

#include <stdint.h>

enum { INVALID_VALUE = 7 };

int cublasCreate_v2(void **handle);
int cublasGetStream_v2(void *handle, void **stream);
int cublasGetPointerMode_v2(void *handle, int *mode);
int cublasScopy_v2(void *handle, int n, const float *x, int incx, float *y, int incy);
int cublasSswap_v2_64(void *handle, int64_t n, float *x, int64_t incx, float *y, int64_t incy);
int cublasSgemm_v2(void *handle, int transa, int transb, int m, int n, int k, const float *alpha,
                   const float *A, int lda, const float *B, int ldb, const float *beta, float *C, int ldc);
// It has no row. This one succeeds if the arguments count up from 1.
int cublasUint8gemmBias(long a, int b, int c, int d, int e, int f, int g, long h, int i, int j, long k, int l,
                        int m, long n, int o, int p, int q, int r);
