// fault: A boundary kernel writes row -1 of one column, 8 KiB before its image.
// expect: error[out-of-bounds]
// says: reaching 8192 B before its start
// options: instrument=off
// inside: error[out-of-bounds]
#include "arrays.h"

const int WIDTH = 2048, HEIGHT = 16;

__global__ void set_left_edge(float *image, int first_row) {
    int y = first_row + (int)threadIdx.x;
    if (y < HEIGHT) image[y * WIDTH] = 0;
}

int main() {
    DeviceArray<float> image(WIDTH * HEIGHT, 0);
#ifdef FIXED
    set_left_edge<<<1, HEIGHT + 1>>>(image.data, 0);
#else
    set_left_edge<<<1, HEIGHT + 1>>>(image.data, -1); // BUG
#endif
    print_result(image.holds_only(0));
}
