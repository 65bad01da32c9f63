// Tries the accesses given as arguments until one faults. sweep.py chooses them and reads the findings.
// Each is KIND,ACCESS,SIDE,SIZE,DISTANCE. A distance of 1 is the first byte outside the block.
#include "check.h"
#include <string.h>

// Further out than this, a write leaves the value as it is, since the memory there could be anyone's.
const long long NEAR_BYTES = 4096;

struct Case {
    char kind[16], access[8], side[8];
    size_t size;
    long long distance;
};

__device__ unsigned char sink;

__global__ void read_byte(volatile unsigned char *block, long long offset) { sink = block[offset]; }

__global__ void flip_byte(volatile unsigned char *block, long long offset) { block[offset] = ~block[offset]; }

__global__ void rewrite_word(unsigned char *block, long long offset, unsigned zero) {
    atomicOr((unsigned *)((size_t)(block + offset) & ~(size_t)3), zero);
}

bool is(const char *text, const char *word) { return strcmp(text, word) == 0; }

// A pitched block's size grows to whole rows.
unsigned char *allocate(const char *kind, size_t *size) {
    unsigned char *block = NULL;
    if (is(kind, "device")) CHECK(cudaMalloc(&block, *size));
    if (is(kind, "stream-ordered")) CHECK(cudaMallocAsync(&block, *size, 0));
    if (is(kind, "managed")) CHECK(cudaMallocManaged(&block, *size));
    if (is(kind, "pinned")) CHECK(cudaMallocHost(&block, *size));
    if (is(kind, "pitched")) {
        size_t width = min(*size, (size_t)1000), rows = (*size + width - 1) / width, pitch;
        CHECK(cudaMallocPitch(&block, &pitch, width, rows));
        *size = pitch * rows;
    }
    REQUIRE(block != NULL);
    return block;
}

void release(const char *kind, void *block) {
    if (is(kind, "pinned"))
        CHECK(cudaFreeHost(block));
    else if (is(kind, "stream-ordered"))
        CHECK(cudaFreeAsync(block, 0));
    else
        CHECK(cudaFree(block));
    CHECK(cudaDeviceSynchronize());
}

// Whether the context survived.
bool attempt(Case c) {
    unsigned char *block = allocate(c.kind, &c.size);
    long long offset = is(c.side, "before") ? -c.distance : (long long)c.size - 1 + c.distance;
    if (is(c.access, "read"))
        read_byte<<<1, 1>>>(block, offset);
    else if (c.distance <= NEAR_BYTES)
        flip_byte<<<1, 1>>>(block, offset);
    else
        rewrite_word<<<1, 1>>>(block, offset, 0);
    if (cudaDeviceSynchronize() != cudaSuccess) return false;
    release(c.kind, block);
    return true;
}

// Findings with the same call stack count as repeats, so each case gets a stack of its own.
__noinline__ bool attempt_at_depth(const Case &c, int depth) {
    volatile bool survived = depth > 0 ? attempt_at_depth(c, depth - 1) : attempt(c);
    return survived;
}

int main(int argc, char **argv) {
    for (int i = 0; i + 1 < argc; i++) {
        Case c;
        const char *format = "%15[^,],%7[^,],%7[^,],%zu,%lld";
        REQUIRE(sscanf(argv[i + 1], format, c.kind, c.access, c.side, &c.size, &c.distance) == 5);
        fprintf(stderr, "case %d\n", i);
        if (!attempt_at_depth(c, i)) break;
    }
    return 0;
}
