// A happens-before model of its own, which assumes no order that CUDA's manuals do not promise.
#include "generator.h"

#include <algorithm>

void Clock::merge(const Clock &other) {
    for (int i = 0; i < MOST_LANES; i++) ticks[i] = std::max(ticks[i], other.ticks[i]);
}

void open_lanes(Sequence &sequence) {
    sequence.lanes.push_back({0, LEGACY, 0});
    if (sequence.one_in(3)) sequence.lanes.push_back({1, PER_THREAD, cudaStreamPerThread});
    for (size_t more = sequence.below(MOST_LANES - 1); more > 0; more--) {
        Lane lane = {(int)sequence.lanes.size(), sequence.one_in(2) ? BLOCKING : NON_BLOCKING};
        unsigned flags = lane.kind == BLOCKING ? cudaStreamDefault : cudaStreamNonBlocking;
        sequence.did(cudaStreamCreateWithFlags(&lane.stream, flags), "s%d=stream(%u)", lane.number, flags);
        sequence.lanes.push_back(lane);
    }
}

void close_lanes(Sequence &sequence) {
    for (Lane &lane : sequence.lanes)
        if (lane.kind >= BLOCKING) sequence.did(cudaStreamDestroy(lane.stream), "destroy(s%d)", lane.number);
}

static cudaEvent_t record_event(Sequence &sequence, Lane &lane) {
    cudaEvent_t event;
    cudaEventCreateWithFlags(&event, sequence.one_in(2) ? cudaEventDisableTiming : cudaEventDefault);
    sequence.did(cudaEventRecord(event, lane.stream), "record(s%d)", lane.number);
    return event;
}

template <typename Query> static cudaError_t poll(Query query) {
    cudaError_t status;
    while ((status = query()) == cudaErrorNotReady) cudaGetLastError();
    return status;
}

static void await_lane(Sequence &sequence, Lane &lane) {
    size_t means = sequence.below(has_other_threads ? 5 : 6);
    if (means <= 1) {
        sequence.did(cudaStreamSynchronize(lane.stream), "sync(s%d)", lane.number);
    } else if (means == 2) {
        sequence.did(poll([&] { return cudaStreamQuery(lane.stream); }), "poll(s%d)", lane.number);
    } else if (means <= 4) {
        cudaEvent_t event = record_event(sequence, lane);
        if (means == 3)
            sequence.did(cudaEventSynchronize(event), "sync(event)");
        else
            sequence.did(poll([&] { return cudaEventQuery(event); }), "poll(event)");
        cudaEventDestroy(event);
    } else {
        sequence.did(cudaDeviceSynchronize(), "sync(device)");
        for (Lane &other : sequence.lanes) sequence.host.merge(other.clock);
    }
    sequence.host.merge(lane.clock);
}

void await_on_host(Sequence &sequence, const Clock &moment) {
    for (Lane &lane : sequence.lanes)
        if (!sequence.host.covers(moment, lane.number)) await_lane(sequence, lane);
}

static bool waits_implicitly(const Lane &lane, const Lane &other) {
    return lane.kind != NON_BLOCKING && other.kind != NON_BLOCKING &&
           (lane.kind == LEGACY || other.kind == LEGACY);
}

static void order_after(Sequence &sequence, Lane &lane, const Clock &moment) {
    for (Lane &other : sequence.lanes) {
        lane.clock.merge(sequence.host);
        if (lane.clock.covers(moment, other.number)) continue;
        if (sequence.one_in(5)) {
            await_lane(sequence, other);
            continue;
        }
        cudaEvent_t event = record_event(sequence, other);
        sequence.did(cudaStreamWaitEvent(lane.stream, event), "wait(s%d, event)", lane.number);
        cudaEventDestroy(event);
        lane.clock.merge(other.clock);
    }
}

static void enqueue_explicitly(Sequence &sequence, Lane &lane, Block *written, Block *read) {
    if (written) order_after(sequence, lane, written->used);
    if (read) order_after(sequence, lane, read->written);
    unsigned tick = ++lane.clock.ticks[lane.number];
    if (written) written->written.ticks[lane.number] = written->used.ticks[lane.number] = tick;
    if (read) read->used.ticks[lane.number] = tick;
}

static bool is_on_device(const Block *block) { return block && !block->host_can_touch(); }

// The legacy stream's waits are relied on only for work that the device itself must do. Driver 580 reads
// a small pinned source during the call, if only those waits order the copy after the source's writer.
void enqueue(Sequence &sequence, Lane &lane, Block *written, Block *read) {
    for (const Lane &other : sequence.lanes)
        if (waits_implicitly(lane, other) && is_on_device(read ? read : written))
            lane.clock.merge(other.clock);
    enqueue_explicitly(sequence, lane, written, read);
}

void enqueue_side_by_side(Sequence &sequence, Lane &first, Lane &second, Block &block) {
    order_after(sequence, first, block.used);
    order_after(sequence, second, block.used);
    for (Lane *lane : {&first, &second})
        block.written.ticks[lane->number] = block.used.ticks[lane->number] =
            ++lane->clock.ticks[lane->number];
}

void enqueue_pool_call(Sequence &sequence, Lane &lane, Block &block) {
    enqueue_explicitly(sequence, lane, &block, nullptr);
}
