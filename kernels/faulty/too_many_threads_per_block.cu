// fault: The block is shaped like the whole 48 x 40 map, which is more than 1024 threads, so the kernel
//   never runs.
// expect: error[bad-launch]
// says: 1024
#include <stdio.h>
#include <vector>

__global__ void walking_distance(int *map, int width, int height) {
    int x = blockIdx.x * blockDim.x + threadIdx.x;
    int y = blockIdx.y * blockDim.y + threadIdx.y;
    if (x < width && y < height) map[y * width + x] = abs(x - 10) + abs(y - 20);
}

int main() {
    const int width = 48, height = 40;
    int *d_map;
    cudaMalloc(&d_map, width * height * sizeof(int));
#ifdef FIXED
    dim3 block(16, 16), grid((width + 15) / 16, (height + 15) / 16);
#else
    dim3 block(width, height), grid(1, 1);
#endif
    walking_distance<<<grid, block>>>(d_map, width, height); // BUG
    std::vector<int> map(width * height);
    cudaMemcpy(map.data(), d_map, map.size() * sizeof(int), cudaMemcpyDeviceToHost);
    cudaFree(d_map);

    bool ok = true;
    for (int y = 0; y < height; y++)
        for (int x = 0; x < width; x++) ok = ok && map[y * width + x] == abs(x - 10) + abs(y - 20);
    puts(ok ? "result ok" : "result WRONG");
    return 0;
}
