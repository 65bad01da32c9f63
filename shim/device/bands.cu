// Fills, checks, hashes or copies bands, one to a block. With an empty band it only signs the receipt, which
// tells the host that everything before it in the stream has finished.
#include "device/bands.h"

__device__ static unsigned char pattern_byte(const band &band, uint64_t address) {
    return (unsigned char)(band.pattern >> 8 * (address % 4));
}

__device__ static bool is_whole(const band &band, uint64_t chunk) {
    return chunk >= band.address && chunk + sizeof(uint4) <= band.address + band.length;
}

__device__ static bool holds(const band &band, uint64_t address) {
    return address - band.address < band.length;
}

__device__ static void fill_chunk(const band &band, uint64_t chunk) {
    if (is_whole(band, chunk)) {
        *(uint4 *)chunk = make_uint4(band.pattern, band.pattern, band.pattern, band.pattern);
        return;
    }
    for (uint64_t address = chunk; address < chunk + sizeof(uint4); address++)
        if (holds(band, address)) *(unsigned char *)address = pattern_byte(band, address);
}

__device__ static void check_chunk(const band &band, uint64_t chunk, band_receipt *tally) {
    uint4 found = __ldcv((const uint4 *)chunk);
    if (found.x == band.pattern && found.y == band.pattern && found.z == band.pattern &&
        found.w == band.pattern)
        return;
    uint32_t words[] = {found.x, found.y, found.z, found.w};
#pragma unroll
    for (unsigned i = 0; i < sizeof(uint4); i++) {
        uint64_t address = chunk + i;
        if (!holds(band, address) ||
            (unsigned char)(words[i / 4] >> 8 * (i % 4)) == pattern_byte(band, address))
            continue;
        atomicAdd(&tally->changed, 1);
        atomicMin(&tally->first, (uint32_t)(address - band.address));
        atomicMax(&tally->last, (uint32_t)(address - band.address));
    }
}

__device__ static void hash_or_copy(const band_job &job, const band &band, band_receipt *tally) {
    for (uint32_t i = threadIdx.x; i < band.length; i += BAND_THREADS) {
        uint32_t byte = *(const volatile unsigned char *)(band.address + i);
        if (job.task == BANDS_COPY)
            *(unsigned char *)(job.copy_to + i) = (unsigned char)byte;
        else
            atomicAdd(&tally->changed, __brev((byte + 1) * (2 * i + 1) * 0x9e3779b1U) * 0x85ebca6bU);
    }
}

extern "C" __global__ void cudaguard_bands(const band_job job) {
    __shared__ band_receipt tally;
    if (threadIdx.x == 0) tally = {0, 0, UINT32_MAX, 0};
    __syncthreads();

    const band band = job.bands[blockIdx.x];
    uint64_t end = band.address + band.length;
    uint64_t chunk = band.address - band.address % sizeof(uint4) + threadIdx.x * sizeof(uint4);
    bool by_bytes = job.task == BANDS_HASH || job.task == BANDS_COPY;
    if (by_bytes) hash_or_copy(job, band, &tally);
    for (; !by_bytes && chunk < end; chunk += BAND_THREADS * sizeof(uint4)) {
        if (job.task == BANDS_FILL)
            fill_chunk(band, chunk);
        else
            check_chunk(band, chunk, &tally);
    }
    // Once the host sees the receipt, a kernel in another stream may check what we filled.
    if (job.task == BANDS_FILL) __threadfence();
    if (job.task == BANDS_COPY) __threadfence_system();
    __syncthreads();

    if (threadIdx.x != 0) return;
    if (job.task == BANDS_CLOCK) {
        uint64_t now;
        asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
        tally = {0, 1, (uint32_t)now, (uint32_t)(now >> 32)};
    }
    volatile band_receipt *receipt = &job.receipts[blockIdx.x];
    if (tally.changed) {
        receipt->changed = tally.changed;
        receipt->first = tally.first;
        receipt->last = tally.last;
        __threadfence_system();
    }
    receipt->done = 1;
}
