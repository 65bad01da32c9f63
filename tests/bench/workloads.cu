// Times the workloads named as arguments, printing "NAME<tab>MICROSECONDS" for each. With none, lists them.
#include "check.h"
#include <algorithm>
#include <chrono>
#include <string.h>
#include <thrust/execution_policy.h>
#include <thrust/sort.h>

const double BUDGET_S = 0.2;
const int REPEATS = 5;
const int TILE = 32;
const size_t GIB_OF_FLOATS = (1 << 30) / sizeof(float);

struct Buffer {
    float *data;

    explicit Buffer(size_t count) {
        CHECK(cudaMalloc(&data, count * sizeof(float)));
        CHECK(cudaMemset(data, 0, count * sizeof(float)));
    }
    Buffer(const Buffer &) = delete;
    ~Buffer() { CHECK(cudaFree(data)); }
};

template <typename Work> double seconds_for(int calls, Work work) {
    auto start = std::chrono::steady_clock::now();
    for (int i = 0; i < calls; i++) work();
    CHECK(cudaDeviceSynchronize());
    std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
    CHECK(cudaGetLastError());
    return elapsed.count();
}

// The median time of one call, over as many of the repeats as the budget allows.
template <typename Work> double median_of_batches(int calls, Work work) {
    std::vector<double> times;
    for (double spent = 0; times.size() < REPEATS && spent < 2 * BUDGET_S; spent += times.back())
        times.push_back(seconds_for(calls, work));
    std::sort(times.begin(), times.end());
    return times[(times.size() - 1) / 2] / calls;
}

// Warms up, and finds the number of calls that fills one repeat.
template <typename Work> double measure(Work work) {
    seconds_for(1, work);
    int calls = 1;
    double seconds;
    while ((seconds = seconds_for(calls, work)) < BUDGET_S / 20) calls *= 2;
    return median_of_batches(std::max(1, (int)(calls * BUDGET_S / REPEATS / seconds)), work);
}

__global__ void increment(float *value) { *value += 1; }

__global__ void saxpy(const float *x, float *y, float a, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) y[i] += a * x[i];
}

__global__ void stencil(const float *in, float *out, int n) {
    int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y, i = y * n + x;
    if (x < 1 || y < 1 || x >= n - 1 || y >= n - 1) return;
    out[i] = 0.2f * (in[i] + in[i - 1] + in[i + 1] + in[i - n] + in[i + n]);
}

__global__ void matmul(const float *a, const float *b, float *c, int n) {
    __shared__ float a_tile[TILE][TILE], b_tile[TILE][TILE];
    int x = threadIdx.x, y = threadIdx.y, row = blockIdx.y * TILE + y, column = blockIdx.x * TILE + x;
    float sum = 0;
    for (int first = 0; first < n; first += TILE) {
        a_tile[y][x] = a[row * n + first + x];
        b_tile[y][x] = b[(first + y) * n + column];
        __syncthreads();
        for (int k = 0; k < TILE; k++) sum += a_tile[y][k] * b_tile[k][x];
        __syncthreads();
    }
    c[row * n + column] = sum;
}

__global__ void scramble(unsigned *keys) {
    unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
    keys[i] = i * 2654435761u;
}

double time_tiny_kernel() {
    Buffer value(1);
    return measure([&] { increment<<<1, 1>>>(value.data); });
}

double time_saxpy() {
    const int n = 64 << 20;
    Buffer x(n), y(n);
    return measure([&] { saxpy<<<n / 256, 256>>>(x.data, y.data, 2, n); });
}

double time_stencil() {
    const int n = 8192;
    Buffer in(n * n), out(n * n);
    return measure([&] { stencil<<<dim3(n / 32, n / 8), dim3(32, 8)>>>(in.data, out.data, n); });
}

double time_matmul() {
    const int n = 2048;
    Buffer a(n * n), b(n * n), c(n * n);
    const dim3 grid(n / TILE, n / TILE), block(TILE, TILE);
    return measure([&] { matmul<<<grid, block>>>(a.data, b.data, c.data, n); });
}

