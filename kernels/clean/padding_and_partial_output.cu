// clean: Never-written struct padding, row padding and the unused tail of a result list are copied back but
//   not used, and the order of the list differs from run to run.
#include "check.h"
#include <vector>

struct Hit {
    char grade;
    double score;
    short index;
};

__global__ void collect(int n, Hit *hits, int *count, float *sparse) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n) return;
    sparse[i] = i % 10 == 0 ? i * 0.5f : -1.0f;
    if (i % 10 != 0) return;
    Hit *hit = hits + atomicAdd(count, 1);
    hit->grade = 'A';
    hit->score = i * 0.5;
    hit->index = i;
}

__global__ void fill_rows(char *rows, size_t pitch) {
    rows[blockIdx.x * pitch + threadIdx.x] = blockIdx.x + 1;
}

int main() {
    const int n = 1000, width = 50, height = 8;
    Hit *d_hits;
    int *d_count, count;
    float *d_sparse;
    CHECK(cudaMalloc(&d_hits, n * sizeof(Hit)));
    CHECK(cudaMalloc(&d_count, sizeof(int)));
    CHECK(cudaMalloc(&d_sparse, n * sizeof(float)));
    CHECK(cudaMemset(d_count, 0, sizeof(int)));
    collect<<<(n + 255) / 256, 256>>>(n, d_hits, d_count, d_sparse);
    CHECK(cudaGetLastError());
    std::vector<Hit> hits(n);
    std::vector<float> sparse(n);
    CHECK(cudaMemcpy(hits.data(), d_hits, n * sizeof(Hit), cudaMemcpyDeviceToHost));
    CHECK(cudaMemcpy(sparse.data(), d_sparse, n * sizeof(float), cudaMemcpyDeviceToHost));
    CHECK(cudaMemcpy(&count, d_count, sizeof(int), cudaMemcpyDeviceToHost));
    bool ok = count == n / 10;
    for (int k = 0; ok && k < count; k++) ok = hits[k].grade == 'A' && hits[k].score == sparse[hits[k].index];
    for (int i = 0; i < n; i++) ok = ok && (sparse[i] < 0) == (i % 10 != 0);

    char *d_rows;
    size_t pitch;
    CHECK(cudaMallocPitch(&d_rows, &pitch, width, height));
    fill_rows<<<height, width>>>(d_rows, pitch);
    CHECK(cudaGetLastError());
    std::vector<char> rows(pitch * height);
    CHECK(cudaMemcpy(rows.data(), d_rows, rows.size(), cudaMemcpyDeviceToHost));
    for (int y = 0; y < height; y++)
        for (int x = 0; x < width; x++) ok = ok && rows[y * pitch + x] == y + 1;

    for (void *p : {(void *)d_hits, (void *)d_count, (void *)d_sparse, (void *)d_rows}) CHECK(cudaFree(p));
    puts(ok ? "result ok" : "result WRONG");
    return !ok;
}
