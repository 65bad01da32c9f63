// fault: One of 2,000 separately allocated rows, which a kernel finds through a table, is overrun.
// expect: error[out-of-bounds]
// says: launch 1 of finish_rows wrote 4 B
// options: instrument=off
// inside: error[out-of-bounds]
#include "arrays.h"

const int ROWS = 2000, N = 128;

__global__ void finish_rows(int **rows, int long_row) {
    int row = blockIdx.x * blockDim.x + threadIdx.x;
    rows[row][row == long_row ? N : N - 1] = 9;
}

int main() {
    std::vector<int *> rows(ROWS);
    DeviceArray<int *> table(ROWS);
    for (int *&row : rows) CHECK(cudaMalloc(&row, N * sizeof(int)));
    table.upload(rows);
#ifdef FIXED
    finish_rows<<<ROWS / 100, 100>>>(table.data, -1);
#else
    finish_rows<<<ROWS / 100, 100>>>(table.data, 1500); // BUG
#endif
    print_result(all_equal(rows[1500] + N - 1, 1, 9));
}
