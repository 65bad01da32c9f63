// fault: An unsigned offset into more than 4 GiB wraps, so a late frame is read from the start.
// expect: error[index-overflow]
#include "check.h"

__global__ void first_byte(const unsigned char *film, unsigned frame, unsigned frame_bytes, int *out) {
#ifdef FIXED
    *out = film[(size_t)frame * frame_bytes];
#else
    *out = film[frame * frame_bytes]; // BUG-DEVICE
#endif
}

int main() {
    const unsigned frames = 4100, frame_bytes = 1 << 20, shown = 4096;
    unsigned char *film;
    int *out;
    CHECK(cudaMalloc(&film, (size_t)frames * frame_bytes));
    CHECK(cudaMalloc(&out, sizeof(int)));
    CHECK(cudaMemset(film, 1, frame_bytes));
    CHECK(cudaMemset(film + (size_t)shown * frame_bytes, 2, frame_bytes));
    first_byte<<<1, 1>>>(film, shown, frame_bytes, out); // BUG
    print_result(all_equal(out, 1, 2));
    CHECK(cudaFree(film));
    CHECK(cudaFree(out));
}
