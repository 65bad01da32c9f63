// The steps of a sequence.
#include "kernels.h"

#include <algorithm>
#include <string.h>

// Whole blocks and their last bytes are where a guard is most likely to get in the way.
static size_t choose_offset(Sequence &sequence, const Block &block, size_t bytes) {
    size_t spare = block.size - bytes;
    return sequence.one_in(3) ? 0 : sequence.one_in(2) ? spare : sequence.between(0, spare);
}

static size_t choose_length(Sequence &sequence, size_t most) {
    return sequence.one_in(2) ? most : sequence.between(1, most);
}

Slice choose_slice(Sequence &sequence, const Block &block) {
    size_t bytes = choose_length(sequence, block.size);
    return {choose_offset(sequence, block, bytes), bytes};
}

Block &another_block(Sequence &sequence, const Block &block) {
    size_t count = sequence.blocks.size();
    return sequence.blocks[(&block - sequence.blocks.data() + sequence.between(1, count - 1)) % count];
}

Pair choose_pair(Sequence &sequence, Block &into) {
    Block &from = another_block(sequence, into);
    size_t bytes = choose_length(sequence, std::min(into.size, from.size));
    return {into, from, choose_offset(sequence, into, bytes), choose_offset(sequence, from, bytes), bytes};
}

static cudaMemcpyKind choose_direction(Sequence &sequence, BlockKind into, BlockKind from) {
    if (sequence.one_in(3) || into == MANAGED || from == MANAGED) return cudaMemcpyDefault;
    if (into > MANAGED) return from > MANAGED ? cudaMemcpyHostToHost : cudaMemcpyDeviceToHost;
    return from > MANAGED ? cudaMemcpyHostToDevice : cudaMemcpyDeviceToDevice;
}

// The calls without a stream use the legacy one. They promise the host nothing about their end.
static bool choose_plain_call(Sequence &sequence, const Queue &queue) {
    return queue.kind == LEGACY && !sequence.one_in(3);
}

static const char *async_unless(bool plain) { return plain ? "" : "_async"; }

void note_hash(Sequence &sequence, const byte *bytes, size_t count) {
    uint64_t hash = count;
    for (size_t i = 0; i < count; i++) hash = (hash ^ bytes[i]) * 1099511628211u;
    sequence.note("hash=%08x", (unsigned)(hash >> 32 ^ hash));
}

// The issue_ functions only make the call: their callers order it, or capture it.

static void issue_set(Sequence &sequence, Queue &queue, Block &block, Slice slice) {
    int value = (int)sequence.below(256);
    byte *start = block.bytes + slice.offset;
    bool plain = choose_plain_call(sequence, queue);
    sequence.did(plain ? cudaMemset(start, value, slice.bytes)
                       : cudaMemsetAsync(start, value, slice.bytes, queue.stream),
                 "set%s(b%d+%zu, %zu, s%d)", async_unless(plain), block.number, slice.offset, slice.bytes,
                 queue.number);
}

static void issue_upload(Sequence &sequence, Queue &queue, Block &block, Slice slice) {
    const byte *source = noise + sequence.below(1000);
    byte *start = block.bytes + slice.offset;
    cudaMemcpyKind direction = choose_direction(sequence, block.kind, PINNED);
    bool plain = choose_plain_call(sequence, queue);
    sequence.did(plain ? cudaMemcpy(start, source, slice.bytes, direction)
                       : cudaMemcpyAsync(start, source, slice.bytes, direction, queue.stream),
                 "upload%s(b%d+%zu, %zu, s%d)", async_unless(plain), block.number, slice.offset, slice.bytes,
                 queue.number);
}

static void issue_copy(Sequence &sequence, Queue &queue, const Pair &pair) {
    byte *into = pair.target(), *from = pair.source();
    cudaMemcpyKind direction = choose_direction(sequence, pair.into.kind, pair.from.kind);
    bool plain = choose_plain_call(sequence, queue);
    sequence.did(plain ? cudaMemcpy(into, from, pair.bytes, direction)
                       : cudaMemcpyAsync(into, from, pair.bytes, direction, queue.stream),
                 "copy%s(b%d+%zu, b%d+%zu, %zu, s%d)", async_unless(plain), pair.into.number,
                 pair.into_offset, pair.from.number, pair.from_offset, pair.bytes, queue.number);
}

