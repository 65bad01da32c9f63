// Reads whole buffers, one to a row of blocks, and boils each down to a struct scan_result.
#include "device/scan_job.h"

#include <cuda_fp16.h>

// Blocks add their shares here. The last one of a row sends the total to the host, and clears it.
__device__ static scan_result totals[SCAN_SLOTS][MOST_SCANNED];
__device__ static unsigned blocks_done[SCAN_SLOTS][MOST_SCANNED];

struct scanner {
    const scan_target &target;
    bool ignore_fill;
    scan_result *total;
    unsigned long long fingerprint, bag;
    unsigned unwritten_words;
    double sum, magnitude;
    unsigned nans, infinities, positive_infinities;
    unsigned long long first_nan, first_infinity;
};

__device__ static void count_special(scanner &scan, bool is_nan, bool is_negative, bool is_canonical,
                                     uint64_t index) {
    if (is_nan && (is_canonical || !scan.target.format_is_guess)) {
        scan.nans++;
        scan.first_nan = max(scan.first_nan, ~(unsigned long long)index);
    } else if (!is_nan) {
        scan.infinities++;
        scan.positive_infinities += !is_negative;
        scan.first_infinity = max(scan.first_infinity, is_negative ? 0 : ~(unsigned long long)index);
    }
}

// The number itself if it is finite, or else 0.
__device__ static float finite_part(scanner &scan, float number, bool is_canonical, uint64_t index) {
    if (isfinite(number)) return number;
    count_special(scan, isnan(number), number < 0, is_canonical, index);
    return 0;
}

template <element_format format>
__device__ static float narrow_number(scanner &scan, uint32_t bits, uint64_t index) {
    if (bits == (FILL_PATTERN & 0xffff)) return 0;
    float number = format == FORMAT_HALF ? __half2float(__ushort_as_half((unsigned short)bits))
                                         : __uint_as_float(bits << 16);
    return finite_part(scan, number, bits == 0x7fff || bits == (format == FORMAT_HALF ? 0x7e00 : 0x7fc0),
                       index);
}

// Adds the numbers in two words, of which the first is word `index` of the buffer.
template <element_format format>
__device__ static void add_numbers(scanner &scan, uint32_t low, uint32_t high, uint64_t index, float2 &sums) {
    if (format == FORMAT_DOUBLE) {
        double number = high == FILL_PATTERN ? 0 : __hiloint2double((int)high, (int)low);
        if (!isfinite(number))
            count_special(scan, isnan(number), number < 0, (high << 1) == 0xfff00000 && !low, index / 2);
        scan.sum += isfinite(number) ? number : 0;
        scan.magnitude += isfinite(number) ? fabs(number) : 0;
        return;
    }
    uint32_t words[] = {low, high};
#pragma unroll
    for (unsigned i = 0; i < 2; i++) {
        uint32_t word = words[i] == FILL_PATTERN ? 0 : words[i];
        float first = (float)(int)word;
        float second = 0;
        if (format == FORMAT_FLOAT)
            first = finite_part(scan, __uint_as_float(word), word == 0x7fffffff || (word << 1) == 0xff800000,
                                index + i);
        if (format == FORMAT_HALF || format == FORMAT_BFLOAT16) {
            first = narrow_number<format>(scan, word & 0xffff, 2 * (index + i));
            second = narrow_number<format>(scan, word >> 16, 2 * (index + i) + 1);
        }
        sums.x += first + second;
        sums.y += fabsf(first) + fabsf(second);
    }
}

__device__ static uint32_t without_fill(uint32_t word) { return word & ~__vcmpeq4(word, FILL_PATTERN); }

__device__ static void add_to_fingerprint(scanner &scan, uint32_t word, uint32_t index) {
    // Each step is one-to-one, so a change to a single word always shows.
    uint32_t mixed = word * 0x9e3779b1U;
    mixed ^= mixed >> 15;
    scan.bag += (unsigned long long)mixed * mixed;
    scan.fingerprint += (unsigned long long)mixed * (index * 0x9d2c5682U + 1);
}

// Where Linux puts the heap, stacks and mappings.
__device__ static bool is_top_of_address(uint32_t high) {
    return high - 0x7000 < 0x1000 || high - 0x5500 < 0x1100;
}

template <element_format format> __device__ static float2 plain_numbers(uint32_t word) {
    if (format == FORMAT_HALF) return __half22float2(*(const __half2 *)&word);
    return {__uint_as_float(format == FORMAT_BFLOAT16 ? word << 16 : word),
            __uint_as_float(word & 0xffff0000)};
}

// Most chunks hold only finite numbers, which their sum shows without a look at each.
template <element_format format> __device__ static bool add_if_finite(const uint32_t *words, float2 &sums) {
    if (format == FORMAT_OTHER || format == FORMAT_DOUBLE) return false;
    float2 with = sums;
#pragma unroll
    for (unsigned i = 0; i < 4; i++) {
        float2 numbers = plain_numbers<format>(words[i]);
        with.x += format == FORMAT_FLOAT ? numbers.x : numbers.x + numbers.y;
        with.y += format == FORMAT_FLOAT ? fabsf(numbers.x) : fabsf(numbers.x) + fabsf(numbers.y);
    }
    if (isfinite(with.y)) sums = with;
    return isfinite(with.y);
}

// For a buffer's last bytes, and for one that is not aligned.
__device__ static uint4 load_by_bytes(const scan_target &target, uint64_t offset) {
    uint32_t words[4] = {0};
#pragma unroll
    for (unsigned i = 0; i < sizeof words; i++)
        if (offset + i < target.size)
            words[i / 4] |= (uint32_t) * (const unsigned char *)(target.address + offset + i) << 8 * (i % 4);
    return make_uint4(words[0], words[1], words[2], words[3]);
}

