// fault: A 3D copy has twice as many slices as its destination.
// expect: error[bad-size]
#include "check.h"

int main() {
    std::vector<char> voxels(512 * 8 * 8, 7);
    cudaPitchedPtr volume;
    cudaMalloc3D(&volume, make_cudaExtent(512, 8, 4));
    cudaMemcpy3DParms copy = {};
    copy.srcPtr = make_cudaPitchedPtr(voxels.data(), 512, 512, 8);
    copy.dstPtr = volume;
    copy.kind = cudaMemcpyHostToDevice;
#ifdef FIXED
    copy.extent = make_cudaExtent(512, 8, 4);
#else
    copy.extent = make_cudaExtent(512, 8, 8); // BUG
#endif
    cudaMemcpy3D(&copy); // BUG
    print_result(all_equal((int *)volume.ptr, 128, 0x07070707));
    cudaFree(volume.ptr);
    return 0;
}
