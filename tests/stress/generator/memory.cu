// Each kind of allocation, and its free.
#include "generator.h"

#include <stdlib.h>

enum { PAGE = 4096 };

// An allocator whose last block is freed gives its pages back, which costs milliseconds.
void keep_allocators_warm() {
    static void *kept[3];
    cudaMalloc(&kept[0], 1);
    cudaMallocManaged(&kept[1], 1);
    cudaMallocHost(&kept[2], 1);
    cudaMemPool_t pool;
    uint64_t everything = UINT64_MAX;
    cudaDeviceGetDefaultMemPool(&pool, 0);
    cudaMemPoolSetAttribute(pool, cudaMemPoolAttrReleaseThreshold, &everything);
}

static cudaError_t allocate_pitched(Sequence &sequence, Block &block) {
    size_t rows = sequence.between(1, 5);
    cudaError_t status = cudaMallocPitch(&block.bytes, &block.pitch, block.size / rows + 1, rows);
    block.size = block.pitch * rows;
    return status;
}

static cudaError_t allocate_registered(Block &block) {
    block.bytes = (byte *)aligned_alloc(PAGE, (block.size + PAGE - 1) / PAGE * PAGE);
    return cudaHostRegister(block.bytes, block.size, cudaHostRegisterDefault);
}

Block allocate(Sequence &sequence, Queue &queue, BlockKind kind, size_t size) {
    static const char *const names[] = {"device", "pitched", "pool", "managed", "pinned", "registered"};
    Block block = {++sequence.blocks_made, kind, nullptr, size};
    cudaError_t status = cudaSuccess;
    switch (kind) {
    case DEVICE: status = cudaMalloc(&block.bytes, size); break;
    case PITCHED: status = allocate_pitched(sequence, block); break;
    case POOL:
        enqueue_pool_call(sequence, queue, block);
        status = cudaMallocAsync(&block.bytes, size, queue.stream);
        break;
    case MANAGED: status = cudaMallocManaged(&block.bytes, size); break;
    case PINNED: status = cudaMallocHost(&block.bytes, size); break;
    case REGISTERED: status = allocate_registered(block); break;
    }
    sequence.did(status, "b%d=%s(%zu, s%d)", block.number, names[kind], block.size, queue.number);
    if (status != cudaSuccess || (uintptr_t)block.bytes % 256 != 0) {
        fprintf(stderr, "%s\nthat block is missing or misaligned\n", sequence.transcript.c_str());
        exit(EXIT_FAILURE);
    }
    return block;
}

void release(Sequence &sequence, Block &block) {
    if (block.kind == POOL && !sequence.one_in(4)) {
        Queue &queue = sequence.any_queue();
        enqueue_pool_call(sequence, queue, block);
        sequence.did(cudaFreeAsync(block.bytes, queue.stream), "free(b%d, s%d)", block.number, queue.number);
        return;
    }
    // cudaFree waits by itself for work on what cudaMalloc gave.
    if (block.kind > PITCHED || sequence.one_in(2)) await_on_host(sequence, block.used);
    auto function = block.kind == REGISTERED ? cudaHostUnregister
                    : block.kind == PINNED   ? cudaFreeHost
                                             : cudaFree;
    sequence.did(function(block.bytes), "free(b%d)", block.number);
    if (block.kind == REGISTERED) free(block.bytes);
}
