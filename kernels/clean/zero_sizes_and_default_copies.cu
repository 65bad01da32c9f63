// clean: cudaFree(0), zero-byte calls, cudaMemcpyDefault, a memset of -1, cudaMalloc into a heap array and
//   copying &pointer with sizeof(pointer) all resemble classic slips.
#include "check.h"

__global__ void mark_rows(int **rows, const int *length) {
    if (threadIdx.x < length[blockIdx.x] && threadIdx.x % 2) rows[blockIdx.x][threadIdx.x] = blockIdx.x;
}

int main() {
    CHECK(cudaFree(0));
    const int count = 4;
    int length[count] = {5, 0, 32, 2};
    int **rows = (int **)calloc(count, sizeof(int *));
    int **d_rows, *d_length, *d_spare;
    CHECK(cudaMalloc(&d_rows, count * sizeof(int *)));
    CHECK(cudaMalloc(&d_length, sizeof(length)));
    CHECK(cudaMalloc(&d_spare, sizeof(length)));
    for (int r = 0; r < count; r++) {
        CHECK(cudaMalloc((void **)(rows + r), length[r] * sizeof(int)));
        if (rows[r]) CHECK(cudaMemset(rows[r], -1, length[r] * sizeof(int)));
        int *row = rows[r];
        CHECK(cudaMemcpy(d_rows + r, &row, sizeof(row), cudaMemcpyHostToDevice));
    }

    int staged[count];
    CHECK(cudaMemcpy(staged, length, sizeof(length), cudaMemcpyDefault));
    CHECK(cudaMemcpy(d_spare, staged, sizeof(length), cudaMemcpyDefault));
    CHECK(cudaMemcpy(d_length, d_spare, sizeof(length), cudaMemcpyDefault));
    CHECK(cudaMemset(d_length, 0, 0));
    CHECK(cudaMemcpy(d_length, staged, 0, cudaMemcpyHostToDevice));
    mark_rows<<<count, 32>>>(d_rows, d_length);
    CHECK(cudaGetLastError());

    bool ok = true;
    for (int r = 0; r < count; r++) {
        int values[32], *row = NULL;
        CHECK(cudaMemcpy(&row, d_rows + r, sizeof(row), cudaMemcpyDeviceToHost));
        CHECK(cudaMemcpy(values, row, length[r] * sizeof(int), cudaMemcpyDeviceToHost));
        for (int i = 0; i < length[r]; i++) ok = ok && values[i] == (i % 2 ? r : -1);
        CHECK(cudaFree(row));
    }
    CHECK(cudaFree(d_rows));
    CHECK(cudaFree(d_length));
    CHECK(cudaFree(d_spare));
    free(rows);
    puts(ok ? "result ok" : "result WRONG");
    return !ok;
}