double time_sort() {
    const int n = 16 << 20;
    Buffer storage(n);
    unsigned *keys = (unsigned *)storage.data;
    return measure([&] {
        scramble<<<n / 256, 256>>>(keys);
        thrust::sort(thrust::device, keys, keys + n);
    });
}

// A batch is long enough to take in a quarantine's occasional slow drain.
double time_malloc_free(size_t bytes) {
    Buffer neighbour(1); // without one, the driver maps and unmaps a page for every small pair
    auto pair = [&] {
        void *block;
        CHECK(cudaMalloc(&block, bytes));
        CHECK(cudaFree(block));
    };
    seconds_for(50, pair);
    return median_of_batches(2000, pair);
}

__global__ void store_one(float *value) { *value = 1; }

double time_malloc_launch_free() {
    Buffer neighbour(1);
    return measure([] {
        float *block;
        CHECK(cudaMalloc(&block, 4096));
        store_one<<<1, 1>>>(block);
        CHECK(cudaFree(block));
    });
}

double time_copies(size_t bytes) {
    Buffer device(bytes / sizeof(float));
    std::vector<char> host(bytes);
    return measure([&] {
        CHECK(cudaMemcpy(device.data, host.data(), bytes, cudaMemcpyHostToDevice));
        CHECK(cudaMemcpy(host.data(), device.data, bytes, cudaMemcpyDeviceToHost));
    });
}

// With values=1 the buffer is scanned twice, before the kernel and after it.
double time_scan() {
    Buffer values(GIB_OF_FLOATS);
    CHECK(cudaMemset(values.data, 0x3c, GIB_OF_FLOATS * sizeof(float))); // ordinary numbers, not zeros
    return measure([&] { increment<<<1, 1>>>(values.data); });
}

double time_device_copy() {
    Buffer from(GIB_OF_FLOATS), to(GIB_OF_FLOATS);
    return measure([&] {
        CHECK(cudaMemcpy(to.data, from.data, GIB_OF_FLOATS * sizeof(float), cudaMemcpyDeviceToDevice));
    });
}

double time_graph() {
    Buffer value(1);
    cudaStream_t stream;
    cudaGraph_t graph;
    cudaGraphExec_t exec;
    CHECK(cudaStreamCreate(&stream));
    CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    for (int i = 0; i < 20; i++) increment<<<1, 1, 0, stream>>>(value.data);
    CHECK(cudaStreamEndCapture(stream, &graph));
    CHECK(cudaGraphInstantiate(&exec, graph, 0));
    double seconds = measure([&] { CHECK(cudaGraphLaunch(exec, stream)); });
    CHECK(cudaGraphExecDestroy(exec));
    CHECK(cudaGraphDestroy(graph));
    CHECK(cudaStreamDestroy(stream));
    return seconds;
}

struct Workload {
    const char *name;
    double (*seconds)();
};

const Workload WORKLOADS[] = {
    {"tiny kernel", time_tiny_kernel},
    {"saxpy, 64 Mi floats", time_saxpy},
    {"stencil, 8192²", time_stencil},
    {"tiled matmul, 2048²", time_matmul},
    {"Thrust fill and sort, 16 Mi keys", time_sort},
    {"malloc + free, 4 KiB", [] { return time_malloc_free(4 << 10); }},
    {"malloc + free, 64 MiB", [] { return time_malloc_free(64 << 20); }},
    {"malloc + launch + free, 4 KiB", time_malloc_launch_free},
    {"copy up and down, 256 B", [] { return time_copies(256); }},
    {"copy up and down, 16 MiB", [] { return time_copies(16 << 20); }},
    {"graph of 20 small kernels", time_graph},
    {"scan of 1 GiB", time_scan},
    {"device copy of 1 GiB", time_device_copy},
};

int main(int argc, char **argv) {
    for (const Workload &workload : WORKLOADS) {
        if (argc == 1) puts(workload.name);
        for (int i = 1; i < argc; i++)
            if (strcmp(argv[i], workload.name) == 0)
                printf("%s\t%f\n", workload.name, workload.seconds() * 1e6);
        fflush(stdout);
    }
    return 0;
}
