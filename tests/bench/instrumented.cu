// instrumented FILE.ptx: times each kernel natively and with checks, and compares their results to the bit.
#include "tests/ptx/copies.h"

#include <cmath>
#include <cub/block/block_radix_sort.cuh>
#include <cub/block/block_scan.cuh>
#include <random>

const int COUNT = 1 << 24, SIDE = 4096, MATRIX = 1024, BODIES = 1 << 15, ROW = 1024;
const int LAUNCHES = 32; // Each narrow one checks another sample.

// All take the same arguments: two inputs in [0.5, 1.5), random indices, and the output.
#define ARGUMENTS const float *a, const float *b, const int *indices, float *out, int n
#define THREAD (blockIdx.x * blockDim.x + threadIdx.x)

KERNEL saxpy(ARGUMENTS) {
    int i = THREAD;
    if (i < n) out[i] = 2.5f * a[i] + b[i];
}

KERNEL grid_stride_float4(ARGUMENTS) {
    for (int i = THREAD; i < n / 4; i += gridDim.x * blockDim.x) {
        float4 x = ((const float4 *)a)[i], y = ((const float4 *)b)[i];
        ((float4 *)out)[i] = {x.x * y.x - x.y * y.y, x.x * y.y + x.y * y.x, x.z * y.z - x.w * y.w,
                              x.z * y.w + x.w * y.z};
    }
}

KERNEL stencil_2d(ARGUMENTS) {
    int x = THREAD, y = blockIdx.y * blockDim.y + threadIdx.y, i = y * n + x;
    if (x > 0 && y > 0 && x < n - 1 && y < n - 1)
        out[i] = a[i] * b[i] - 0.25f * (a[i - 1] + a[i + 1] + a[i - n] + a[i + n]);
}

KERNEL stencil_3d(ARGUMENTS) {
    int x = THREAD, y = blockIdx.y * blockDim.y + threadIdx.y;
    if (x == 0 || y == 0 || x == n - 1 || y == n - 1) return;
    for (int z = 1; z < n - 1; z++) {
        int i = (z * n + y) * n + x;
        out[i] = a[i - 1] + a[i + 1] + a[i - n] + a[i + n] + a[i - n * n] + a[i + n * n] - 6 * a[i];
    }
}

KERNEL naive_matmul(ARGUMENTS) {
    int x = THREAD, y = blockIdx.y * blockDim.y + threadIdx.y;
    float sum = 0;
    for (int k = 0; k < n; k++) sum += a[y * n + k] * b[k * n + x];
    out[y * n + x] = sum;
}

KERNEL tiled_matmul(ARGUMENTS) {
    __shared__ float left[16][16], right[16][16];
    int tx = threadIdx.x, ty = threadIdx.y, x = THREAD, y = blockIdx.y * 16 + ty;
    float sum = 0;
    for (int tile = 0; tile < n; tile += 16) {
        left[ty][tx] = a[y * n + tile + tx];
        right[ty][tx] = b[(tile + ty) * n + x];
        __syncthreads();
        for (int k = 0; k < 16; k++) sum += left[ty][k] * right[k][tx];
        __syncthreads();
    }
    out[y * n + x] = sum;
}

KERNEL register_tiled_matmul(ARGUMENTS) {
    __shared__ float left[8][128], right[8][128];
    int t = threadIdx.x, row = t / 16 * 8, column = t % 16 * 8;
    float sums[8][8] = {};
    for (int tile = 0; tile < n; tile += 8) {
        for (int i = 0; i < 4; i++) {
            left[t % 2 * 4 + i][t / 2] = a[(blockIdx.y * 128 + t / 2) * n + tile + t % 2 * 4 + i];
            right[t / 32][t % 32 * 4 + i] = b[(tile + t / 32) * n + blockIdx.x * 128 + t % 32 * 4 + i];
        }
        __syncthreads();
        for (int k = 0; k < 8; k++)
            for (int i = 0; i < 8; i++)
                for (int j = 0; j < 8; j++) sums[i][j] += left[k][row + i] * right[k][column + j];
        __syncthreads();
    }
    for (int i = 0; i < 8; i++)
        for (int j = 0; j < 8; j++)
            out[(blockIdx.y * 128 + row + i) * n + blockIdx.x * 128 + column + j] = sums[i][j];
}

