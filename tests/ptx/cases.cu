// cases FILE.ptx [NAME]: launches instrumented kernels, with and without a fault, and compares what they
// record with what they should. Without a name it runs the cases that leave the context usable, and lists the
// others.
#include "tests/ptx/copies.h"

#include <assert.h>
#include <cuda_pipeline.h>
#include <functional>
#include <mma.h>
#include <random>

const int N = 100, T = 128;

// Most take an input of N ints, an output of T, and how many elements to touch.
#define ARGUMENTS const int *in, int *out, int n
#define I ((int)threadIdx.x)

struct View {
    int length;
    const int *data;
    __device__ __noinline__ const int &operator[](int i) const { return data[i]; }
};
struct Padded {
    char tag;
    double value;
};

__device__ int table[N];
__constant__ int constants[N];
__device__ __noinline__ int element(const int *array, int i) { return array[i]; }

KERNEL read_plain(ARGUMENTS) {
    if (I < n) out[I] = in[I];
}
KERNEL write_plain(ARGUMENTS) {
    if (I < n) ((int *)in)[I] = I;
}
KERNEL add_atomically(ARGUMENTS) {
    if (I < n) atomicAdd((int *)in + I, 1);
}
KERNEL read_in_loop(ARGUMENTS) {
    for (int i = 0; i < n; i++) out[I] += in[i];
}
KERNEL sum_backwards(ARGUMENTS) {
    int sum = 0;
    for (int i = n - 1; i >= 0; i--) sum += in[i];
    out[I] = sum;
}
KERNEL sum_with_stride(ARGUMENTS) {
    int sum = 0;
    for (size_t i = I % 4; i < n; i += blockDim.x / 32) sum += in[i];
    out[I] = sum;
}
KERNEL sum_where_in_range(ARGUMENTS) {
    int sum = 0;
#pragma unroll 1
    for (int i = 0; i < 4 * T; i++)
        if (i < n) sum += in[i];
    out[I] = sum;
}
KERNEL sum_until_told(ARGUMENTS) {
    int sum = 0;
    for (int i = 0; i < 4 * T; i++) {
        sum += in[i];
        if (sum == -1 || i + 1 == n) break;
    }
    out[I] = sum;
}
KERNEL sum_shared(ARGUMENTS) {
    __shared__ int staged[N];
    if (I < N) staged[I] = I;
    __syncthreads();
    int sum = 0;
    for (int i = 0; i < n; i++) sum += staged[i];
    out[I] = sum;
}
// In these two, the first and the last access can be right though one between them is not.
KERNEL sum_wrapping(const int *in, int *out, unsigned stride, int n) {
    int sum = 0;
#pragma unroll 1
    for (int i = 0; i < n; i++) sum += in[i * stride];
    out[I] = sum;
}
KERNEL sum_by_bytes(const char *in, int *out, int stride, int n) {
    int sum = 0;
#pragma unroll 1
    for (int i = 0; i < n; i++) sum += *(const int *)(in + i * stride);
    out[I] = sum;
}
KERNEL read_neighbours(ARGUMENTS) {
    if (I < n - 2) out[I] = in[I] + in[I + 1] + in[I + 2];
}
KERNEL read_under_branches(ARGUMENTS) {
    int sum = 0;
    for (int i = I; i < 4 * T; i += T)
        if (i < n) sum += in[i];
    out[I] = sum;
}
KERNEL read_in_either_branch(ARGUMENTS) {
    if (I >= n)
        atomicAdd(out, in[I - n]);
    else if (I % 3 != 2)
        out[I] = in[I];
}
KERNEL write_shared_if_loaded(ARGUMENTS) {
    __shared__ volatile int flags[T], marks[N];
    flags[I] = I < n;
    if (flags[I]) marks[I] = 1;
}
KERNEL read_in_callee(ARGUMENTS) {
    if (I < n) out[I] = element(in, I) + element(out, I);
}
KERNEL read_through_view(ARGUMENTS) {
    if (I < n) out[I] = View{n, in}[I];
}
KERNEL read_selected(ARGUMENTS) {
    if (I < n) out[I] = (out[T - 1] ? out : in)[I];
}
KERNEL read_swapped(ARGUMENTS) {
    const int *from = out, *other = in;
    for (int round = 0; round < n % 2 + 2; round++) {
        if (I < n) out[I] = ((volatile int *)from)[I];
        const int *next = other;
        other = from, from = next;
    }
}
KERNEL read_loaded(ARGUMENTS) {
    __shared__ const int *volatile kept;
    if (I == 0) kept = in;
    __syncthreads();
    if (I < n) out[I] = kept[I];
}
KERNEL read_variable(ARGUMENTS) {
    if (I < n) out[I] = table[I];
}
KERNEL read_constant(ARGUMENTS) {
    if (I < n) out[I] = constants[I];
}
KERNEL copy_asynchronously(ARGUMENTS) {
    __shared__ int staged[T];
    if (I < n) __pipeline_memcpy_async(&staged[I], &in[I], 4);
    __pipeline_commit();
    __pipeline_wait_prior(0);
    if (I < n) out[I] = staged[I];
}
KERNEL write_shared(ARGUMENTS) {
    __shared__ int first[N], second[N];
    if (I < n) first[I] = I;
    if (I < N) second[I] = I;
    __syncthreads();
    out[I] = first[I % N] + second[(I + 1) % N];
}
KERNEL read_shared_in_callee(ARGUMENTS) {
    __shared__ int staged[N], after[N];
    if (I < N) staged[I] = after[I] = I;
    __syncthreads();
    if (I < n) out[I] = element(staged, I) + element(after, 0) + element(in, 0);
}
KERNEL write_dynamic_shared(ARGUMENTS) {
    extern __shared__ int dynamic[];
    if (I < n) dynamic[I] = I;
    __syncthreads();
    out[I] = dynamic[0];
}
KERNEL write_local(ARGUMENTS) {
    int list[N];
    for (int i = 0; i < n; i++) list[i] = in[i % N];
    out[I] = list[in[0] % N];
}
KERNEL write_one_of_three_locals(ARGUMENTS) {
    int before[N], list[N], after[N];
    for (int i = 0; i < N; i++) before[i] = after[i] = in[i];
    for (int i = 0; i < n; i++) list[i] = in[i % N];
    out[I] = before[in[0] % N] + element(list, in[1] % N) + after[in[2] % N];
}
KERNEL write_heap(ARGUMENTS) {
    volatile int *block = (int *)malloc(N * sizeof(int));
    if (I < n) block[I] = I;
    free((void *)block);
}

