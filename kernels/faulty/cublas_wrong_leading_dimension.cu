// fault: cublasSgemm is given the column count as the leading dimension of a tall column-major matrix, and
//   rejects the call.
// expect: error[bad-size]
// says: lda = 16 is less than the 64 rows of A
// flags: -lcublas
#include <cublas_v2.h>
#include <stdio.h>
#include <vector>

int main() {
    const int points = 64, inputs = 16, outputs = 8;
    std::vector<float> x(points * inputs, 0.5f), w(inputs * outputs, 3.0f), y(points * outputs);

    float *d_x, *d_w, *d_y;
    cudaMalloc(&d_x, x.size() * sizeof(float));
    cudaMalloc(&d_w, w.size() * sizeof(float));
    cudaMalloc(&d_y, y.size() * sizeof(float));
    cudaMemcpy(d_x, x.data(), x.size() * sizeof(float), cudaMemcpyHostToDevice);
    cudaMemcpy(d_w, w.data(), w.size() * sizeof(float), cudaMemcpyHostToDevice);

    cublasHandle_t blas;
    cublasCreate(&blas);
    const float one = 1.0f, zero = 0.0f;
    const cublasOperation_t plain = CUBLAS_OP_N;
#ifdef FIXED
    const int lda = points;
#else
    const int lda = inputs;
#endif
    const int m = points, n = outputs, k = inputs;
    cublasSgemm(blas, plain, plain, m, n, k, &one, d_x, lda, d_w, k, &zero, d_y, m); // BUG
    cudaMemcpy(y.data(), d_y, y.size() * sizeof(float), cudaMemcpyDeviceToHost);
    cublasDestroy(blas);
    cudaFree(d_x);
    cudaFree(d_w);
    cudaFree(d_y);

    bool ok = true;
    for (float v : y) ok = ok && v == 24.0f;
    puts(ok ? "result ok" : "result WRONG");
    return 0;
}