template <element_format format>
__device__ static void add_chunk(scanner &scan, uint4 chunk, uint64_t number, float2 &sums) {
    if (format == FORMAT_OTHER && scan.target.may_hold_addresses) {
        if (is_top_of_address(chunk.y)) chunk.x = chunk.y = 0;
        if (is_top_of_address(chunk.w)) chunk.z = chunk.w = 0;
    }
    uint32_t words[] = {chunk.x, chunk.y, chunk.z, chunk.w};
    if (!add_if_finite<format>(words, sums)) {
        for (uint32_t word : words) scan.unwritten_words += word == FILL_PATTERN;
        add_numbers<format>(scan, chunk.x, chunk.y, 4 * number, sums);
        add_numbers<format>(scan, chunk.z, chunk.w, 4 * number + 2, sums);
    }
    if (__builtin_expect(scan.ignore_fill, false)) {
        asm volatile(""); // Keeps this a branch: computing it always would cost a third of the speed.
        for (uint32_t &word : words) word = without_fill(word);
    }
#pragma unroll
    for (unsigned i = 0; i < 4; i++) add_to_fingerprint(scan, words[i], 4 * (uint32_t)number + i);
}

template <element_format format> __device__ static void scan_share(scanner &scan) {
    enum { AT_ONCE = 4 }; // Loads in flight, which is what fills the memory bus.
    const scan_target &target = scan.target;
    uint64_t whole = target.address % sizeof(uint4) ? 0 : target.size / sizeof(uint4);
    uint64_t stride = (uint64_t)gridDim.x * SCAN_THREADS;
    uint64_t next = blockIdx.x * SCAN_THREADS + threadIdx.x;
    while (next * sizeof(uint4) < target.size) {
        float2 sums = {0, 0};
        if (next + (AT_ONCE - 1) * stride < whole) {
            uint4 chunks[AT_ONCE];
#pragma unroll
            for (unsigned i = 0; i < AT_ONCE; i++)
                chunks[i] = __ldcg((const uint4 *)target.address + next + i * stride);
#pragma unroll
            for (unsigned i = 0; i < AT_ONCE; i++, next += stride)
                add_chunk<format>(scan, chunks[i], next, sums);
        } else {
            add_chunk<format>(scan,
                              next < whole ? __ldcg((const uint4 *)target.address + next)
                                           : load_by_bytes(target, next * sizeof(uint4)),
                              next, sums);
            next += stride;
        }
        scan.sum += sums.x;
        scan.magnitude += sums.y;
    }
}

template <typename Number> __device__ static void add_from_block(Number *total, Number share) {
    __shared__ Number shares[SCAN_THREADS / 32];
    if (!__syncthreads_or(share != 0)) return;
    for (unsigned distance = 16; distance > 0; distance /= 2) share += __shfl_down_sync(~0U, share, distance);
    if (threadIdx.x % 32 == 0) shares[threadIdx.x / 32] = share;
    __syncthreads();
    if (threadIdx.x != 0) return;
    for (unsigned warp = 1; warp < SCAN_THREADS / 32; warp++) share += shares[warp];
    atomicAdd(total, share);
}

__device__ static void add_to_total(const scanner &scan) {
    scan_result *total = scan.total;
    add_from_block(&total->fingerprint, scan.fingerprint);
    add_from_block(&total->bag, scan.bag);
    add_from_block(&total->unwritten_bytes, 4ULL * scan.unwritten_words);
    add_from_block(&total->nans, (unsigned long long)scan.nans);
    add_from_block(&total->infinities, (unsigned long long)scan.infinities);
    add_from_block(&total->positive_infinities, (unsigned long long)scan.positive_infinities);
    add_from_block(&total->sum, scan.sum);
    add_from_block(&total->magnitude, scan.magnitude);
    if (scan.first_nan) atomicMax(&total->first_nan, scan.first_nan);
    if (scan.first_infinity) atomicMax(&total->first_infinity, scan.first_infinity);
    __threadfence();
    __syncthreads();
}

__device__ static void send_total(const scanner &scan, scan_result *result, volatile completion *status) {
    __threadfence();
    unsigned long long *words = (unsigned long long *)scan.total;
    for (unsigned i = 0; i < sizeof *result / sizeof *words; i++)
        ((unsigned long long *)result)[i] = atomicExch(&words[i], 0);
    uint4 head = load_by_bytes(scan.target, 0);
    if (scan.ignore_fill) head = make_uint4(without_fill(head.x), without_fill(head.y), 0, 0);
    result->head = (unsigned long long)head.y << 32 | head.x;
    __threadfence_system();
    status->done = 1;
}

extern "C" __global__ void __launch_bounds__(SCAN_THREADS, 4) cudaguard_scan(const scan_job job) {
    const scan_target target = job.targets[blockIdx.y];
    scanner scan = {target, job.ignore_fill != 0, &totals[job.slot][blockIdx.y]};
    switch (target.format) {
    case FORMAT_HALF: scan_share<FORMAT_HALF>(scan); break;
    case FORMAT_BFLOAT16: scan_share<FORMAT_BFLOAT16>(scan); break;
    case FORMAT_FLOAT: scan_share<FORMAT_FLOAT>(scan); break;
    case FORMAT_DOUBLE: scan_share<FORMAT_DOUBLE>(scan); break;
    default: scan_share<FORMAT_OTHER>(scan); break;
    }
    add_to_total(scan);
    if (threadIdx.x == 0 && atomicInc(&blocks_done[job.slot][blockIdx.y], gridDim.x - 1) == gridDim.x - 1)
        send_total(scan, &job.results[blockIdx.y], &job.completions[blockIdx.y]);
}
