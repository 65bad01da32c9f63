// fault: The download's size is sizeof of a pointer, so only the first 8 bytes of the result come back.
// expect: warning[sizeof-pointer]
#include <stdio.h>
#include <stdlib.h>

__global__ void times_table(int *table, int side) {
    table[threadIdx.y * side + threadIdx.x] = (threadIdx.x + 1) * (threadIdx.y + 1);
}

int main() {
    const int side = 12;
    int *table = (int *)calloc(side * side, sizeof(int));
    int *d_table;
    cudaMalloc(&d_table, side * side * sizeof(int));
    times_table<<<1, dim3(side, side)>>>(d_table, side);
#ifdef FIXED
    cudaMemcpy(table, d_table, side * side * sizeof(int), cudaMemcpyDeviceToHost);
#else
    cudaMemcpy(table, d_table, sizeof(table), cudaMemcpyDeviceToHost); // BUG
#endif
    cudaFree(d_table);

    bool ok = true;
    for (int r = 0; r < side; r++)
        for (int c = 0; c < side; c++) ok = ok && table[r * side + c] == (r + 1) * (c + 1);
    free(table);
    puts(ok ? "result ok" : "result WRONG");
    return 0;
}