static void issue_mix(Sequence &sequence, Queue &queue, const Pair &pair) {
    byte *into = pair.target(), *from = pair.source();
    unsigned blocks = sequence.between(1, 16), threads = sequence.between(32, 300);
    unsigned salt = sequence.below(100);
    const char *name = "mix";
    if (sequence.one_in(4)) {
        name = "mix_spans";
        mix_spans<<<blocks, threads, 0, queue.stream>>>({into, into + pair.bytes, from});
    } else if ((pair.into_offset | pair.from_offset) % sizeof(unsigned) == 0) {
        name = "mix_words";
        size_t words = pair.bytes / sizeof(unsigned);
        mix<<<blocks, threads, 0, queue.stream>>>((unsigned *)into, (unsigned *)from, words, salt);
    } else {
        mix<<<blocks, threads, 0, queue.stream>>>(into, from, pair.bytes, salt);
    }
    sequence.did(cudaGetLastError(), "%s(b%d+%zu, b%d+%zu, %zu, s%d)", name, pair.into.number,
                 pair.into_offset, pair.from.number, pair.from_offset, pair.bytes, queue.number);
}

static void issue_fill(Sequence &sequence, Queue &queue, Block &block, Slice slice) {
    fill<<<16, 256, 0, queue.stream>>>(block.bytes + slice.offset, slice.bytes, sequence.below(100));
    sequence.did(cudaGetLastError(), "fill(b%d+%zu, %zu, s%d)", block.number, slice.offset, slice.bytes,
                 queue.number);
}

void write_slice(Sequence &sequence, Block &block, Slice slice) {
    static const decltype(&issue_set) writers[] = {issue_set, issue_upload, issue_fill};
    if (block.host_can_touch() && sequence.one_in(3)) {
        await_on_host(sequence, block.used);
        memcpy(block.bytes + slice.offset, noise + sequence.below(1000), slice.bytes);
        sequence.note("host_write(b%d+%zu, %zu)", block.number, slice.offset, slice.bytes);
        return;
    }
    Queue &queue = sequence.any_queue();
    enqueue(sequence, queue, &block, nullptr);
    writers[sequence.below(std::size(writers))](sequence, queue, block, slice);
}

void read_slice(Sequence &sequence, Block &block, Slice slice) {
    byte *start = block.bytes + slice.offset;
    if (block.host_can_touch() && !sequence.one_in(4)) {
        await_on_host(sequence, block.written);
        sequence.note("host_read(b%d+%zu, %zu)", block.number, slice.offset, slice.bytes);
        note_hash(sequence, start, slice.bytes);
        return;
    }
    std::vector<byte> copy(slice.bytes);
    Queue &queue = sequence.any_queue();
    cudaMemcpyKind direction = choose_direction(sequence, PINNED, block.kind);
    bool plain = choose_plain_call(sequence, queue);
    enqueue(sequence, queue, nullptr, &block);
    sequence.did(plain ? cudaMemcpy(copy.data(), start, slice.bytes, direction)
                       : cudaMemcpyAsync(copy.data(), start, slice.bytes, direction, queue.stream),
                 "download%s(b%d+%zu, %zu, s%d)", async_unless(plain), block.number, slice.offset,
                 slice.bytes, queue.number);
    if (plain && !block.host_can_touch()) sequence.host.merge(queue.clock);
    await_on_host(sequence, queue.clock);
    note_hash(sequence, copy.data(), slice.bytes);
}

size_t choose_size(Sequence &sequence) {
    if (sequence.one_in(400)) return (2 << 20) - 600 + sequence.below(1200);
    if (sequence.one_in(8)) return sequence.between(4096, 40000);
    if (sequence.one_in(6)) return 512 * sequence.between(1, 16);
    return sequence.between(1, sequence.one_in(5) ? 32 : 5000);
}

// The kinds that are slow to allocate are rare.
static BlockKind choose_kind(Sequence &sequence) {
    static const BlockKind common[] = {DEVICE, DEVICE, DEVICE, DEVICE, PITCHED, POOL, POOL, PINNED};
    if (sequence.one_in(100)) return REGISTERED;
    return sequence.one_in(25) ? MANAGED : common[sequence.below(std::size(common))];
}

void add_block(Sequence &sequence) {
    BlockKind kind = choose_kind(sequence);
    size_t size = choose_size(sequence);
    sequence.blocks.push_back(allocate(sequence, sequence.any_queue(), kind, size));
    write_slice(sequence, sequence.blocks.back(), {0, sequence.blocks.back().size});
}

