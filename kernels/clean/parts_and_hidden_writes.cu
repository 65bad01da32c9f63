// clean: Look-alikes of sizes in elements and of blocks that nothing wrote.
#include "arrays.h"

const int N = 1024;

__device__ int *error_count;

__global__ void fill(int *values, int n, int value) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) values[i] = value;
}
__global__ void clear_first(int **table) { *table[0] = 0; }
__global__ void clear_error_count(const float *) { *error_count = 0; }
__global__ void step(const float *previous, float *next, bool first) {
    next[threadIdx.x] = first ? 1 : previous[threadIdx.x] + 1;
}

void download_in_four_parts() {
    DeviceArray<int> values(N);
    std::vector<int> copy(N);
    size_t part = N;
    fill<<<N / 256, 256>>>(values.data, N, 7);
    for (int i = 0; i < 4; i++)
        CHECK(cudaMemcpy(&copy[i * N / 4], values.data + i * N / 4, part, cudaMemcpyDeviceToHost));
    REQUIRE(copy[N - 1] == 7);
}

void download_a_quarter_into_its_own_buffer() {
    DeviceArray<int> values(N);
    std::vector<int> quarter(N / 4);
    size_t size = N;
    fill<<<N / 256, 256>>>(values.data, N, 7);
    CHECK(cudaMemcpy(quarter.data(), values.data, size, cudaMemcpyDeviceToHost));
}

void write_zeros_through_stored_pointers() {
    DeviceArray<int> in_table(1);
    DeviceArray<int *> table(1, in_table.data);
    clear_first<<<1, 1>>>(table.data);
    REQUIRE(all_equal(in_table.data, 1, 0));

    DeviceArray<int> in_variable(1);
    DeviceArray<float> input(N, 1);
    CHECK(cudaMemcpyToSymbol(error_count, &in_variable.data, sizeof(int *)));
    clear_error_count<<<1, 1>>>(input.data);
    REQUIRE(all_equal(in_variable.data, 1, 0));
}

void skip_an_input_by_a_flag() {
    DeviceArray<float> a(256), b(256);
    for (int i = 0; i < 4; i++) step<<<1, 256>>>(i % 2 ? b.data : a.data, i % 2 ? a.data : b.data, i == 0);
    REQUIRE(a.holds_only(4));
}

int main() {
    write_zeros_through_stored_pointers();
    skip_an_input_by_a_flag();
    download_in_four_parts();
    download_a_quarter_into_its_own_buffer();
    print_result(true);
}