KERNEL read_from_struct(View view, int *out) {
    if (I < view.length) out[I] = view.data[I];
}
KERNEL read_before(ARGUMENTS) { out[I] = in[-1 - I % n]; }
KERNEL read_one_based(ARGUMENTS) { out[I] = in[n + I % N]; }
KERNEL read_by_difference(const char *in, char *out, const char *other) { out[I] = in[other - in + I]; }
KERNEL read_by_offset(const char *in, char *out, long offset) { out[I] = in[offset + I]; }
KERNEL read_by_strides(const char *in, char *out, long forward, long back) {
    out[I] = in[forward - back + I];
}
KERNEL read_tagged(ARGUMENTS) {
    volatile uintptr_t tagged = (uintptr_t)in | 3 | 0xa5ULL << 56;
    out[I] = ((const int *)(tagged & 0x00fffffffffffff0))[I % N];
}
KERNEL read_words(const char *in, int *out, int n) {
    if (I * 4 < n) out[I] = ((const int *)in)[I];
}
KERNEL read_vector(ARGUMENTS) { out[I] = __ldg((const int2 *)(in + n)).x + __ldg((const int2 *)(in + n)).y; }
KERNEL search_for_ever(ARGUMENTS) {
    int i = 0;
    while (in[i] != n) i++;
    out[I] = i;
}
KERNEL search_together_for_ever(ARGUMENTS) {
    int i = I;
    while (!__syncthreads_or(in[i] == n)) i += T;
    out[I] = i;
}
KERNEL search_rows_for_ever(ARGUMENTS) {
    int sum = 0;
    for (size_t row = 0; sum != -1; row++)
        for (int i = 0; i < n; i++) sum += in[row + i];
    out[I] = sum;
}
KERNEL print_and_assert(ARGUMENTS) {
    if (I == 0) printf("printed %d from a copy\n", n);
    assert(in[n] == 1);
}

