// The faults that can be planted in a sequence. Each uses blocks of its own, and ignores its errors.
#include "kernels.h"

#include <assert.h>
#include <stdlib.h>

static __global__ void flip(byte *bytes, long index) { bytes[index] = ~bytes[index]; }

static __global__ void demand_even(byte *bytes, long value) {
    assert(value % 2 == 0);
    *bytes = 1;
}

// Its size is odd, so the byte after it is a canary and does not fault.
static Block victim(Sequence &sequence, Queue &queue, BlockKind kind = DEVICE) {
    Block block = allocate(sequence, queue, kind, sequence.between(50, 2500) * 2 + 1);
    cudaMemsetAsync(block.bytes, 1, block.size, queue.stream);
    cudaStreamSynchronize(queue.stream);
    return block;
}

static void dispose(Sequence &sequence, Block &block) {
    cudaDeviceSynchronize();
    release(sequence, block);
}

static Block freed_victim(Sequence &sequence, Queue &queue) {
    Block block = victim(sequence, queue);
    dispose(sequence, block);
    return block;
}

// Calls `launch(is_faulty)` many times. The faulty turn comes once the loop is hot, and may be its last.
template <typename Launch> static void hot_loop(Sequence &sequence, Launch launch) {
    size_t turns = hot_loop_length(sequence), faulty = sequence.between(55, turns - 1);
    sequence.note("turn %zu of %zu", faulty, turns);
    for (size_t turn = 0; turn < turns; turn++) launch(turn == faulty);
}

static void flip_in_hot_loop(Sequence &sequence, Queue &queue, Block &block, long index) {
    sequence.note("says(, %ld))", index); // Only the faulty launch has this argument.
    hot_loop(sequence,
             [&](bool faulty) { flip<<<1, 1, 0, queue.stream>>>(block.bytes, faulty ? index : 0); });
}

static BlockKind padded_kind(Sequence &sequence) {
    static const BlockKind kinds[] = {POOL, MANAGED, PINNED};
    return kinds[sequence.below(std::size(kinds))];
}

static cudaStream_t unordered_stream() {
    cudaStream_t stream;
    cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking);
    return stream;
}

#define FAULT(name) static void name(Sequence &sequence, Queue &queue)
#define FAULT_ON_BLOCK(name, kind, ...)                                                                      \
    FAULT(name) {                                                                                            \
        Block block = victim(sequence, queue, kind);                                                         \
        __VA_ARGS__;                                                                                         \
        dispose(sequence, block);                                                                            \
    }

FAULT(unwritten_input) {
    Block output = victim(sequence, queue), input = allocate(sequence, queue, DEVICE, output.size);
    mix<<<4, 64, 0, queue.stream>>>(output.bytes, input.bytes, output.size, 1);
    dispose(sequence, input);
    dispose(sequence, output);
}

FAULT(early_read) {
    Block device = allocate(sequence, queue, DEVICE, 20000), host = allocate(sequence, queue, PINNED, 20000);
    cudaMemsetAsync(device.bytes, 1, device.size, queue.stream);
    cudaMemcpyAsync(host.bytes, device.bytes, host.size, cudaMemcpyDeviceToHost, queue.stream);
    sequence.note("read %d", host.bytes[sequence.between(4096, 15000)]);
    dispose(sequence, device);
    dispose(sequence, host);
}

FAULT(racing_copies) {
    Block first = victim(sequence, queue), second = victim(sequence, queue);
    cudaStream_t other = unordered_stream();
    cudaMemcpyAsync(first.bytes, second.bytes, 100, cudaMemcpyDeviceToDevice, queue.stream);
    cudaMemcpyAsync(second.bytes + sequence.below(50), first.bytes, 50, cudaMemcpyDeviceToDevice, other);
    cudaStreamDestroy(other);
    dispose(sequence, first);
    dispose(sequence, second);
}

FAULT(race_in_hot_loop) {
    Block block = victim(sequence, queue);
    cudaStream_t other = unordered_stream();
    hot_loop(sequence, [&](bool faulty) {
        if (faulty) cudaMemsetAsync(block.bytes, 0, block.size, other);
        stir<<<4, 64, 0, queue.stream>>>(block.bytes, block.size, 1);
    });
    cudaStreamDestroy(other);
    dispose(sequence, block);
}

// The kernel is told to touch none of it.
FAULT(freed_argument_in_hot_loop) {
    Block live = victim(sequence, queue), freed = freed_victim(sequence, queue);
    hot_loop(sequence, [&](bool faulty) {
        stir<<<4, 64, 0, queue.stream>>>(faulty ? freed.bytes : live.bytes, faulty ? 0 : live.size, 1);
    });
    dispose(sequence, live);
}

FAULT(copy_after_free) {
    cudaMemcpyAsync(freed_victim(sequence, queue).bytes, noise, 100, cudaMemcpyHostToDevice, queue.stream);
}

FAULT(second_free) { cudaFree(freed_victim(sequence, queue).bytes); }

