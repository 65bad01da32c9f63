// Steps that are correct, but look like mistakes to a checker that guesses.
#include "kernels.h"

#include <algorithm>
#include <cuda.h>
#include <dlfcn.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <thread>
#include <unistd.h>

// So that the generator starts without a driver. `symbol` is the versioned name.
#define DRIVER(symbol) ((decltype(&symbol))dlsym(dlopen("libcuda.so.1", RTLD_NOW), #symbol))

static bool device_has(cudaDeviceAttr attribute, int least = 1) {
    int value = 0;
    return cudaDeviceGetAttribute(&value, attribute, 0) == cudaSuccess && value >= least;
}

static Block *any_block_where(Sequence &sequence, bool (*suits)(const Block &block)) {
    size_t count = sequence.blocks.size(), first = sequence.below(count);
    for (size_t i = 0; i < count; i++)
        if (Block &block = sequence.blocks[(first + i) % count]; suits(block)) return &block;
    return nullptr;
}

static Block *any_device_block(Sequence &sequence) {
    return any_block_where(sequence, [](const Block &block) { return !block.host_can_touch(); });
}

// NULL if the program has created no stream. Those that it created come last.
static Queue *created_queue(Sequence &sequence) {
    return sequence.queues.back().kind >= BLOCKING ? &sequence.queues.back() : nullptr;
}

static Block new_written_block(Sequence &sequence, BlockKind kind, size_t size) {
    Block block = allocate(sequence, sequence.any_queue(), kind, size);
    write_slice(sequence, block, {0, size});
    return block;
}

// Arguments that a kernel leaves alone.

struct Choice {
    byte *buffers[2];
    int index;
};

static __global__ void mix_chosen(byte *into, const byte *even, const byte *odd, int step, size_t count) {
    FOR_MY_SHARE(i, count) into[i] += (step % 2 ? odd : even)[i];
}

static __global__ void mix_into_chosen(Choice choice, const byte *from, size_t count) {
    FOR_MY_SHARE(i, count) choice.buffers[choice.index][i] += from[i];
}

static __global__ void advance(const byte *previous, byte *next, bool is_first, size_t count) {
    FOR_MY_SHARE(i, count) next[i] = is_first ? i : previous[i] + 1;
}

// Nothing orders the launch with the work on the block that it does not choose.
static void choose_in_kernel(Sequence &sequence) {
    Pair pair = choose_pair(sequence, sequence.any_block());
    Block &unused = sequence.any_block();
    Queue &queue = sequence.any_queue();
    int index = sequence.below(2);
    bool chooses_output = sequence.one_in(2);
    Choice choice = {{unused.bytes, unused.bytes}, index};
    choice.buffers[index] = chooses_output ? pair.target() : pair.source();
    enqueue(sequence, queue, &pair.into, &pair.from);
    if (chooses_output)
        mix_into_chosen<<<4, 128, 0, queue.stream>>>(choice, pair.source(), pair.bytes);
    else
        mix_chosen<<<4, 128, 0, queue.stream>>>(pair.target(), choice.buffers[0], choice.buffers[1], index,
                                                pair.bytes);
    sequence.did(cudaGetLastError(), "choose_%s(b%d+%zu, b%d+%zu, not b%d, %zu, s%d)",
                 chooses_output ? "output" : "input", pair.into.number, pair.into_offset, pair.from.number,
                 pair.from_offset, unused.number, pair.bytes, queue.number);
    write_slice(sequence, unused, choose_slice(sequence, unused));
}

static void skip_unwritten_input(Sequence &sequence) {
    Queue &queue = sequence.any_queue();
    size_t size = choose_size(sequence), steps = sequence.between(1, 3);
    Block states[] = {allocate(sequence, queue, DEVICE, size), allocate(sequence, queue, DEVICE, size)};
    for (size_t step = 0; step < steps; step++) {
        Block &next = states[step % 2], &previous = states[1 - step % 2];
        enqueue(sequence, queue, &next, step ? &previous : nullptr);
        advance<<<4, 128, 0, queue.stream>>>(previous.bytes, next.bytes, step == 0, size);
    }
    sequence.did(cudaGetLastError(), "%zu*advance(s%d)", steps, queue.number);
    read_slice(sequence, states[(steps - 1) % 2], {0, size});
    for (Block &state : states) release(sequence, state);
}

// Parts of a block.

static __global__ void fill_every_other(byte *bytes, size_t first, size_t count, unsigned salt) {
    FOR_MY_SHARE(i, (count + 1 - first) / 2) bytes[2 * i + first] = i + salt;
}