// A tile of 16 by 16 with 24 elements from one line to the next takes 376.
KERNEL multiply_tiles(const half *in, float *out, int stride) {
    using namespace nvcuda::wmma;
    fragment<matrix_a, 16, 16, 16, half, row_major> a;
    fragment<matrix_b, 16, 16, 16, half, col_major> b;
    fragment<accumulator, 16, 16, 16, float> product;
    fill_fragment(product, 0);
    load_matrix_sync(a, in, stride);
    load_matrix_sync(b, in, 16);
    mma_sync(product, a, b, product);
    store_matrix_sync(out, product, 24, mem_row_major);
}
// Only the first eight lanes' addresses count.
KERNEL load_one_matrix(int *out, int first_row) {
    __shared__ int4 rows[8];
    if (I < 8) rows[I] = {};
    __syncwarp();
    unsigned address = __cvta_generic_to_shared(rows + first_row + I);
    asm volatile("ldmatrix.sync.aligned.m8n8.x1.shared.b16 {%0}, [%1];" : "=r"(out[I]) : "r"(address));
}

KERNEL allocate(int **kept, int bytes) { *kept = (int *)malloc(bytes); }
KERNEL release(int **kept) { free(*kept); }
KERNEL write_kept(int **kept, int i) { (*kept)[i] = 1; }

KERNEL read_row(const char *in, int *out, unsigned row, unsigned width) { out[I] = in[row * width + I]; }
KERNEL read_row_signed(const char *in, int *out, int row, int width) { out[I] = in[row * width + I]; }
KERNEL read_hashed(const char *in, int *out, unsigned key, unsigned size) {
    out[I] = in[(key + I) * 2654435761U % size] + in[(key + I) * 40503U % 1000003];
}

KERNEL double_all(ARGUMENTS) {
    if (I < n) out[I] = 2 * in[I];
}
KERNEL branch_on(ARGUMENTS) {
    if (I < n && in[I] == 7) atomicAdd(out, 1);
}
KERNEL index_by(ARGUMENTS) {
    if (I < n) out[I] = out[in[I]];
}
KERNEL select_valid(ARGUMENTS) {
    int doubled = 2 * ((volatile int *)out)[I] + __ldg(in + I % N);
    out[I] = I < n ? doubled : 0;
}
KERNEL copy_padded(Padded *in, Padded *out) {
    in[I].tag = 1, in[I].value = I;
    __syncthreads();
    out[I] = in[I ^ 1];
}
KERNEL reduce(ARGUMENTS) {
    __shared__ int partial[T];
    if (I < n) partial[I] = I;
    __syncthreads();
    for (int half = T / 2; half > 0; half /= 2) {
        if (I < half) partial[I] += partial[I + half];
        __syncthreads();
    }
    if (I == 0) *out = partial[0];
}
KERNEL count_in_shared(ARGUMENTS) {
    __shared__ int bins[T];
    if (I < n) bins[I] = 0;
    __syncthreads();
    atomicAdd(&bins[T - 1 - I], 1);
    __syncthreads();
    atomicAdd(out, bins[I]);
}
KERNEL scan_past_the_data(ARGUMENTS) {
    __shared__ int values[T];
    if (I < n) values[I] = 1;
    for (int step = 1; step < T; step *= 2) {
        __syncthreads();
        int before = I >= step ? values[I - step] : 0;
        __syncthreads();
        values[I] += before;
    }
    if (I < n) out[I] = values[I];
}

static Host *host;
static unsigned checks = ALL_CHECKS;
static int failures;
static const char *ending_case;