KERNEL reduction(ARGUMENTS) {
    extern __shared__ float partial[];
    partial[threadIdx.x] = THREAD < n ? a[THREAD] : 0;
    __syncthreads();
    for (unsigned half = blockDim.x / 2; half > 0; half /= 2) {
        if (threadIdx.x < half) partial[threadIdx.x] += partial[threadIdx.x + half];
        __syncthreads();
    }
    if (threadIdx.x == 0) out[blockIdx.x] = partial[0];
}

KERNEL transpose(ARGUMENTS) {
    __shared__ float tile[32][33];
    for (int j = 0; j < 32; j += 8)
        tile[threadIdx.y + j][threadIdx.x] = a[(blockIdx.y * 32 + threadIdx.y + j) * n + THREAD];
    __syncthreads();
    for (int j = 0; j < 32; j += 8)
        out[(blockIdx.x * 32 + threadIdx.y + j) * n + blockIdx.y * 32 + threadIdx.x] =
            tile[threadIdx.x][threadIdx.y + j];
}

KERNEL n_body(ARGUMENTS) {
    __shared__ float4 tile[256];
    float4 me = ((const float4 *)a)[THREAD], force = {};
    for (int first = 0; first < n; first += 256) {
        tile[threadIdx.x] = ((const float4 *)a)[first + threadIdx.x];
        __syncthreads();
        for (int j = 0; j < 256; j++) {
            float dx = tile[j].x - me.x, dy = tile[j].y - me.y, dz = tile[j].z - me.z;
            float inverse = rsqrtf(dx * dx + dy * dy + dz * dz + 0.01f),
                  pull = tile[j].w * inverse * inverse * inverse;
            force.x += dx * pull, force.y += dy * pull, force.z += dz * pull;
        }
        __syncthreads();
    }
    ((float4 *)out)[THREAD] = force;
}

KERNEL option_prices(ARGUMENTS) {
    int i = THREAD;
    if (i >= n) return;
    float root = sqrtf(b[i]), d1 = (logf(a[i]) + 0.065f * b[i]) / (0.3f * root), d2 = d1 - 0.3f * root;
    out[i] = a[i] * normcdff(d1) - expf(-0.02f * b[i]) * normcdff(d2);
}

KERNEL gather(ARGUMENTS) {
    if (THREAD < n) out[THREAD] = a[indices[THREAD]];
}

KERNEL sparse_rows(ARGUMENTS) {
    int row = THREAD, first = row * 32, end = first + 17 + indices[row] % 16;
    float sum = 0;
    for (int i = first; i < end; i++) sum += a[i] * b[indices[i] % n];
    out[row] = sum;
}

KERNEL histogram(ARGUMENTS) {
    __shared__ int bins[256];
    bins[threadIdx.x] = 0;
    __syncthreads();
    for (int i = THREAD; i < n; i += gridDim.x * blockDim.x) atomicAdd(&bins[indices[i] & 255], 1);
    __syncthreads();
    out[THREAD] = bins[threadIdx.x];
}

__constant__ float weights[25] = {1,  4, 6, 4,  1,  4,  16, 24, 16, 4, 6, 24, 36,
                                  24, 6, 4, 16, 24, 16, 4,  1,  4,  6, 4, 1};

KERNEL convolution(ARGUMENTS) {
    int x = THREAD, y = blockIdx.y * blockDim.y + threadIdx.y;
    if (x >= n - 4 || y >= n - 4) return;
    float sum = 0;
    for (int j = 0; j < 5; j++)
        for (int i = 0; i < 5; i++) sum += weights[j * 5 + i] * a[(y + j) * n + x + i];
    out[y * n + x] = sum;
}