static void write_side_by_side(Sequence &sequence) {
    Block &block = sequence.any_block();
    Queue &first = sequence.any_queue(), &second = sequence.any_queue();
    size_t middle = sequence.between(0, block.size);
    bool interleaved = sequence.one_in(3);
    enqueue_side_by_side(sequence, first, second, block);
    if (interleaved) {
        fill_every_other<<<4, 128, 0, first.stream>>>(block.bytes, 0, block.size, 1);
        fill_every_other<<<4, 128, 0, second.stream>>>(block.bytes, 1, block.size, 2);
    } else {
        stir<<<4, 128, 0, first.stream>>>(block.bytes, middle, 1);
        stir<<<4, 128, 0, second.stream>>>(block.bytes + middle, block.size - middle, 2);
    }
    sequence.did(cudaGetLastError(), "%s(b%d, %zu, s%d, s%d)", interleaved ? "interleave" : "split",
                 block.number, middle, first.number, second.number);
}

// The rest is never written. It may be copied, but nothing depends on it.
static void use_written_part(Sequence &sequence) {
    Queue &queue = sequence.any_queue();
    BlockKind kind = sequence.one_in(2) ? DEVICE : POOL;
    Block block = allocate(sequence, queue, kind, choose_size(sequence));
    Slice part = choose_slice(sequence, block);
    write_slice(sequence, block, part);
    enqueue(sequence, queue, &block, nullptr);
    stir<<<4, 128, 0, queue.stream>>>(block.bytes + part.offset, part.bytes, 3);
    std::vector<byte> whole(block.size);
    sequence.did(cudaMemcpyAsync(whole.data(), block.bytes, block.size, cudaMemcpyDeviceToHost, queue.stream),
                 "stir_part_and_download(b%d, s%d)", block.number, queue.number);
    await_on_host(sequence, queue.clock);
    note_hash(sequence, whole.data() + part.offset, part.bytes);
    release(sequence, block);
}

// Other means of order.

static void upload_with_sync_memops(Sequence &sequence) {
    Block *block = any_block_where(sequence, [](const Block &each) { return each.kind <= PITCHED; });
    if (!block) return;
    static auto set_attribute = DRIVER(cuPointerSetAttribute);
    unsigned on = 1;
    sequence.did((cudaError_t)set_attribute(&on, CU_POINTER_ATTRIBUTE_SYNC_MEMOPS, (CUdeviceptr)block->bytes),
                 "sync_memops(b%d)", block->number);
    Slice slice = choose_slice(sequence, *block);
    Queue &legacy = sequence.queues[0];
    enqueue(sequence, legacy, block, nullptr);
    sequence.did(cudaMemcpy(block->bytes + slice.offset, noise, slice.bytes, cudaMemcpyHostToDevice),
                 "upload(b%d+%zu, %zu)", block->number, slice.offset, slice.bytes);
    sequence.host.merge(legacy.clock);
    read_slice(sequence, *block, slice);
}

// Each of three copies reads its source at another time.
static void copy_batch(Sequence &sequence) {
#if CUDART_VERSION >= 13000
    Queue *queue = created_queue(sequence);
    Block *into = any_device_block(sequence);
    if (!queue || !into) return;
    Pair pair = choose_pair(sequence, *into);
    size_t third = pair.bytes / 3;
    if (!third || pair.from.kind == MANAGED) return;
    Block brief = new_written_block(sequence, PINNED, third);
    await_on_host(sequence, brief.written);
    void *targets[] = {pair.target(), pair.target() + third, pair.target() + 2 * third};
    const void *sources[] = {brief.bytes, pair.source(), noise};
    size_t sizes[] = {third, third, third}, firsts[] = {0, 1, 2};
    cudaMemcpyAttributes orders[] = {{cudaMemcpySrcAccessOrderDuringApiCall},
                                     {cudaMemcpySrcAccessOrderStream},
                                     {cudaMemcpySrcAccessOrderAny}};
    enqueue(sequence, *queue, into, &pair.from);
    sequence.did(cudaMemcpyBatchAsync(targets, sources, sizes, 3, orders, firsts, 3, queue->stream),
                 "batch(b%d+%zu, b%d+%zu, 3x%zu, s%d)", into->number, pair.into_offset, pair.from.number,
                 pair.from_offset, third, queue->number);
    memset(brief.bytes, 0, third);
    release(sequence, brief);
#endif
}

static __global__ void produce(byte *bytes, size_t count) {
    FOR_MY_SHARE(i, count) bytes[i] = bytes[i] * 3 + 1;
    __threadfence();
}

