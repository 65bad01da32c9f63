// A happens-before model of its own, which assumes no order that CUDA's manuals do not promise.
#include "generator.h"

#include <algorithm>

void Clock::merge(const Clock &other) {
    for (int i = 0; i < MOST_QUEUES; i++) ticks[i] = std::max(ticks[i], other.ticks[i]);
}

void open_queues(Sequence &sequence) {
    sequence.queues.push_back({0, LEGACY, 0});
    if (sequence.one_in(3)) sequence.queues.push_back({1, PER_THREAD, cudaStreamPerThread});
    for (size_t more = sequence.below(MOST_QUEUES - 1); more > 0; more--) {
        Queue queue = {(int)sequence.queues.size(), sequence.one_in(2) ? BLOCKING : NON_BLOCKING};
        unsigned flags = queue.kind == BLOCKING ? cudaStreamDefault : cudaStreamNonBlocking;
        sequence.did(cudaStreamCreateWithFlags(&queue.stream, flags), "s%d=stream(%u)", queue.number, flags);
        sequence.queues.push_back(queue);
    }
}

void close_queues(Sequence &sequence) {
    for (Queue &queue : sequence.queues)
        if (queue.kind >= BLOCKING)
            sequence.did(cudaStreamDestroy(queue.stream), "destroy(s%d)", queue.number);
}

static cudaEvent_t record_event(Sequence &sequence, Queue &queue) {
    cudaEvent_t event;
    cudaEventCreateWithFlags(&event, sequence.one_in(2) ? cudaEventDisableTiming : cudaEventDefault);
    sequence.did(cudaEventRecord(event, queue.stream), "record(s%d)", queue.number);
    return event;
}

template <typename Query> static cudaError_t poll(Query query) {
    cudaError_t status;
    while ((status = query()) == cudaErrorNotReady) cudaGetLastError();
    return status;
}

static void await_queue(Sequence &sequence, Queue &queue) {
    size_t means = sequence.below(has_other_threads ? 5 : 6);
    if (means <= 1) {
        sequence.did(cudaStreamSynchronize(queue.stream), "sync(s%d)", queue.number);
    } else if (means == 2) {
        sequence.did(poll([&] { return cudaStreamQuery(queue.stream); }), "poll(s%d)", queue.number);
    } else if (means <= 4) {
        cudaEvent_t event = record_event(sequence, queue);
        if (means == 3)
            sequence.did(cudaEventSynchronize(event), "sync(event)");
        else
            sequence.did(poll([&] { return cudaEventQuery(event); }), "poll(event)");
        cudaEventDestroy(event);
    } else {
        sequence.did(cudaDeviceSynchronize(), "sync(device)");
        for (Queue &other : sequence.queues) sequence.host.merge(other.clock);
    }
    sequence.host.merge(queue.clock);
}

void await_on_host(Sequence &sequence, const Clock &moment) {
    for (Queue &queue : sequence.queues)
        if (!sequence.host.covers(moment, queue.number)) await_queue(sequence, queue);
}

static bool waits_implicitly(const Queue &queue, const Queue &other) {
    return queue.kind != NON_BLOCKING && other.kind != NON_BLOCKING &&
           (queue.kind == LEGACY || other.kind == LEGACY);
}

static void order_after(Sequence &sequence, Queue &queue, const Clock &moment) {
    for (Queue &other : sequence.queues) {
        queue.clock.merge(sequence.host);
        if (queue.clock.covers(moment, other.number)) continue;
        if (sequence.one_in(5)) {
            await_queue(sequence, other);
            continue;
        }
        cudaEvent_t event = record_event(sequence, other);
        sequence.did(cudaStreamWaitEvent(queue.stream, event), "wait(s%d, event)", queue.number);
        cudaEventDestroy(event);
        queue.clock.merge(other.clock);
    }
}

static void enqueue_explicitly(Sequence &sequence, Queue &queue, Block *written, Block *read) {
    if (written) order_after(sequence, queue, written->used);
    if (read) order_after(sequence, queue, read->written);
    unsigned tick = ++queue.clock.ticks[queue.number];
    if (written) written->written.ticks[queue.number] = written->used.ticks[queue.number] = tick;
    if (read) read->used.ticks[queue.number] = tick;
}

static bool is_on_device(const Block *block) { return block && !block->host_can_touch(); }

// The legacy stream's waits are relied on only for work that the device itself must do. Driver 580 reads
// a small pinned source during the call, if only those waits order the copy after the source's writer.
void enqueue(Sequence &sequence, Queue &queue, Block *written, Block *read) {
    for (const Queue &other : sequence.queues)
        if (waits_implicitly(queue, other) && is_on_device(read ? read : written))
            queue.clock.merge(other.clock);
    enqueue_explicitly(sequence, queue, written, read);
}

void enqueue_side_by_side(Sequence &sequence, Queue &first, Queue &second, Block &block) {
    order_after(sequence, first, block.used);
    order_after(sequence, second, block.used);
    for (Queue *queue : {&first, &second})
        block.written.ticks[queue->number] = block.used.ticks[queue->number] =
            ++queue->clock.ticks[queue->number];
}

void enqueue_pool_call(Sequence &sequence, Queue &queue, Block &block) {
    enqueue_explicitly(sequence, queue, &block, nullptr);
}