#define EXPECT(condition)                                                                                    \
    ((condition) ? (void)0 : (void)(failures++, printf("FAILED line %d: %s\n", __LINE__, #condition)))

struct Outcome {
    violation nearest = {};
    unsigned threads = 0;
    ptx_site site;
    cudaError_t status;
    footprint first_root = {};

    int64_t offset() const { return nearest.address - nearest.start; }
};

template <typename... Arguments> Outcome run_copy(const Copy &copy, Shape shape, Arguments... arguments) {
    copy.host.clear_results();
    copy.launch(shape, {(void *)&arguments...});
    Outcome outcome;
    outcome.status = cudaDeviceSynchronize();
    for (const violation &record : copy.host.log->records) {
        bool is_nearer = record.kind == outcome.nearest.kind &&
                         llabs(record.address - record.start) < llabs(outcome.offset());
        if (record.kind && (!outcome.nearest.kind || is_nearer)) outcome.nearest = record;
    }
    if (outcome.nearest.kind) outcome.site = copy.rewrite.sites[outcome.nearest.site];
    if (outcome.status) return outcome;
    outcome.threads = download(copy.host.scratch, 1)[0].sites[outcome.nearest.site % SITE_SLOTS].threads;
    auto stripes =
        download(copy.host.footprints + Host::MAX_BLOCKS, FOOTPRINT_STRIPES * copy.rewrite.given_root_count);
    for (size_t i = 0; i < stripes.size(); i += copy.rewrite.given_root_count)
        for (int j = 0; j < 4; j++)
            ((uint32_t *)&outcome.first_root)[j] =
                std::max(((uint32_t *)&outcome.first_root)[j], ((uint32_t *)&stripes[i])[j]);
    return outcome;
}

template <typename... Arguments> Outcome run(const char *name, Shape shape, Arguments... arguments) {
    Outcome outcome = run_copy(Copy(*host, name, checks), shape, arguments...);
    printf("%s: kind %u, flags %u, offset %ld of %lu, status %d\n", name, outcome.nearest.kind,
           outcome.nearest.flags, outcome.offset(), outcome.nearest.size, outcome.status);
    return outcome;
}

const Shape ONE_BLOCK = {1, T, N * sizeof(int)}, ONE_THREAD = {1, 1};

static bool is_silent(const Outcome &outcome) {
    return outcome.nearest.kind == VIOLATION_NONE && !outcome.status;
}
static bool is_kind(const Outcome &outcome, violation_kind kind) {
    return outcome.nearest.kind == kind && !(outcome.nearest.flags & VIOLATION_AMBIGUOUS);
}

// Lies in the middle of memory that is full of ones, so that a stray access does not fault.
static int *new_block(size_t bytes, bounds_state state = BOUNDS_LIVE, bool is_written = true) {
    const int MARGIN = 4096;
    int *memory = device_zeros<int>(3 * MARGIN);
    upload(memory, std::vector<int>(3 * MARGIN, 1));
    host->declare(memory + MARGIN, bytes, state, is_written);
    return memory + MARGIN;
}

static bool is_built_for_debugging() { return host->text.find(", debug\n") != std::string::npos; }

static void overruns(int *in, int *out) {
    for (const char *name : {"read_plain",
                             "read_in_loop",
                             "sum_backwards",
                             "sum_with_stride",
                             "sum_where_in_range",
                             "sum_until_told",
                             "sum_shared",
                             "read_neighbours",
                             "read_under_branches",
                             "read_in_either_branch",
                             "write_shared_if_loaded",
                             "read_in_callee",
                             "read_through_view",
                             "read_selected",
                             "read_swapped",
                             "read_loaded",
                             "read_variable",
                             "read_constant",
                             "copy_asynchronously",
                             "write_shared",
                             "read_shared_in_callee",
                             "write_dynamic_shared",
                             "write_local",
                             "write_one_of_three_locals",
                             "write_heap",
                             "add_atomically",
                             "write_plain"}) {
        CHECK(cudaMemset(out, 0, T * sizeof(int)));
        EXPECT(is_silent(run(name, ONE_BLOCK, in, out, N)));
        CHECK(cudaMemset(out, 0, T * sizeof(int)));
        Outcome outcome = run(name, ONE_BLOCK, in, out, N + 3);
        // A thread keeps the first bad access of each instruction, and -G unrolls no loop.
        bool starts_farthest = is_built_for_debugging() && strcmp(name, "sum_backwards") == 0;
        EXPECT(is_kind(outcome, VIOLATION_OUT_OF_BOUNDS) &&
               outcome.offset() == 4 * (starts_farthest ? N + 2 : N) && outcome.nearest.size == 4 * N &&
               !outcome.status);
    }
    Outcome outcome = run("write_plain", ONE_BLOCK, in, out, N + 3);
    EXPECT(outcome.threads == 3 && outcome.nearest.thread[0] == N && outcome.site.action == SITE_WRITE &&
           outcome.site.size == 4);
    EXPECT(download(in + N, 3) == std::vector<int>(3, 1));

    // Only the bad one of three neighbours is left out.
    upload(in, std::vector<int>(N, 10));
    run("read_neighbours", ONE_BLOCK, in, out, N + 1);
    EXPECT(download(out + N - 3, 2) == (std::vector<int>{30, 20}));

    EXPECT(is_silent(run("read_from_struct", ONE_BLOCK, View{N, in}, out)));
    EXPECT(is_kind(run("read_from_struct", ONE_BLOCK, View{N + 1, in}, out), VIOLATION_OUT_OF_BOUNDS));
    EXPECT(run("read_before", ONE_BLOCK, in, out, 2).offset() == -4);
    EXPECT(is_silent(run("read_words", ONE_BLOCK, new_block(12), out, 12)));
    EXPECT(is_kind(run("read_words", ONE_BLOCK, new_block(13), out, 13), VIOLATION_OUT_OF_BOUNDS) &&
           download(out + 3, 1)[0] == 1);
    for (const char *name : {"search_for_ever", "search_together_for_ever", "search_rows_for_ever"})
        EXPECT(is_kind(run(name, ONE_BLOCK, in, out, 77), VIOLATION_OUT_OF_BOUNDS));
    for (const char *name : {"read_plain", "read_loaded"})
        EXPECT(is_kind(run(name, ONE_BLOCK, new_block(4 * N, BOUNDS_FREED), out, N), VIOLATION_FREED));
}

static void matrices(int *, int *out) {
    const Shape warp = {1, 32, 1024}; // With room behind the rows, because the access is made.
    int *in = new_block(376 * 2), *product = new_block(376 * 4);
    EXPECT(is_silent(run("multiply_tiles", warp, in, product, 24)));
    Outcome outcome = run("multiply_tiles", warp, in, product, 32);
    EXPECT(is_kind(outcome, VIOLATION_OUT_OF_BOUNDS) && outcome.nearest.detail == (15 * 32 + 16) * 2);
    outcome = run("multiply_tiles", warp, in, new_block(375 * 4), 24);
    EXPECT(is_kind(outcome, VIOLATION_OUT_OF_BOUNDS) && outcome.site.action == SITE_WRITE);
    EXPECT(is_silent(run("load_one_matrix", warp, out, 0)));
    outcome = run("load_one_matrix", warp, out, 1);
    EXPECT(is_kind(outcome, VIOLATION_OUT_OF_BOUNDS) && outcome.threads == 1);
}

static void pointers_that_wander(int *in, int *out) {
    int *other = new_block(4 * T);
    EXPECT(is_silent(run("read_before", ONE_BLOCK, in + N, out, N)));
    EXPECT(is_silent(run("read_one_based", ONE_BLOCK, in - 1, out, 1)));
    EXPECT(is_silent(run("read_by_difference", ONE_BLOCK, in, out, other)));
    EXPECT(is_silent(run("read_by_strides", ONE_BLOCK, in, out, 1000L + 4 * N - T, 1000L)));
    // With -G, nothing in the PTX says which of the three arguments is the pointer.
    if (!is_built_for_debugging())
        EXPECT(is_kind(run("read_by_strides", ONE_BLOCK, in, out, 1000L + 4 * N + 8, 1000L),
                       VIOLATION_OUT_OF_BOUNDS));
    EXPECT(is_silent(run("read_tagged", ONE_BLOCK, in, out, N)));
    EXPECT(!is_kind(run("read_by_offset", ONE_BLOCK, in, out, (char *)other - (char *)in),
                    VIOLATION_OUT_OF_BOUNDS) &&
           download(out, 1)[0] == 1);
    EXPECT(is_silent(run("read_plain", ONE_BLOCK, nullptr, nullptr, 0)));

    // The end of one piece of a pool is the start of the next.
    int *piece = new_block(4 * N);
    host->declare(piece + N, 4 * N);
    CHECK(cudaMemset(out, 0, 4));
    EXPECT(!is_kind(run("read_before", ONE_BLOCK, piece + N, out, N), VIOLATION_OUT_OF_BOUNDS) &&
           download(out, 1)[0] == 1);
    EXPECT(is_kind(run("read_plain", ONE_BLOCK, piece, out, N + 1), VIOLATION_OUT_OF_BOUNDS));
}

static void footprints(int *in, int *out) {
    for (const char *name :
         {"read_plain", "read_neighbours", "read_selected", "read_under_branches", "read_in_loop",
          "sum_backwards", "sum_with_stride", "sum_where_in_range", "sum_until_told"}) {
        CHECK(cudaMemset(out, 0, T * sizeof(int)));
        footprint print = run(name, ONE_BLOCK, in + 10, out, 50).first_root;
        EXPECT(~print.read.inverted_first == 40 && print.read.end == 240 && print.written.end == 0);
    }
    footprint print = run("write_plain", ONE_BLOCK, in, out, 7).first_root;
    EXPECT(~print.written.inverted_first == 0 && print.written.end == 28 && print.read.end == 0);
    EXPECT(run("add_atomically", ONE_BLOCK, in, out, 7).first_root.written.end == 0);
}

static void heap(int *, int *out) {
    EXPECT(is_silent(run("allocate", ONE_THREAD, out, 40)));
    EXPECT(is_silent(run("write_kept", ONE_THREAD, out, 9)));
    EXPECT(is_kind(run("write_kept", ONE_THREAD, out, 10), VIOLATION_OUT_OF_BOUNDS));
    EXPECT(is_silent(run("release", ONE_THREAD, out)));
    EXPECT(is_kind(run("write_kept", ONE_THREAD, out, 0), VIOLATION_FREED));
    EXPECT(is_kind(run("release", ONE_THREAD, out), VIOLATION_BAD_FREE));
    upload((int **)out, {out});
    EXPECT(is_kind(run("release", ONE_THREAD, out), VIOLATION_BAD_FREE));
}

static char *huge_block() {
    char *block;
    CHECK(cudaMalloc(&block, 5 * GIB));
    host->declare(block, 5 * GIB);
    return block;
}

static void overflow(int *, int *out) {
    char *huge = huge_block();
    EXPECT(is_silent(run("read_row", ONE_BLOCK, huge, out, 4095, 1 << 20)));
    Outcome outcome = run("read_row", ONE_BLOCK, huge, out, 4097, 1 << 20);
    EXPECT(is_kind(outcome, VIOLATION_INDEX_OVERFLOW) &&
           outcome.nearest.detail - outcome.nearest.address == 4 * GIB);
    EXPECT(is_silent(run("read_row_signed", ONE_BLOCK, huge + 3 * GIB, out, -2000, 1 << 20)));
    for (unsigned key : {0U, 106100U, 0x7fffffffU})
        EXPECT(is_silent(run("read_hashed", ONE_BLOCK, huge, out, key, 4000000000U)));
}

// With -G, __ldg and atomicAdd are calls, and an unwritten value is not followed through a call.
static bool passes_through_call(const std::string &name) {
    return is_built_for_debugging() && (name == "select_valid" || name == "count_in_shared");
}

static void unwritten(int *, int *out) {
    for (const char *name : {"double_all", "branch_on", "index_by", "add_atomically", "select_valid"}) {
        int *fresh = new_block(4 * N, BOUNDS_LIVE, false);
        EXPECT(is_silent(run("write_plain", ONE_BLOCK, fresh, out, 50)));
        EXPECT(is_silent(run("read_plain", ONE_BLOCK, fresh, out, N)));
        EXPECT(is_silent(run(name, ONE_BLOCK, fresh, out, 50)));
        Outcome outcome = run(name, ONE_BLOCK, fresh, out, 51);
        EXPECT((is_kind(outcome, VIOLATION_UNWRITTEN) && outcome.offset() == 200) ||
               passes_through_call(name));
    }
    EXPECT(
        is_silent(run("copy_padded", ONE_BLOCK, new_block(16 * T, BOUNDS_LIVE, false), new_block(16 * T))));
    for (const char *name : {"reduce", "count_in_shared"}) {
        EXPECT(is_silent(run(name, ONE_BLOCK, out, out, T)));
        Outcome outcome = run(name, ONE_BLOCK, out, out, T - 1);
        EXPECT((is_kind(outcome, VIOLATION_UNWRITTEN) && outcome.nearest.address == 4 * (T - 1)) ||
               passes_through_call(name));
    }
    EXPECT(is_silent(run("scan_past_the_data", ONE_BLOCK, out, out, N)) && download(out + N - 1, 1)[0] == N);
}

// Products and sums that name no rounding, with loads and stores between them. Register n goes with word n.
static std::string random_arithmetic(std::minstd_rand &random, int steps) {
    std::ostringstream text;
    std::vector<int> products;
    int count = 0;
    auto load = [&] {
        count++;
        text << "ld.global.f32 f" << count << ", [p+" << 4 * count << "];\n";
        return count;
    };
    text << ".version 8.0\n.target sm_80\n.address_size 64\n.entry k(.param .u64 words) {\n"
         << ".reg .f32 f<" << 3 * steps + 1 << ">; .reg .b64 p; ld.param.u64 p, [words];\n";
    for (int step = 0; step < steps; step++) {
        auto recent = [&] {
            return products[products.size() - 1 - random() % std::min<size_t>(products.size(), 3)];
        };
        bool multiplies = products.empty() || random() % 5 < 2;
        int a = multiplies || random() % 4 == 0 ? load() : recent();
        int b = multiplies || random() % 4 == 0 ? load() : recent();
        const char *operation = multiplies ? "mul" : random() % 2 ? "add" : "sub";
        text << operation << ".f32 f" << ++count << ", f" << a << ", f" << b << ";\n";
        if (multiplies) products.push_back(count);
        if (!multiplies || random() % 8 == 0)
            text << "st.global.f32 [p+" << 4 * count << "], f" << count << ";\n";
        // The next address comes from memory, so a new region begins.
        if (random() % 4 == 0)
            text << "{ .reg .b32 z; ld.volatile.global.b32 z, [p]; mad.wide.u32 p, z, 4, p; }\n";
    }
    return text.str() + "}\n";
}

static void rounding(int *, int *) {
    const int STEPS = 100;
    std::minstd_rand random;
    std::vector<float> values(3 * STEPS + 1);
    float *words = device_zeros<float>(values.size());
    void *arguments[] = {&words};
    for (int round = 0; round < 5; round++) {
        for (size_t i = 1; i < values.size(); i++) values[i] = std::generate_canonical<float, 24>(random);
        Host own(random_arithmetic(random, STEPS));
        Copy copy(own, "k", CHECK_BOUNDS);
        upload(words, values);
        launch(copy.original, ONE_THREAD, arguments);
        std::vector<float> expected = download(words, values.size());
        upload(words, values);
        copy.launch(ONE_THREAD, {&words});
        EXPECT(expected != values && download(words, values.size()) == expected);
    }
}

// A loop that reads the bytes at `first`, `first + stride` and so on, and counts from `start` by `step`.
struct CountedLoop {
    std::string comparison; // Of setp.
    bool is_signed, is_wide, is_swapped, is_negated;
    int step;
    bool has_constant_step;

    std::string text() const {
        std::string bits = is_wide ? "64" : "32";
        std::ostringstream text;
        text << ".version 8.0\n.target sm_80\n.address_size 64\n.entry k(.param .u64 in, .param .s64 start, "
             << ".param .s64 limit, .param .s64 step, .param .s32 first, .param .s32 stride) {\n"
             << ".reg .b" << bits << " i, l, s; .reg .b32 at, d, v; .reg .b64 p, a; .reg .pred more;\n"
             << "ld.param.b" << bits << " i, [start]; ld.param.b" << bits << " l, [limit]; ld.param.b" << bits
             << " s, [step];\nld.param.b64 p, [in]; ld.param.b32 at, [first]; ld.param.b32 d, [stride];\n"
             << "again: mad.wide.s32 a, at, 1, p; ld.global.u8 v, [a]; add.s32 at, at, d;\n"
             << "add.s" << bits << " i, i, " << (has_constant_step ? std::to_string(step) : "s") << ";\n"
             << "setp." << comparison << (is_signed ? ".s" : ".u") << bits << " more, "
             << (is_swapped ? "l, i" : "i, l") << (is_negated ? "; @!" : "; @") << "more bra again;\n}\n";
        return text.str();
    }

    bool repeats(uint64_t counter, uint64_t limit) const {
        auto rank = [&](uint64_t value) { return value << (is_wide ? 0 : 32) ^ (uint64_t)is_signed << 63; };
        uint64_t a = rank(is_swapped ? limit : counter), b = rank(is_swapped ? counter : limit);
        const char *holding = a < b ? "lt le ne" : a > b ? "gt ge ne" : "le ge eq";
        return (strstr(holding, comparison.c_str()) != nullptr) != is_negated;
    }
};

// Each launch is compared with the same loop on the host. Many counters are about to wrap, and many loops end
// within a byte of the block's edge.
static void counted_loops(int *in, int *) {
    const int LONGEST = 12;
    const char *const comparisons[] = {"lt", "le", "gt", "ge", "ne", "eq"};
    const uint64_t edges[] = {0, 1000, 1ULL << 31, 1ULL << 32, 1ULL << 63};
    std::minstd_rand random;
    auto coin = [&] { return random() % 64 < 32; };
    auto up_to = [&](int most) { return int(random() % (2 * most + 1)) - most; };
    int right = 0, wrong = 0;
    for (int shape = 0; shape < 48; shape++) {
        CountedLoop loop = {comparisons[shape % 6], coin(),   coin(), coin(),
                            shape / 6 % 2 == 1,     up_to(4), coin()};
        Host own(loop.text());
        own.declare(in, 4 * N);
        Copy copy(own, "k", FEWEST_CHECKS);
        for (int round = 0; round < 40; round++) {
            uint64_t start = edges[random() % std::size(edges)] + up_to(20), limit = start + up_to(20);
            int last = 0, stride = up_to(5);
            while (last < LONGEST && loop.repeats(start + (last + 1) * loop.step, limit)) last++;
            if (last == LONGEST) continue;
            int end = (stride < 0 ? 0 : 4 * N - 1) + up_to(1), first = end - last * stride;
            int low = std::min(first, end), high = std::max(first, end);
            Outcome outcome = run_copy(copy, ONE_THREAD, in, start, limit, (int64_t)loop.step, first, stride);
            bool is_right = low >= 0 && high < 4 * N;
            EXPECT(is_right ? is_silent(outcome) : is_kind(outcome, VIOLATION_OUT_OF_BOUNDS));
            EXPECT(!is_right || (~outcome.first_root.read.inverted_first == low &&
                                 outcome.first_root.read.end == high + 1));
            if (last > 0) (is_right ? right : wrong)++;
        }
    }
    EXPECT(right > 50 && wrong > 25);
}

// These end the context with the native error, after they have been recorded.
static void ending(const char *name, violation_kind kind, cudaError_t status,
                   const std::function<Outcome()> &launch) {
    if (!ending_case) printf("ends the context: %s\n", name);
    if (!ending_case || strcmp(ending_case, name) != 0) return;
    Outcome outcome = launch();
    EXPECT(outcome.nearest.kind == kind && outcome.status == status);
    print_result(failures == 0);
    exit(failures != 0);
}

static void endings(int *in, int *out) {
    ending("null", VIOLATION_UNREACHABLE, cudaErrorIllegalAddress,
           [&] { return run("read_plain", ONE_BLOCK, nullptr, out, N); });
    ending("misaligned", VIOLATION_MISALIGNED, cudaErrorMisalignedAddress,
           [&] { return run("read_vector", ONE_BLOCK, in, out, 1); });
    ending("far", VIOLATION_OUT_OF_BOUNDS, cudaErrorIllegalAddress,
           [&] { return run("read_one_based", ONE_BLOCK, in, out, INT32_MAX - N); });
    ending("negative_index", VIOLATION_INDEX_OVERFLOW, cudaErrorIllegalAddress,
           [&] { return run("read_row_signed", ONE_BLOCK, huge_block(), out, 2049, 1 << 20); });
    ending("wrapping_loop", VIOLATION_OUT_OF_BOUNDS, cudaErrorIllegalAddress, [&] {
        checks = CHECK_BOUNDS;
        return run("sum_wrapping", ONE_THREAD, in, out, 1U << 31, 3);
    });
    ending("misaligned_loop", VIOLATION_MISALIGNED, cudaErrorMisalignedAddress, [&] {
        checks = CHECK_BOUNDS;
        return run("sum_by_bytes", ONE_THREAD, in, out, 2, 3);
    });
    ending("full_heap", VIOLATION_UNREACHABLE, cudaErrorIllegalAddress, [&] {
        run("allocate", ONE_THREAD, out, 1 << 30);
        return run("write_kept", ONE_THREAD, out, 0);
    });
    ending("assertion", VIOLATION_OUT_OF_BOUNDS, cudaErrorAssert,
           [&] { return run("print_and_assert", ONE_THREAD, in, out, N); });
}

int main(int argc, char **argv) {
    REQUIRE(argc > 1);
    host = new Host(read_file(argv[1]));
    ending_case = argc > 2 ? argv[2] : nullptr;
    int *in = new_block(4 * N), *out = new_block(4 * T);
    endings(in, out);
    REQUIRE(!ending_case);
    for (auto group : {overflow, unwritten, rounding, counted_loops}) group(in, out);
    // Loops are tested as a whole only where no check is sampled.
    for (unsigned some : {ALL_CHECKS, FEWEST_CHECKS}) {
        checks = some;
        for (auto group : {overruns, matrices, pointers_that_wander, footprints, heap}) group(in, out);
    }
    print_result(failures == 0);
    return failures != 0;
}