static __global__ void consume(byte *into, const byte *from, size_t count) {
#if __CUDA_ARCH__ >= 900
    cudaGridDependencySynchronize();
#endif
    FOR_MY_SHARE(i, count) into[i] += from[i];
}

static void record_by_launch_attribute(Sequence &sequence) {
    static bool supported = device_has(cudaDevAttrComputeCapabilityMajor, 9);
    Pair pair = choose_pair(sequence, sequence.any_block());
    Queue *producer = created_queue(sequence), &consumer = sequence.any_queue();
    if (!supported || !producer) return;
    cudaEvent_t event;
    cudaEventCreateWithFlags(&event, cudaEventDisableTiming);
    cudaLaunchAttribute attribute = {cudaLaunchAttributeProgrammaticEvent};
    attribute.val.programmaticEvent.event = event;
    cudaLaunchConfig_t configuration = {4, 128, 0, producer->stream, &attribute, 1};
    enqueue(sequence, *producer, &pair.from, nullptr);
    sequence.did(cudaLaunchKernelEx(&configuration, produce, pair.source(), pair.bytes),
                 "produce(b%d+%zu, %zu, s%d)", pair.from.number, pair.from_offset, pair.bytes,
                 producer->number);
    // Only the consumer's own wait makes the producer's writes visible, so it is not among the queue's waits.
    enqueue(sequence, consumer, &pair.into, nullptr);
    sequence.did(cudaStreamWaitEvent(consumer.stream, event), "wait(s%d, launch)", consumer.number);
    consume<<<4, 128, 0, consumer.stream>>>(pair.target(), pair.source(), pair.bytes);
    sequence.did(cudaGetLastError(), "consume(b%d+%zu, s%d)", pair.into.number, pair.into_offset,
                 consumer.number);
    pair.from.used.ticks[consumer.number] = consumer.clock.ticks[consumer.number];
    cudaEventDestroy(event);
}

static __global__ void raise_flag(volatile int *flag) {
    __threadfence_system();
    *flag = 1;
}

// The host learns from a status word, not from CUDA, that a download is complete.
static void poll_status(Sequence &sequence) {
    Block *block = any_device_block(sequence);
    if (!block) return;
    Queue &queue = sequence.any_queue();
    bool by_copy = sequence.one_in(2);
    Block data = allocate(sequence, queue, PINNED, block->size),
          status = allocate(sequence, queue, PINNED, 16);
    Block on_device = allocate(sequence, queue, DEVICE, status.size);
    volatile int *done = (int *)memset(status.bytes, 0, status.size);
    enqueue(sequence, queue, &data, block);
    cudaMemcpyAsync(data.bytes, block->bytes, data.size, cudaMemcpyDeviceToHost, queue.stream);
    enqueue(sequence, queue, &status, &on_device);
    if (by_copy) {
        cudaMemsetAsync(on_device.bytes, 1, status.size, queue.stream);
        cudaMemcpyAsync(status.bytes, on_device.bytes, status.size, cudaMemcpyDeviceToHost, queue.stream);
    } else {
        raise_flag<<<1, 1, 0, queue.stream>>>(done);
    }
    cudaError_t queued = cudaGetLastError();
    sequence.did(queued, "poll_status_%s(b%d, s%d)", by_copy ? "copied" : "stored", block->number,
                 queue.number);
    while (queued == cudaSuccess && !*done) continue;
    note_hash(sequence, data.bytes, data.size);
    for (Block *each : {&data, &status, &on_device}) release(sequence, *each);
}

static __global__ void hold_until_released(volatile int *flags) {
    for (uint64_t start = gpu_nanoseconds(); !flags[0] && !flags[1];)
        flags[1] = gpu_nanoseconds() - start > 1000000000;
}

// Another thread's wait for the device could keep this one from opening the gate.
static void queue_behind_gate(Sequence &sequence) {
    if (has_other_threads) return;
    Queue &queue = sequence.any_queue();
    Block &block = sequence.any_block(), gate = allocate(sequence, queue, PINNED, 2 * sizeof(int));
    volatile int *flags = (int *)memset(gate.bytes, 0, gate.size);
    size_t launches = sequence.between(1, 20);
    load_now(stir<byte>);
    enqueue(sequence, queue, &block, &gate);
    hold_until_released<<<1, 1, 0, queue.stream>>>(flags);
    for (unsigned i = 0; i < launches; i++) stir<<<4, 128, 0, queue.stream>>>(block.bytes, block.size, i);
    flags[0] = 1;
    await_on_host(sequence, queue.clock);
    sequence.did(cudaGetLastError(), "%zu*stir_behind_gate(b%d, s%d), gave_up=%d", launches, block.number,
                 queue.number, flags[1]);
    release(sequence, gate);
}