KERNEL softmax(ARGUMENTS) {
    size_t row = THREAD / 32 * (size_t)n;
    float top = -INFINITY, sum = 0;
    for (int i = threadIdx.x % 32; i < n; i += 32) top = fmaxf(top, a[row + i]);
    for (int step = 16; step; step /= 2) top = fmaxf(top, __shfl_xor_sync(~0U, top, step));
    for (int i = threadIdx.x % 32; i < n; i += 32) sum += expf(a[row + i] - top);
    for (int step = 16; step; step /= 2) sum += __shfl_xor_sync(~0U, sum, step);
    for (int i = threadIdx.x % 32; i < n; i += 32) out[row + i] = expf(a[row + i] - top) / sum;
}

KERNEL nearest_centre(ARGUMENTS) {
    float best = INFINITY;
    for (int centre = 0; centre < 16; centre++) {
        float distance = 0;
        for (int d = 0; d < n; d++) {
            float difference = a[d * gridDim.x * blockDim.x + THREAD] - b[centre * n + d];
            distance += difference * difference;
        }
        best = fminf(best, distance);
    }
    out[THREAD] = best;
}

KERNEL local_insertion_sort(ARGUMENTS) {
    float list[16];
    for (int i = 0; i < n; i++) {
        float value = a[i * gridDim.x * blockDim.x + THREAD];
        int j = i;
        for (; j > 0 && list[j - 1] > value; j--) list[j] = list[j - 1];
        list[j] = value;
    }
    out[THREAD] = list[n / 2];
}

KERNEL cub_block_scan(ARGUMENTS) {
    float items[8];
    __shared__ cub::BlockScan<float, 256>::TempStorage storage;
    for (int i = 0; i < 8; i++) items[i] = a[THREAD * 8 + i];
    cub::BlockScan<float, 256>(storage).InclusiveSum(items, items);
    for (int i = 0; i < 8; i++) out[THREAD * 8 + i] = items[i];
}

KERNEL cub_block_sort(ARGUMENTS) {
    float keys[8];
    __shared__ cub::BlockRadixSort<float, 256, 8>::TempStorage storage;
    for (int i = 0; i < 8; i++) keys[i] = a[(blockIdx.x * 8 + i) * 256 + threadIdx.x];
    cub::BlockRadixSort<float, 256, 8>(storage).SortBlockedToStriped(keys);
    for (int i = 0; i < 8; i++) out[(blockIdx.x * 8 + i) * 256 + threadIdx.x] = keys[i];
}

const struct Workload {
    const char *name;
    Shape shape;
    int n;
} workloads[] = {
    {"saxpy", {COUNT / 256, 256}, COUNT},
    {"grid_stride_float4", {2048, 256}, COUNT},
    {"stencil_2d", {{SIDE / 32, SIDE / 8}, {32, 8}}, SIDE},
    {"stencil_3d", {{8, 32}, {32, 8}}, 256},
    {"naive_matmul", {{MATRIX / 16, MATRIX / 16}, {16, 16}}, MATRIX},
    {"tiled_matmul", {{MATRIX / 16, MATRIX / 16}, {16, 16}}, MATRIX},
    {"register_tiled_matmul", {{16, 16}, 256}, 2048},
    {"reduction", {COUNT / 256, 256, 1024}, COUNT},
    {"transpose", {{SIDE / 32, SIDE / 32}, {32, 8}}, SIDE},
    {"n_body", {BODIES / 256, 256}, BODIES},
    {"option_prices", {COUNT / 256, 256}, COUNT},
    {"gather", {COUNT / 256, 256}, COUNT},
    {"sparse_rows", {COUNT / 32 / 256, 256}, 1 << 16},
    {"histogram", {1024, 256}, COUNT},
    {"convolution", {{SIDE / 32, SIDE / 8}, {32, 8}}, SIDE},
    {"softmax", {COUNT / ROW / 8, 256}, ROW},
    {"nearest_centre", {COUNT / 16 / 256, 256}, 16},
    {"local_insertion_sort", {COUNT / 16 / 256, 256}, 16},
    {"cub_block_scan", {COUNT / 8 / 256, 256}, 0},
    {"cub_block_sort", {COUNT / 8 / 256 / 4, 256}, 0},
};

