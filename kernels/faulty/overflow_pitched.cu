// fault: A kernel writes one element before the first row of a pitched block.
// expect: error[out-of-bounds]
// options: instrument=off
// inside: error[out-of-bounds]
#include "check.h"

__global__ void fill_row(int *row, int first, int value) { row[first + (int)threadIdx.x] = value; }

int main() {
    int *d_image;
    size_t pitch;
    cudaMallocPitch(&d_image, &pitch, 100 * sizeof(int), 10);
#ifdef FIXED
    fill_row<<<1, 100>>>(d_image, 0, 7);
#else
    fill_row<<<1, 100>>>(d_image, -1, 7); // BUG
#endif
    print_result(all_equal(d_image, 100, 7));
    cudaFree(d_image);
    return 0;
}