static void time_a_kernel(Sequence &sequence) {
    Block &block = sequence.any_block();
    Queue &queue = sequence.any_queue();
    cudaEvent_t start, stop;
    float milliseconds;
    cudaEventCreate(&start);
    cudaEventCreate(&stop);
    enqueue(sequence, queue, &block, nullptr);
    cudaEventRecord(start, queue.stream);
    stir<<<4, 128, 0, queue.stream>>>(block.bytes, block.size, 4);
    cudaEventRecord(stop, queue.stream);
    (void)(sequence.one_in(2) ? cudaEventSynchronize(stop) : cudaStreamSynchronize(queue.stream));
    sequence.host.merge(queue.clock);
    sequence.did(cudaEventElapsedTime(&milliseconds, start, stop), "time(b%d, s%d)", block.number,
                 queue.number);
    cudaEventDestroy(start);
    cudaEventDestroy(stop);
}

// Sizes and limits that padding would upset.

static void upload_rows_with_no_pitch(Sequence &sequence) {
    Block *block = any_device_block(sequence);
    if (!block || block->pitch) return; // Packed rows would not be that block's rows.
    static auto copy_rows = DRIVER(cuMemcpy2DAsync_v2);
    Queue &queue = sequence.any_queue();
    CUDA_MEMCPY2D copy = {};
    copy.srcMemoryType = CU_MEMORYTYPE_HOST;
    copy.srcHost = noise;
    copy.dstMemoryType = CU_MEMORYTYPE_DEVICE;
    copy.dstDevice = (CUdeviceptr)block->bytes;
    copy.Height = sequence.between(1, std::min<size_t>(block->size, 8));
    copy.WidthInBytes = block->size / copy.Height;
    enqueue(sequence, queue, block, nullptr);
    sequence.did((cudaError_t)copy_rows(&copy, queue.stream), "upload_packed(b%d, %zux%zu, s%d)",
                 block->number, copy.WidthInBytes, copy.Height, queue.number);
}

#if CUDART_VERSION >= 12020
// It keeps its pages, which take milliseconds to map.
static cudaMemPool_t create_pool(cudaMemLocationType place, size_t limit) {
    cudaMemPoolProps properties = {cudaMemAllocationTypePinned, cudaMemHandleTypeNone, {place, 0}};
    properties.maxSize = limit;
    cudaMemPool_t pool = nullptr;
    uint64_t everything = UINT64_MAX;
    if (cudaMemPoolCreate(&pool, &properties) == cudaSuccess)
        cudaMemPoolSetAttribute(pool, cudaMemPoolAttrReleaseThreshold, &everything);
    else
        cudaGetLastError();
    return pool;
}

static void fill_pool_to_its_limit(Sequence &sequence) {
    enum { LIMIT = 64 << 20, USED = 1000 };
    static thread_local cudaMemPool_t pool = create_pool(cudaMemLocationTypeDevice, LIMIT);
    Queue &queue = sequence.any_queue();
    std::vector<Block> blocks(1 << sequence.below(4));
    for (Block &block : blocks) {
        block = {++sequence.blocks_made, POOL, nullptr, LIMIT / blocks.size()};
        enqueue_pool_call(sequence, queue, block);
        sequence.did(cudaMallocFromPoolAsync(&block.bytes, block.size, pool, queue.stream),
                     "b%d=limited_pool(%zu, s%d)", block.number, block.size, queue.number);
    }
    if (Block &last = blocks.back(); last.bytes) {
        write_slice(sequence, last, {last.size - USED, USED});
        read_slice(sequence, last, {last.size - USED, USED});
    }
    for (Block &block : blocks) {
        if (!block.bytes) continue;
        enqueue_pool_call(sequence, queue, block);
        sequence.did(cudaFreeAsync(block.bytes, queue.stream), "free(b%d, s%d)", block.number, queue.number);
    }
    await_on_host(sequence, queue.clock); // The next use of the pool may be in another stream.
}

