// The benchmark's CUDA work. See run_workloads().
#include "measure.h"
#include <cuda.h>
#include <thrust/execution_policy.h>
#include <thrust/sort.h>

const int TILE = 32;
const size_t GIB_OF_FLOATS = (1 << 30) / sizeof(float);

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

Timing time_tiny_kernel() {
    Buffer value(1);
    return measure([&] { increment<<<1, 1>>>(value.data); });
}

Timing time_saxpy(int n) {
    Buffer x(n), y(n);
    return measure([&] { saxpy<<<n / 256, 256>>>(x.data, y.data, 2, n); });
}

Timing time_stencil(int n) {
    Buffer in(n * n), out(n * n);
    return measure([&] { stencil<<<dim3(n / 32, n / 8), dim3(32, 8)>>>(in.data, out.data, n); });
}

Timing time_matmul(int n) {
    Buffer a(n * n), b(n * n), c(n * n);
    const dim3 grid(n / TILE, n / TILE), block(TILE, TILE);
    return measure([&] { matmul<<<grid, block>>>(a.data, b.data, c.data, n); });
}

Timing time_sort() {
    const int n = 16 << 20;
    Buffer storage(n);
    unsigned *keys = (unsigned *)storage.data;
    return measure([&] {
        scramble<<<n / 256, 256>>>(keys);
        thrust::sort(thrust::device, keys, keys + n);
    });
}

// A batch is long enough to take in a quarantine's occasional slow drain.
Timing time_malloc_free(size_t bytes) {
    Buffer neighbour(1); // without one, the driver maps and unmaps a page for every small pair
    auto pair = [&] {
        void *block;
        CHECK(cudaMalloc(&block, bytes));
        CHECK(cudaFree(block));
    };
    seconds_for(50, pair);
    return time_batches(1000, pair);
}

__global__ void store_one(float *value) { *value = 1; }

Timing time_malloc_launch_free() {
    Buffer neighbour(1);
    return measure([] {
        float *block;
        CHECK(cudaMalloc(&block, 4096));
        store_one<<<1, 1>>>(block);
        CHECK(cudaFree(block));
    });
}

Timing time_copies(size_t bytes) {
    Buffer device(bytes / sizeof(float));
    std::vector<char> host(bytes);
    return measure([&] {
        CHECK(cudaMemcpy(device.data, host.data(), bytes, cudaMemcpyHostToDevice));
        CHECK(cudaMemcpy(host.data(), device.data, bytes, cudaMemcpyDeviceToHost));
    });
}

// With values=1 the buffer is scanned twice, before the kernel and after it.
Timing time_scan() {
    Buffer values(GIB_OF_FLOATS);
    CHECK(cudaMemset(values.data, 0x3c, GIB_OF_FLOATS * sizeof(float))); // ordinary numbers, not zeros
    return measure([&] { increment<<<1, 1>>>(values.data); });
}

Timing time_device_copy() {
    Buffer from(GIB_OF_FLOATS), to(GIB_OF_FLOATS);
    return measure([&] {
        CHECK(cudaMemcpy(to.data, from.data, GIB_OF_FLOATS * sizeof(float), cudaMemcpyDeviceToDevice));
    });
}

Timing time_graph(int n) {
    Buffer x(n), y(n);
    cudaStream_t stream;
    cudaGraph_t graph;
    cudaGraphExec_t exec;
    CHECK(cudaStreamCreate(&stream));
    CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    for (int i = 0; i < 20; i++) saxpy<<<(n + 255) / 256, 256, 0, stream>>>(x.data, y.data, 2, n);
    CHECK(cudaStreamEndCapture(stream, &graph));
    CHECK(cudaGraphInstantiate(&exec, graph, 0));
    Timing timing = measure([&] { CHECK(cudaGraphLaunch(exec, stream)); });
    CHECK(cudaGraphExecDestroy(exec));
    CHECK(cudaGraphDestroy(graph));
    CHECK(cudaStreamDestroy(stream));
    return timing;
}

// The time is for one node. The graph is launched after each round of updates, as a program's would be.
Timing time_node_updates(int count) {
    Buffer values(count + 1);
    cudaGraph_t graph;
    cudaGraphExec_t exec;
    std::vector<cudaGraphNode_t> nodes(count);
    float *value = values.data;
    void *arguments[] = {&value};
    const cudaKernelNodeParams work = {(void *)store_one, 1, 1, 0, arguments};
    CHECK(cudaGraphCreate(&graph, 0));
    for (int i = 0; i < count; i++)
        CHECK(cudaGraphAddKernelNode(&nodes[i], graph, i ? &nodes[i - 1] : NULL, i > 0, &work));
    CHECK(cudaGraphInstantiate(&exec, graph, 0));
    int round = 0;
    Timing all = measure([&] {
        round++;
        for (int i = 0; i < count; i++) {
            value = values.data + i + round % 2;
            CHECK(cudaGraphExecKernelNodeSetParams(exec, nodes[i], &work));
        }
        CHECK(cudaGraphLaunch(exec, 0));
        CHECK(cudaDeviceSynchronize());
    });
    CHECK(cudaGraphExecDestroy(exec));
    CHECK(cudaGraphDestroy(graph));
    return {all.median / count, all.least / count, all.most / count};
}

