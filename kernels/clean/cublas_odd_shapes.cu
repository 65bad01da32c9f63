// clean: Vendor kernels may read past a legal operand, and here every operand has a block of exactly its
//   size.
// flags: -O2 -lcublas -lcublasLt
// alone: yes
#include "check.h"
#include <cublasLt.h>
#include <cublas_v2.h>
#include <random>

const float ONE = 1, ZERO = 0;
const int BATCH = 3;

template <typename T> struct Buffer {
    T *data;
    size_t count;

    explicit Buffer(const std::vector<T> &values) : count(values.size()) {
        CHECK(cudaMalloc(&data, count * sizeof(T)));
        CHECK(cudaMemcpy(data, values.data(), count * sizeof(T), cudaMemcpyHostToDevice));
    }
    Buffer(size_t count, float value) : Buffer(std::vector<T>(count, T(value))) {}
    Buffer(const Buffer &) = delete;
    ~Buffer() { CHECK(cudaFree(data)); }

    // Checks every element, then clears the buffer for the next product.
    void expect(float value) {
        std::vector<T> values(count);
        CHECK(cudaMemcpy(values.data(), data, count * sizeof(T), cudaMemcpyDeviceToHost));
        for (T each : values) REQUIRE((float)each == value);
        CHECK(cudaMemset(data, 0, count * sizeof(T)));
    }
};

struct Shape {
    int m, n, k;
    cublasOperation_t op_a, op_b;

    int lda() const { return op_a == CUBLAS_OP_N ? m : k; }
    int ldb() const { return op_b == CUBLAS_OP_N ? k : n; }
};

void gemv(cublasHandle_t blas, Shape s) {
    Buffer<float> a(s.m * s.k, 1), x(s.k, 1), y(s.m, 0);
    CHECK(cublasSgemv(blas, s.op_a, s.lda(), s.m * s.k / s.lda(), &ONE, a.data, s.lda(), x.data, 1, &ZERO,
                      y.data, 1));
    y.expect(s.k);
}

template <typename T> void gemm(cublasHandle_t blas, Shape s, cudaDataType type) {
    Buffer<T> a(s.m * s.k, 1), b(s.k * s.n, 1), c(s.m * s.n, 0);
    CHECK(cublasGemmEx(blas, s.op_a, s.op_b, s.m, s.n, s.k, &ONE, a.data, type, s.lda(), b.data, type,
                       s.ldb(), &ZERO, c.data, type, s.m, CUBLAS_COMPUTE_32F, CUBLAS_GEMM_DEFAULT));
    c.expect(s.k);
}

template <typename T> void strided_gemm(cublasHandle_t blas, Shape s, cudaDataType type) {
    Buffer<T> a(BATCH * s.m * s.k, 1), b(BATCH * s.k * s.n, 1), c(BATCH * s.m * s.n, 0);
    CHECK(cublasGemmStridedBatchedEx(blas, s.op_a, s.op_b, s.m, s.n, s.k, &ONE, a.data, type, s.lda(),
                                     s.m * s.k, b.data, type, s.ldb(), s.k * s.n, &ZERO, c.data, type, s.m,
                                     s.m * s.n, BATCH, CUBLAS_COMPUTE_32F, CUBLAS_GEMM_DEFAULT));
    c.expect(s.k);
}

void batched_gemm(cublasHandle_t blas, Shape s) {
    Buffer<float> a(s.m * s.k, 1), b(s.k * s.n, 1), first(s.m * s.n, 0), second(s.m * s.n, 0);
    Buffer<float *> as(std::vector<float *>(2, a.data)), bs(std::vector<float *>(2, b.data));
    Buffer<float *> cs(std::vector<float *>{first.data, second.data});
    CHECK(cublasSgemmBatched(blas, s.op_a, s.op_b, s.m, s.n, s.k, &ONE, as.data, s.lda(), bs.data, s.ldb(),
                             &ZERO, cs.data, s.m, 2));
    first.expect(s.k);
    second.expect(s.k);
}

template <typename T>
void lt_matmul(cublasLtHandle_t lt, Shape s, cudaDataType type, Buffer<char> &workspace) {
    Buffer<T> a(s.m * s.k, 1), b(s.k * s.n, 1), c(s.m * s.n, 0);
    cublasLtMatmulDescOpaque_t product;
    cublasLtMatrixLayoutOpaque_t a_layout, b_layout, c_layout;
    CHECK(cublasLtMatmulDescInit(&product, CUBLAS_COMPUTE_32F, CUDA_R_32F));
    CHECK(cublasLtMatmulDescSetAttribute(&product, CUBLASLT_MATMUL_DESC_TRANSA, &s.op_a, sizeof(s.op_a)));
    CHECK(cublasLtMatmulDescSetAttribute(&product, CUBLASLT_MATMUL_DESC_TRANSB, &s.op_b, sizeof(s.op_b)));
    CHECK(cublasLtMatrixLayoutInit(&a_layout, type, s.lda(), s.m * s.k / s.lda(), s.lda()));
    CHECK(cublasLtMatrixLayoutInit(&b_layout, type, s.ldb(), s.k * s.n / s.ldb(), s.ldb()));
    CHECK(cublasLtMatrixLayoutInit(&c_layout, type, s.m, s.n, s.m));
    CHECK(cublasLtMatmul(lt, &product, &ONE, a.data, &a_layout, b.data, &b_layout, &ZERO, c.data, &c_layout,
                         c.data, &c_layout, NULL, workspace.data, workspace.count, 0));
    c.expect(s.k);
}

int main() {
    cublasHandle_t blas;
    cublasLtHandle_t lt;
    CHECK(cublasCreate(&blas));
    CHECK(cublasLtCreate(&lt));
    Buffer<char> workspace(4 << 20, 0);
    std::mt19937 random(1);
    for (int i = 0; i < 300; i++) {
        // Multiples of 8 reach the tensor-core kernels, and multiples of 128 leave no slack after a block.
        const int step = i % 6 == 0 ? 128 : i % 2 == 0 ? 8 : 1;
        auto side = [&] { return (int)(random() % (384 / step) + 1) * step; };
        auto operation = [&] { return random() % 2 ? CUBLAS_OP_T : CUBLAS_OP_N; };
        Shape shape = {side(), i % 12 == 0 ? i / 12 + 1 : side(), side(), operation(), operation()};
        gemv(blas, shape);
        gemm<float>(blas, shape, CUDA_R_32F);
        gemm<__half>(blas, shape, CUDA_R_16F);
        strided_gemm<__half>(blas, shape, CUDA_R_16F);
        batched_gemm(blas, shape);
        lt_matmul<float>(lt, shape, CUDA_R_32F, workspace);
        lt_matmul<__half>(lt, shape, CUDA_R_16F, workspace);
    }
    CHECK(cublasLtDestroy(lt));
    CHECK(cublasDestroy(blas));
    puts("result ok");
    return 0;
}
