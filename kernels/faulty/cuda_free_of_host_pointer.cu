// fault: A malloc'd host buffer is released with cudaFree.
// expect: error[bad-free]
#include <stdio.h>
#include <stdlib.h>

__global__ void checkerboard(unsigned char *board, int side) {
    int x = threadIdx.x, y = blockIdx.x;
    board[y * side + x] = (x / 8 + y / 8) % 2 ? 255 : 0;
}

int main() {
    const int side = 64;
    unsigned char *board = (unsigned char *)malloc(side * side);
    unsigned char *d_board;
    cudaMalloc(&d_board, side * side);
    checkerboard<<<side, side>>>(d_board, side);
    cudaMemcpy(board, d_board, side * side, cudaMemcpyDeviceToHost);

    int white = 0;
    for (int i = 0; i < side * side; i++) white += board[i] == 255;
    cudaFree(d_board);
#ifdef FIXED
    free(board);
#else
    cudaFree(board); // BUG
#endif
    puts(white == side * side / 2 ? "result ok" : "result WRONG");
    return 0;
}