// No kernel can reach such a pool.
static void stage_through_host_pool(Sequence &sequence) {
    static cudaMemPool_t pool = create_pool(cudaMemLocationTypeHostNuma, 0);
    Block *block = any_device_block(sequence);
    if (!pool || !block) return;
    Queue &queue = sequence.any_queue();
    Block staging = {++sequence.blocks_made, POOL, nullptr, block->size};
    enqueue_pool_call(sequence, queue, staging);
    sequence.did(cudaMallocFromPoolAsync(&staging.bytes, staging.size, pool, queue.stream),
                 "b%d=host_pool(%zu, s%d)", staging.number, staging.size, queue.number);
    if (!staging.bytes) return;
    await_on_host(sequence, staging.written);
    memcpy(staging.bytes, noise + sequence.below(1000), staging.size);
    enqueue(sequence, queue, block, nullptr);
    sequence.did(
        cudaMemcpyAsync(block->bytes, staging.bytes, staging.size, cudaMemcpyHostToDevice, queue.stream),
        "upload_async(b%d, b%d, s%d)", block->number, staging.number, queue.number);
    enqueue_pool_call(sequence, queue, staging);
    sequence.did(cudaFreeAsync(staging.bytes, queue.stream), "free(b%d, s%d)", staging.number, queue.number);
}
#endif

static void attach_to_stream(Sequence &sequence) {
    Queue *queue = created_queue(sequence);
    if (!queue) return;
    Block block = allocate(sequence, *queue, MANAGED, choose_size(sequence));
    size_t length = sequence.one_in(4) ? 0 : block.size;
    enqueue(sequence, *queue, &block, nullptr);
    sequence.did(cudaStreamAttachMemAsync(queue->stream, block.bytes, length, cudaMemAttachSingle),
                 "attach(b%d, %zu, s%d)", block.number, length, queue->number);
    fill<<<4, 128, 0, queue->stream>>>(block.bytes, block.size, 5);
    await_on_host(sequence, block.written);
    note_hash(sequence, block.bytes, block.size);
    release(sequence, block);
}

// The host reads what a kernel is reading.

static __global__ void add_without_const(byte *into, byte *from, size_t count) {
    FOR_MY_SHARE(i, count) into[i] += from[i];
}

static void save_by_system_call(Sequence &sequence, const Block &block) {
    static thread_local int file = memfd_create("generator", 0);
    size_t way = sequence.below(4);
    iovec whole = {block.bytes, block.size};
    lseek(file, 0, SEEK_SET);
    ssize_t saved = way == 0   ? write(file, block.bytes, block.size)
                    : way == 1 ? pwritev(file, &whole, 1, 0)
                    : way == 2 ? pwritev2(file, &whole, 1, 0, 0)
                               : syscall(SYS_write, file, block.bytes, block.size);
    std::vector<byte> back(block.size);
    sequence.note("save(%zu)=%zd,%zd", way, saved, pread(file, back.data(), back.size(), 0));
    note_hash(sequence, back.data(), back.size());
}

static void read_with_signals_blocked(Sequence &sequence, const Block &block) {
    std::thread([&] {
        sigset_t all;
        sigfillset(&all);
        pthread_sigmask(SIG_BLOCK, &all, nullptr);
        note_hash(sequence, block.bytes, block.size);
    }).join();
}

static void share_input_with_host(Sequence &sequence) {
    static bool shares_managed = device_has(cudaDevAttrConcurrentManagedAccess);
    Block &into = sequence.any_block();
    BlockKind kind = sequence.one_in(3) && shares_managed ? MANAGED : PINNED;
    Block input = new_written_block(sequence, kind, sequence.between(1, 20000));
    Queue &queue = sequence.any_queue();
    await_on_host(sequence, input.written);
    enqueue(sequence, queue, &into, &input);
    add_without_const<<<4, 128, 0, queue.stream>>>(into.bytes, input.bytes, std::min(into.size, input.size));
    sequence.did(cudaGetLastError(), "add(b%d, b%d, s%d)", into.number, input.number, queue.number);
    (sequence.one_in(4) ? read_with_signals_blocked : save_by_system_call)(sequence, input);
    release(sequence, input);
}

void use_idiom(Sequence &sequence) {
    static const std::vector<Step> idioms = {
        {14, choose_in_kernel},
        {8, skip_unwritten_input},
        {12, write_side_by_side},
        {8, use_written_part},
        {8, upload_with_sync_memops},
        {10, copy_batch},
        {10, record_by_launch_attribute},
        {6, poll_status},
        {2, queue_behind_gate},
        {4, time_a_kernel},
        {6, upload_rows_with_no_pitch},
#if CUDART_VERSION >= 12020
        {2, fill_pool_to_its_limit},
        {4, stage_through_host_pool},
#endif
        {2, attach_to_stream},
        {6, share_input_with_host},
    };
    take_step(sequence, idioms);
}
