// The host's time for one call of each library, through cudaguard's checks and past them. Run it under
// cudaguard.
#include "check.h"
#include <algorithm>
#include <chrono>
#include <cublasLt.h>
#include <cublas_v2.h>
#include <cusparse.h>
#include <dlfcn.h>

template <class Function, class... Arguments>
void time_calls(const char *name, Function *checked, Arguments... arguments) {
    const int calls = 50;
    Function *functions[] = {(Function *)dlsym(RTLD_NEXT, name),
                             checked}; // cudaguard leaves RTLD_NEXT alone.
    double best[] = {1e9, 1e9};
    for (int round = 0; round < 400; round++) {
        auto start = std::chrono::steady_clock::now();
        for (int i = 0; i < calls; i++) CHECK(functions[round % 2](arguments...));
        std::chrono::duration<double, std::nano> time = std::chrono::steady_clock::now() - start;
        best[round % 2] = std::min(best[round % 2], time.count() / calls);
        CHECK(cudaDeviceSynchronize());
    }
    printf("%-24s %6.0f ns, and %+5.0f for the checks\n", name, best[0], best[1] - best[0]);
}

int main() {
    const int n = 16;
    const float one = 1, zero = 0;
    float *a, *b, *c, *work;
    for (float **block : {&a, &b, &c, &work}) {
        CHECK(cudaMalloc(block, 4096));
        CHECK(cudaMemset(*block, 0, 4096));
    }
    cublasHandle_t blas;
    CHECK(cublasCreate(&blas));
    time_calls("cublasSetPointerMode_v2", cublasSetPointerMode, blas, CUBLAS_POINTER_MODE_HOST);
    time_calls("cublasSaxpy_v2", cublasSaxpy, blas, n, &one, a, 1, b, 1);
    time_calls("cublasSgemm_v2", cublasSgemm, blas, CUBLAS_OP_N, CUBLAS_OP_N, n, n, n, &one, a, n, b, n,
               &zero, c, n);

    cublasLtMatmulDesc_t product;
    cublasLtMatrixLayout_t square;
    CHECK(cublasLtMatmulDescCreate(&product, CUBLAS_COMPUTE_32F, CUDA_R_32F));
    CHECK(cublasLtMatrixLayoutCreate(&square, CUDA_R_32F, n, n, n));
    time_calls("cublasLtMatmul", cublasLtMatmul, (cublasLtHandle_t)blas, product, &one, a, square, b, square,
               &zero, c, square, c, square, nullptr, work, 4096, nullptr);

    cusparseHandle_t sparse;
    cusparseSpMatDescr_t matrix;
    cusparseDnVecDescr_t x, y;
    CHECK(cusparseCreate(&sparse));
    CHECK(cusparseCreateCoo(&matrix, n, n, 1, a + 512, a + 512, a, CUSPARSE_INDEX_32I,
                            CUSPARSE_INDEX_BASE_ZERO, CUDA_R_32F));
    CHECK(cusparseCreateDnVec(&x, n, b, CUDA_R_32F));
    CHECK(cusparseCreateDnVec(&y, n, c, CUDA_R_32F));
    time_calls("cusparseSpMV", cusparseSpMV, sparse, CUSPARSE_OPERATION_NON_TRANSPOSE, &one, matrix, x, &zero,
               y, CUDA_R_32F, CUSPARSE_SPMV_ALG_DEFAULT, work);
}
