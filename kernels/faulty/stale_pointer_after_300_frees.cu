// fault: After 300 frames of allocating and freeing, a struct on the device still points to a freed table.
// expect: error[kernel-fault]
// options: instrument=off
// alone: yes
// inside: error[use-after-free]
#include "arrays.h"

const int N = 1 << 16;
struct Scene {
    int *table;
};

__global__ void fill(int *values, int value) { values[blockIdx.x * blockDim.x + threadIdx.x] = value; }
__global__ void look_up(const Scene *scene, int *out) { *out = scene->table[N - 1]; } // BUG-DEVICE

int main() {
    DeviceArray<int> out(1);
    for (int frame = 0; frame < 300; frame++) {
        DeviceArray<int> scratch(N);
        fill<<<N / 256, 256>>>(scratch.data, frame);
    }
    Scene scene;
    cudaMalloc(&scene.table, N * sizeof(int));
    fill<<<N / 256, 256>>>(scene.table, 7);
    DeviceArray<Scene> on_device(1, scene);
#ifndef FIXED
    cudaFree(scene.table); // BUG
#endif
    DeviceArray<int> scratch(N, -1);
    look_up<<<1, 1>>>(on_device.data, out.data); // BUG
    print_result(all_equal(out.data, 1, 7));
    exit(0);
}