const struct {
    const char *name;
    unsigned checks;
    bool is_narrow; // As all but a line's first launches are.
} variants[] = {{"bounds", CHECK_BOUNDS},
                {"+footprints", CHECK_BOUNDS | CHECK_FOOTPRINTS},
                {"all, later", USUAL_CHECKS, true},
                {"+overflow", USUAL_CHECKS | CHECK_INDEX_OVERFLOW, true},
                {"all, first", USUAL_CHECKS}};

// The mean of some launches, in microseconds.
template <typename Launch> float time_of(Launch launch, int count) {
    cudaEvent_t start, end;
    CHECK(cudaEventCreate(&start));
    CHECK(cudaEventCreate(&end));
    launch(); // Keeps the GPU busy while the next is queued.
    CHECK(cudaEventRecord(start));
    for (int i = 0; i < count; i++) launch();
    CHECK(cudaEventRecord(end));
    CHECK(cudaEventSynchronize(end));
    float milliseconds;
    CHECK(cudaEventElapsedTime(&milliseconds, start, end));
    return milliseconds * 1000 / count;
}

template <typename T, typename Distribution> T *random_block(Host &host, Distribution distribution) {
    static std::minstd_rand random;
    std::vector<T> values(COUNT);
    for (T &value : values) value = distribution(random);
    T *block = device_zeros<T>(COUNT);
    upload(block, values);
    host.declare(block, COUNT * sizeof(T));
    return block;
}

// A sum that any changed bit would change.
__global__ void add_up(const unsigned *words, unsigned long long *sum) {
    atomicAdd(sum, words[THREAD] * (2ULL * THREAD + 1));
}

unsigned long long take_checksum(float *out) {
    auto *sum = device_zeros<unsigned long long>(1);
    add_up<<<COUNT / 256, 256>>>((unsigned *)out, sum);
    CHECK(cudaMemset(out, 0, COUNT * sizeof(float)));
    return download(sum, 1)[0];
}

int main(int argc, char **argv) {
    REQUIRE(argc == 2);
    Host host(read_file(argv[1]));
    float *a = random_block<float>(host, std::uniform_real_distribution<float>(0.5, 1.5));
    float *b = random_block<float>(host, std::uniform_real_distribution<float>(0.5, 1.5));
    int *indices = random_block<int>(host, std::uniform_int_distribution<int>(0, COUNT - 1));
    float *out = device_zeros<float>(COUNT);
    host.declare(out, COUNT * sizeof(float), BOUNDS_LIVE, false);

    printf("%-22s %9s", "kernel (registers)", "native us");
    for (auto &variant : variants) printf(" %12s", variant.name);
    double logs[std::size(variants)] = {};
    bool ok = true;
    for (const Workload &workload : workloads) {
        int n = workload.n;
        std::vector<void *> arguments = {&a, &b, &indices, &out, &n};
        CUfunction original;
        CHECK(cuModuleGetFunction(&original, host.original, workload.name));
        float native = time_of([&] { launch(original, workload.shape, arguments.data()); }, LAUNCHES);
        auto expected = take_checksum(out);
        printf("\n%-22s %4.0f (%2d)", workload.name, native,
               attribute_of(original, CU_FUNC_ATTRIBUTE_NUM_REGS));
        for (size_t i = 0; i < std::size(variants); i++) {
            Copy copy(host, workload.name, variants[i].checks);
            host.is_narrow = variants[i].is_narrow;
            float ratio =
                time_of([&] { copy.launch(workload.shape, arguments); }, host.is_narrow ? LAUNCHES : 2) /
                native;
            bool is_same = take_checksum(out) == expected,
                 is_silent = host.log->records[0].kind == VIOLATION_NONE;
            for (const race_record &race : host.log->races.records) is_silent &= !race.problem;
            printf(" %6.2f (%3d)%s%s", ratio, attribute_of(copy.function, CU_FUNC_ATTRIBUTE_NUM_REGS),
                   is_same ? "" : " DIFFERS", is_silent ? "" : " ACCUSED");
            logs[i] += log(ratio);
            ok = ok && is_same && is_silent;
            host.clear_results();
        }
    }
    printf("\n%-32s", "geometric mean");
    for (double sum : logs) printf(" %6.2f      ", exp(sum / std::size(workloads)));
    puts("");
    return !ok;
}
