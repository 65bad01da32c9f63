// fault: A kernel overruns a block that it finds through a struct on the device. The next one is innocent.
// expect: error[out-of-bounds]
// says: launch 1 of move wrote 112 B
// options: instrument=off
#include "arrays.h"

const int N = 100;
struct Particles {
    float *x;
};

__global__ void move(const Particles *particles) {
#ifdef FIXED
    if (threadIdx.x < N)
#endif
        particles->x[threadIdx.x] = 1;
}

__global__ void scale(float *x) { x[threadIdx.x] *= 2; }

int main() {
    DeviceArray<float> x(N);
    DeviceArray<Particles> particles(1, {x.data});
    move<<<1, 128>>>(particles.data); // BUG
    scale<<<1, N>>>(x.data);
    print_result(x.holds_only(2));
}