Timing time_pinned_copy(size_t bytes) {
    Buffer device(bytes / sizeof(float));
    void *host;
    CHECK(cudaMallocHost(&host, bytes));
    Timing timing = measure([&] { CHECK(cudaMemcpy(device.data, host, bytes, cudaMemcpyHostToDevice)); });
    CHECK(cudaFreeHost(host));
    return timing;
}

Timing time_driver_launch() {
    Buffer value(1);
    CUfunction kernel;
    CHECK(cudaGetFuncBySymbol(&kernel, (void *)increment));
    void *arguments[] = {&value.data};
    return measure([&] { CHECK(cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, NULL, arguments, NULL)); });
}

struct Lane {
    Buffer value{1};
    cudaStream_t stream;

    Lane() { CHECK(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking)); }
    ~Lane() { CHECK(cudaStreamDestroy(stream)); }
    void launch() { increment<<<1, 1, 0, stream>>>(value.data); }
};

Timing time_streams() {
    Lane lanes[16];
    unsigned turn = 0;
    return measure([&] { lanes[turn++ % 16].launch(); });
}

Timing time_threads() {
    Lane lanes[16];
    return measure_on_threads(16, 100, [&](int thread) { lanes[thread].launch(); });
}

template <typename... Pointers> __global__ void gather(float *sum, Pointers... values) {
    *sum = (*values + ...);
}

template <size_t... index> Timing time_many_arguments(std::index_sequence<index...>) {
    Lane lanes[sizeof...(index) + 1];
    return measure(
        [&] { gather<<<1, 1>>>(lanes[0].value.data, (const float *)lanes[index + 1].value.data...); });
}

// The bits of `path` choose between two calls at each depth, so each path has a stack of its own.
__attribute__((noinline)) void launch_by_path(float *value, unsigned path, int depth) {
    if (depth == 0) {
        increment<<<1, 1>>>(value);
    } else if (path % 2) {
        launch_by_path(value, path / 2, depth - 1);
        asm volatile("nop");
    } else {
        launch_by_path(value, path / 2, depth - 1);
        asm volatile("nop; nop");
    }
}

Timing time_new_sites() {
    Buffer value(1);
    unsigned path = 0;
    return measure([&] { launch_by_path(value.data, path++, 20); });
}

// They stay allocated, so this comes last.
Timing time_among_many_buffers() {
    static std::vector<float *> buffers(100000);
    for (float *&buffer : buffers) CHECK(cudaMalloc(&buffer, 256));
    size_t turn = 0;
    auto launch = [&] { store_one<<<1, 1>>>(buffers[(turn += 7919) % buffers.size()]); };
    seconds_for(500, launch); // The first launches paint the canaries.
    return measure(launch);
}

const Workload WORKLOADS[] = {
    {"saxpy, 64 Mi floats", [] { return time_saxpy(64 << 20); }},
    {"stencil, 8192²", [] { return time_stencil(8192); }},
    {"tiled matmul, 2048²", [] { return time_matmul(2048); }},
    {"short saxpy, 8 Mi floats", [] { return time_saxpy(8 << 20); }},
    {"short stencil, 4096²", [] { return time_stencil(4096); }},
    {"short tiled matmul, 512²", [] { return time_matmul(512); }},
    {"Thrust fill and sort, 16 Mi keys", time_sort},
    {"tiny kernel", time_tiny_kernel},
    {"tiny kernel, driver API", time_driver_launch},
    {"tiny kernel, 16 streams", time_streams},
    {"tiny kernel, 16 threads", time_threads},
    {"tiny kernel, 24 buffers", [] { return time_many_arguments(std::make_index_sequence<23>()); }},
    {"tiny kernel, new call site each time", time_new_sites},
    {"graph of 20 tiny kernels", [] { return time_graph(1); }},
    {"graph of 20 saxpy, 4 Mi floats", [] { return time_graph(4 << 20); }},
    {"updating each of 10,000 graph nodes", [] { return time_node_updates(10000); }},
    {"malloc + free, 4 KiB", [] { return time_malloc_free(4 << 10); }},
    {"malloc + free, 64 MiB", [] { return time_malloc_free(64 << 20); }},
    {"malloc + launch + free, 4 KiB", time_malloc_launch_free},
    {"copy up and down, 256 B", [] { return time_copies(256); }},
    {"copy up and down, 16 MiB", [] { return time_copies(16 << 20); }},
    {"pinned copy up, 1 MiB", [] { return time_pinned_copy(1 << 20); }},
    {"scan of 1 GiB", time_scan},
    {"device copy of 1 GiB", time_device_copy},
    {"tiny kernel, 100,000 live buffers", time_among_many_buffers},
};

int main(int argc, char **argv) { return run_workloads(WORKLOADS, argc, argv); }