FAULT_ON_BLOCK(overrun, DEVICE, flip<<<1, 1, 0, queue.stream>>>(block.bytes, block.size))
FAULT_ON_BLOCK(underrun, DEVICE,
               flip<<<1, 1, 0, queue.stream>>>(block.bytes, -(long)sequence.between(1, 4096)))
FAULT_ON_BLOCK(padded_overrun, padded_kind(sequence),
               flip<<<1, 1, 0, queue.stream>>>(block.bytes, block.size + sequence.below(200)))
FAULT_ON_BLOCK(overrun_in_hot_loop, DEVICE, flip_in_hot_loop(sequence, queue, block, block.size))
FAULT_ON_BLOCK(pool_overrun_in_hot_loop, POOL, flip_in_hot_loop(sequence, queue, block, block.size))
FAULT_ON_BLOCK(interior_free, DEVICE, cudaFree(block.bytes + sequence.between(1, 100)))
FAULT_ON_BLOCK(wrong_free, PINNED, cudaFree(block.bytes))
FAULT_ON_BLOCK(long_copy, DEVICE, cudaMemcpy(block.bytes, noise, block.size + 1, cudaMemcpyHostToDevice))
FAULT_ON_BLOCK(long_set, POOL, cudaMemsetAsync(block.bytes + 1, 0, block.size, queue.stream))
FAULT_ON_BLOCK(wide_set_value, DEVICE, cudaMemset(block.bytes, 1000 + sequence.below(20), block.size))
FAULT_ON_BLOCK(narrow_pitch, DEVICE, cudaMemcpy2D(block.bytes, 16, noise, 4, 16, 3, cudaMemcpyHostToDevice))
FAULT_ON_BLOCK(wrong_direction, DEVICE, cudaMemcpy(block.bytes, noise, 100, cudaMemcpyDeviceToHost))
FAULT_ON_BLOCK(copy_to_null, DEVICE, cudaMemcpy(nullptr, block.bytes, 100, cudaMemcpyDeviceToHost))

FAULT_ON_BLOCK(wild_write, DEVICE,
               flip<<<1, 1, 0, queue.stream>>>(block.bytes, sequence.between(8, 500) << 20))
FAULT_ON_BLOCK(wild_write_in_hot_loop, DEVICE, flip_in_hot_loop(sequence, queue, block, 9000001))
FAULT_ON_BLOCK(misaligned_write, DEVICE, stir<<<1, 1, 0, queue.stream>>>((unsigned *)(block.bytes + 1), 1, 1))
FAULT_ON_BLOCK(assert_in_hot_loop, DEVICE, hot_loop(sequence, [&](bool faulty) {
                   demand_even<<<1, 1, 0, queue.stream>>>(block.bytes, faulty);
               }))
FAULT_ON_BLOCK(bad_shape_in_hot_loop, DEVICE, hot_loop(sequence, [&](bool faulty) {
                   stir<<<4, faulty ? 1025 : 64, 0, queue.stream>>>(block.bytes, block.size, 1);
               }))

FAULT(wait_during_capture) {
    Block block = victim(sequence, queue);
    cudaStream_t stream = unordered_stream();
    cudaGraph_t graph;
    cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal);
    stir<<<4, 64, 0, stream>>>(block.bytes, block.size, 1);
    cudaStreamSynchronize(stream);
    cudaStreamEndCapture(stream, &graph);
    dispose(sequence, block);
}

#define ROW(name, rule, is_last)                                                                             \
    { #name, rule, is_last, name }
const std::vector<Fault> faults = {
    ROW(unwritten_input, "uninitialized-read", false),
    ROW(early_read, "host-race", false),
    ROW(racing_copies, "stream-race", false),
    ROW(race_in_hot_loop, "stream-race", false),
    ROW(freed_argument_in_hot_loop, "use-after-free", false),
    ROW(overrun, "out-of-bounds", false),
    ROW(underrun, "out-of-bounds", false),
    ROW(padded_overrun, "out-of-bounds", false),
    ROW(overrun_in_hot_loop, "out-of-bounds", false),
    ROW(pool_overrun_in_hot_loop, "out-of-bounds", false),
    ROW(copy_after_free, "use-after-free", false),
    ROW(second_free, "double-free", false),
    ROW(interior_free, "bad-free", false),
    ROW(wrong_free, "bad-free", false),
    ROW(long_copy, "bad-size", false),
    ROW(long_set, "bad-size", false),
    ROW(wide_set_value, "memset-value", false),
    ROW(narrow_pitch, "bad-pitch", false),
    ROW(wrong_direction, "wrong-direction", false),
    ROW(copy_to_null, "bad-pointer", false),
    ROW(wild_write, "kernel-fault", true),
    ROW(wild_write_in_hot_loop, "kernel-fault", true),
    ROW(misaligned_write, "misaligned-access", true),
    ROW(assert_in_hot_loop, "device-assert", true),
    // These two are held, and would be dropped if the program read its last error.
    ROW(bad_shape_in_hot_loop, "bad-launch", true),
    ROW(wait_during_capture, "broken-capture", true),
};
