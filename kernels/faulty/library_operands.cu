// fault: cuBLAS, cuFFT and cuRAND are each given less memory than the call's sizes need.
// expect: error[bad-size]
// then: error[bad-size]
// says: 3 errors, 0 warnings
// says: cublasSgemmStridedBatched: strideB = 16 and batchCount = 6 make B 384 B
// says: cufftExecR2C: odata is 72 B
// says: curandGenerateUniformDouble: n = 16 makes outputPtr 128 B
// flags: -lcublas -lcufft -lcurand
#include "arrays.h"
#include <cublas_v2.h>
#include <cufft.h>
#include <curand.h>

const int SIDE = 4, CELLS = SIDE * SIDE, JOINTS = 6;
#ifdef FIXED
const int CAMERA_STRIDE = 0, PADDING = 2;
using Sample = double;
#else
const int CAMERA_STRIDE = CELLS, PADDING = 0;
using Sample = float;
#endif

int main() {
    DeviceArray<float> poses(JOINTS * CELLS, 2), camera(CELLS, 0.5f), views(JOINTS * CELLS);
    const float one = 1, zero = 0;
    cublasHandle_t blas;
    CHECK(cublasCreate(&blas));
    const cublasOperation_t plain = CUBLAS_OP_N;
    // clang-format off
    CHECK(cublasSgemmStridedBatched(blas, plain, plain, SIDE, SIDE, SIDE, &one, poses.data, SIDE, CELLS, // BUG
        camera.data, SIDE, CAMERA_STRIDE, &zero, views.data, SIDE, CELLS, JOINTS)); // BUG
    // clang-format on

    DeviceArray<float> signal(CELLS + PADDING, 1);
    cufftHandle plan;
    CHECK(cufftPlan1d(&plan, CELLS, CUFFT_R2C, 1));
    CHECK(cufftExecR2C(plan, signal.data, (cufftComplex *)signal.data));

    DeviceArray<Sample> noise(CELLS);
    curandGenerator_t generator;
    CHECK(curandCreateGenerator(&generator, CURAND_RNG_PSEUDO_PHILOX4_32_10));
    CHECK(curandGenerateUniformDouble(generator, (double *)noise.data, CELLS));

    print_result(views.holds_only(SIDE) && signal.download()[0] == CELLS);
    CHECK(curandDestroyGenerator(generator));
    CHECK(cufftDestroy(plan));
    CHECK(cublasDestroy(blas));
}
