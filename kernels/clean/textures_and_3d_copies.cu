// clean: Textures need the native alignment of linear and pitched memory, and 3D copies count array sides
//   in elements.
#include "check.h"

const int WIDTH = 37, HEIGHT = 11, DEPTH = 5;

__global__ void sample(cudaTextureObject_t texture, int dimensions, int *out) {
    int x = threadIdx.x, y = blockIdx.x, z = blockIdx.y, i = (z * HEIGHT + y) * WIDTH + x;
    if (dimensions == 1) out[i] = tex1Dfetch<int>(texture, i);
    if (dimensions == 2) out[i] = tex2D<int>(texture, x, z * HEIGHT + y);
    if (dimensions == 3) out[i] = tex3D<int>(texture, x, y, z);
}

void check_texture(const cudaResourceDesc &resource, int dimensions, const std::vector<int> &expected) {
    cudaTextureDesc description = {};
    for (cudaTextureAddressMode &mode : description.addressMode) mode = cudaAddressModeClamp;
    cudaTextureObject_t texture;
    CHECK(cudaCreateTextureObject(&texture, &resource, &description, NULL));
    std::vector<int> out(expected.size());
    int *d_out;
    CHECK(cudaMalloc(&d_out, out.size() * sizeof(int)));
    sample<<<dim3(HEIGHT, DEPTH), WIDTH>>>(texture, dimensions, d_out);
    CHECK(cudaMemcpy(out.data(), d_out, out.size() * sizeof(int), cudaMemcpyDeviceToHost));
    REQUIRE(out == expected);
    CHECK(cudaFree(d_out));
    CHECK(cudaDestroyTextureObject(texture));
}

int main() {
    std::vector<int> voxels(WIDTH * HEIGHT * DEPTH);
    for (size_t i = 0; i < voxels.size(); i++) voxels[i] = 3 * i;
    const size_t row_bytes = WIDTH * sizeof(int), bytes = voxels.size() * sizeof(int);
    const cudaChannelFormatDesc format = cudaCreateChannelDesc<int>();

    int *d_linear;
    CHECK(cudaMalloc(&d_linear, bytes));
    CHECK(cudaMemcpy(d_linear, voxels.data(), bytes, cudaMemcpyHostToDevice));
    cudaResourceDesc linear = {cudaResourceTypeLinear};
    linear.res.linear = {d_linear, format, bytes};
    check_texture(linear, 1, voxels);

    cudaMemcpy3DParms upload = {};
    upload.srcPtr = make_cudaPitchedPtr(voxels.data(), row_bytes, WIDTH, HEIGHT);
    upload.extent = make_cudaExtent(row_bytes, HEIGHT, DEPTH);
    upload.kind = cudaMemcpyHostToDevice;
    CHECK(cudaMalloc3D(&upload.dstPtr, upload.extent));
    CHECK(cudaMemset3D(upload.dstPtr, 0, upload.extent));
    CHECK(cudaMemcpy3D(&upload));
    cudaResourceDesc pitched = {cudaResourceTypePitch2D};
    pitched.res.pitch2D = {upload.dstPtr.ptr, format, WIDTH, HEIGHT * DEPTH, upload.dstPtr.pitch};
    check_texture(pitched, 2, voxels);

    cudaMemcpy3DParms to_array = {};
    to_array.srcPtr = upload.dstPtr;
    to_array.extent = make_cudaExtent(WIDTH, HEIGHT, DEPTH);
    to_array.kind = cudaMemcpyDeviceToDevice;
    CHECK(cudaMalloc3DArray(&to_array.dstArray, &format, to_array.extent));
    CHECK(cudaMemcpy3D(&to_array));
    cudaResourceDesc array = {cudaResourceTypeArray};
    array.res.array.array = to_array.dstArray;
    check_texture(array, 3, voxels);

    CHECK(cudaFreeArray(to_array.dstArray));
    CHECK(cudaFree(upload.dstPtr.ptr));
    CHECK(cudaFree(d_linear));
    puts("result ok");
    return 0;
}
