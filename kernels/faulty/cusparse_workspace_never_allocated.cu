// fault: The size of cusparseSpMV's workspace is asked for, but NULL is passed, and the failure is ignored.
//   So is one of cuSOLVER's.
// expect: error[failed-call]
// says: externalBuffer is NULL
// then: error[failed-call]
// says: cusolverDnSpotrf failed with CUSOLVER_STATUS_INVALID_VALUE
// flags: -lcusparse -lcusolver
#include "arrays.h"
#include <cusolverDn.h>
#include <cusparse.h>
#include <numeric>

// The leading dimension of a 2 by 2 matrix is at least 2.
void factorize(int pitch) {
    DeviceArray<float> matrix({2, 1, 1, 2}), work(1024);
    DeviceArray<int> info(1);
    cusolverDnHandle_t solver;
    CHECK(cusolverDnCreate(&solver));
    cusolverDnSpotrf(solver, CUBLAS_FILL_MODE_LOWER, 2, matrix.data, pitch, work.data, 1024, info.data);
    CHECK(cusolverDnDestroy(solver));
}

int main() {
    const int n = 2000;
    std::vector<int> counting(n + 1);
    std::iota(counting.begin(), counting.end(), 0);
    DeviceArray<int> offsets(counting), columns(counting);
    DeviceArray<float> diagonal(n, 3), x(n, 2), y(n, 0);

    cusparseHandle_t sparse;
    cusparseSpMatDescr_t matrix;
    cusparseDnVecDescr_t in, out;
    CHECK(cusparseCreate(&sparse));
    CHECK(cusparseCreateCsr(&matrix, n, n, n, offsets.data, columns.data, diagonal.data, CUSPARSE_INDEX_32I,
                            CUSPARSE_INDEX_32I, CUSPARSE_INDEX_BASE_ZERO, CUDA_R_32F));
    CHECK(cusparseCreateDnVec(&in, n, x.data, CUDA_R_32F));
    CHECK(cusparseCreateDnVec(&out, n, y.data, CUDA_R_32F));
    const float one = 1, zero = 0;
    const auto plain = CUSPARSE_OPERATION_NON_TRANSPOSE;
    const auto how = CUSPARSE_SPMV_ALG_DEFAULT;
    size_t bytes;
    void *work = nullptr;
    CHECK(cusparseSpMV_bufferSize(sparse, plain, &one, matrix, in, &zero, out, CUDA_R_32F, how, &bytes));
#ifdef FIXED
    // Finding out in this way that a workspace is needed is no fault.
    if (cusparseSpMV(sparse, plain, &one, matrix, in, &zero, out, CUDA_R_32F, how, work))
        cudaMalloc(&work, bytes);
#endif
    cusparseSpMV(sparse, plain, &one, matrix, in, &zero, out, CUDA_R_32F, how, work); // BUG
    print_result(y.holds_only(6));
    factorize(work ? 2 : 1);
    CHECK(cudaFree(work));
    CHECK(cusparseDestroy(sparse));
}