// A block that is freed unread may still be in use.
void finish_block(Sequence &sequence, size_t index) {
    Block &block = sequence.blocks[index];
    if (!sequence.one_in(5)) read_slice(sequence, block, {0, block.size});
    release(sequence, block);
    sequence.blocks.erase(sequence.blocks.begin() + index);
}

static void replace_block(Sequence &sequence) {
    finish_block(sequence, sequence.below(sequence.blocks.size()));
    add_block(sequence);
}

static void write_some(Sequence &sequence) {
    Block &block = sequence.any_block();
    write_slice(sequence, block, choose_slice(sequence, block));
}

static void read_some(Sequence &sequence) {
    Block &block = sequence.any_block();
    read_slice(sequence, block, choose_slice(sequence, block));
}

static void combine_some(Sequence &sequence) {
    Pair pair = choose_pair(sequence, sequence.any_block());
    Queue &queue = sequence.any_queue();
    enqueue(sequence, queue, &pair.into, &pair.from);
    (sequence.one_in(3) ? issue_copy : issue_mix)(sequence, queue, pair);
}

static size_t choose_pitch(Sequence &sequence, const Block &block) {
    return block.pitch ? block.pitch : sequence.between(block.size / 20 + 1, block.size);
}

static void copy_rows(Sequence &sequence) {
    Block &into = sequence.any_block(), &from = another_block(sequence, into);
    size_t into_pitch = choose_pitch(sequence, into), from_pitch = choose_pitch(sequence, from);
    size_t width = choose_length(sequence, std::min(into_pitch, from_pitch));
    size_t rows = choose_length(sequence, std::min(into.size / into_pitch, from.size / from_pitch));
    size_t column = sequence.between(0, into_pitch - width);
    byte *start = into.bytes + column;
    cudaMemcpyKind direction = choose_direction(sequence, into.kind, from.kind);
    Queue &queue = sequence.any_queue();
    bool plain = choose_plain_call(sequence, queue), sets = !into.host_can_touch() && sequence.one_in(4);
    enqueue(sequence, queue, &into, sets ? nullptr : &from);
    cudaError_t status;
    if (sets)
        status = plain ? cudaMemset2D(start, into_pitch, 7, width, rows)
                       : cudaMemset2DAsync(start, into_pitch, 7, width, rows, queue.stream);
    else if (plain)
        status = cudaMemcpy2D(start, into_pitch, from.bytes, from_pitch, width, rows, direction);
    else
        status = cudaMemcpy2DAsync(start, into_pitch, from.bytes, from_pitch, width, rows, direction,
                                   queue.stream);
    sequence.did(status, "%s_2d%s(b%d+%zu, %zu, b%d, %zu, %zux%zu, s%d)", sets ? "set" : "copy",
                 async_unless(plain), into.number, column, into_pitch, from.number, from_pitch, width, rows,
                 queue.number);
}

size_t hot_loop_length(Sequence &sequence) { return sequence.between(60, 150); }

static void run_hot_loop(Sequence &sequence) {
    Pair pair = choose_pair(sequence, sequence.any_block());
    byte *into = pair.target(), *from = pair.source();
    Queue &queue = sequence.any_queue();
    size_t launches = hot_loop_length(sequence), bytes = std::min<size_t>(pair.bytes, 5000);
    bool alternates = sequence.one_in(3), sets = !pair.into.host_can_touch() && sequence.one_in(3);
    enqueue(sequence, queue, &pair.into, &pair.from);
    for (unsigned i = 0; i < launches; i++) {
        stir<<<8, 256, 0, queue.stream>>>(into, bytes, i);
        if (sets) cudaMemsetAsync(into, i, (bytes + 1) / 2, queue.stream);
        if (alternates) mix<<<8, 256, 0, queue.stream>>>(into, from, bytes, i);
    }
    sequence.did(cudaGetLastError(), "%zu*stir%s%s(b%d+%zu, b%d+%zu, %zu, s%d)", launches,
                 sets ? "_and_set" : "", alternates ? "_and_mix" : "", pair.into.number, pair.into_offset,
                 pair.from.number, pair.from_offset, bytes, queue.number);
}

// Non-blocking, so that other threads can use the legacy stream during a capture.
struct CaptureQueues {
    Queue first = {MOST_QUEUES, NON_BLOCKING}, second = {MOST_QUEUES + 1, NON_BLOCKING};
    cudaEvent_t handover;

    CaptureQueues() {
        cudaStreamCreateWithFlags(&first.stream, cudaStreamNonBlocking);
        cudaStreamCreateWithFlags(&second.stream, cudaStreamNonBlocking);
        cudaEventCreateWithFlags(&handover, cudaEventDisableTiming);
    }

    void hand_over(Sequence &sequence, Queue &from, Queue &to) {
        sequence.did(cudaEventRecord(handover, from.stream), "record(s%d)", from.number);
        sequence.did(cudaStreamWaitEvent(to.stream, handover), "wait(s%d, event)", to.number);
    }
};

static void capture_node(Sequence &sequence, Queue &queue, const Pair &pair) {
    size_t kind = pair.into.host_can_touch() ? 0 : sequence.below(4);
    if (kind <= 1) issue_mix(sequence, queue, pair);
    if (kind == 2) issue_copy(sequence, queue, pair);
    if (kind == 3) issue_set(sequence, queue, pair.into, choose_slice(sequence, pair.into));
}

static void capture_and_replay(Sequence &sequence) {
    static thread_local CaptureQueues queues;
    Pair pair = choose_pair(sequence, sequence.any_block());
    cudaGraph_t graph = nullptr;
    cudaGraphExec_t executable = nullptr;
    auto mode = has_other_threads ? cudaStreamCaptureModeThreadLocal : cudaStreamCaptureModeGlobal;
    sequence.did(cudaStreamBeginCapture(queues.first.stream, mode), "begin_capture");
    for (size_t nodes = sequence.between(1, 3); nodes > 0; nodes--) {
        bool forks = sequence.one_in(4);
        if (forks) queues.hand_over(sequence, queues.first, queues.second);
        capture_node(sequence, forks ? queues.second : queues.first, pair);
        if (forks) queues.hand_over(sequence, queues.second, queues.first);
    }
    sequence.did(cudaStreamEndCapture(queues.first.stream, &graph), "end_capture");
    sequence.did(cudaGraphInstantiate(&executable, graph), "instantiate");
    sequence.did(cudaGraphDestroy(graph), "destroy(graph)");
    for (size_t replays = sequence.between(1, 3); replays > 0; replays--) {
        Queue &queue = sequence.any_queue();
        enqueue(sequence, queue, &pair.into, &pair.from);
        sequence.did(cudaGraphLaunch(executable, queue.stream), "replay(s%d)", queue.number);
    }
    sequence.did(cudaGraphExecDestroy(executable), "destroy(executable)");
}

static void query_pointer(Sequence &sequence) {
    Block &block = sequence.any_block();
    size_t offset = choose_offset(sequence, block, 1);
    byte *pointer = block.bytes + offset;
    cudaPointerAttributes attributes = {};
    if (block.kind == POOL) await_on_host(sequence, block.written);
    sequence.did(cudaPointerGetAttributes(&attributes, pointer), "query(b%d+%zu)", block.number, offset);
    sequence.note("type=%d,device=%d,on_device=%d,on_host=%d", attributes.type, attributes.device,
                  attributes.devicePointer == pointer, attributes.hostPointer == pointer);
}

static void fail_and_recover(Sequence &sequence) {
    size_t kind = sequence.one_in(40) ? 0 : sequence.between(1, 4);
    void *unused = nullptr;
    unsigned flags;
    cudaError_t status = cudaSuccess;
    if (kind == 0) status = cudaMalloc(&unused, (size_t)1 << 50);
    if (kind == 1) status = cudaSetDevice(63);
    if (kind == 2) status = cudaHostGetFlags(&flags, (void *)noise);
    if (kind >= 3) {
        Queue &queue = sequence.any_queue();
        unsigned blocks = kind == 3 ? 0 : 1, threads = kind == 3 ? 32 : 2048;
        stir<<<blocks, threads, 0, queue.stream>>>(sequence.any_block().bytes, 1, 1);
        status = cudaPeekAtLastError();
    }
    cudaError_t last = cudaGetLastError();
    sequence.note("provoke(%zu)=%d,last=%d", kind, status, last);
}

void do_something(Sequence &sequence) {
    static const std::vector<Step> steps = {
        {40, combine_some}, {16, write_some},   {10, copy_rows},       {8, read_some},
        {8, replace_block}, {8, query_pointer}, {5, fail_and_recover}, {4, capture_and_replay},
        {1, run_hot_loop},  {25, use_idiom}};
    take_step(sequence, steps);
}

void take_step(Sequence &sequence, const std::vector<Step> &steps) {
    size_t total = 0;
    for (const Step &step : steps) total += step.weight;
    size_t draw = sequence.below(total);
    for (const Step &step : steps) {
        if (draw < step.weight) return step.run(sequence);
        draw -= step.weight;
    }
}
