// Makes up a short, correct CUDA program from a seed, and runs it as it goes.
#pragma once

#include <stdint.h>
#include <stdio.h>
#include <string>
#include <vector>

typedef unsigned char byte;

enum { LARGEST_BLOCK = 3 << 20, MOST_QUEUES = 5 };

// Pageable memory that never changes, so that any copy may read it at any time. LARGEST_BLOCK long.
extern const byte *noise;
// A wait for the whole device would ruin another thread's capture.
extern bool has_other_threads;

// For each queue, how many of its operations have finished by some moment.
struct Clock {
    unsigned ticks[MOST_QUEUES] = {};

    void merge(const Clock &other);
    bool covers(const Clock &other, int queue) const { return ticks[queue] >= other.ticks[queue]; }
};

enum QueueKind { LEGACY, PER_THREAD, BLOCKING, NON_BLOCKING };

// A stream, and what has finished before its next operation starts.
struct Queue {
    int number;
    QueueKind kind;
    cudaStream_t stream;
    Clock clock;
};

enum BlockKind { DEVICE, PITCHED, POOL, MANAGED, PINNED, REGISTERED };

struct Block {
    int number;
    BlockKind kind;
    byte *bytes;
    size_t size, pitch;
    Clock written, used;

    bool host_can_touch() const { return kind >= MANAGED; }
};

struct Sequence {
    uint64_t random;
    std::string transcript; // Each call with its status, and each result.
    std::vector<Queue> queues;
    std::vector<Block> blocks;
    int blocks_made = 0;
    Clock host; // What the host knows to have finished.

    size_t below(size_t limit) {
        random = random * 6364136223846793005u + 1442695040888963407u;
        return (random >> 33) % limit;
    }
    size_t between(size_t least, size_t most) { return least + below(most - least + 1); }
    bool one_in(size_t count) { return below(count) == 0; }
    Queue &any_queue() { return queues[below(queues.size())]; }
    Block &any_block() { return blocks[below(blocks.size())]; }

    __attribute__((format(printf, 2, 3))) void note(const char *format, ...);
    // Notes a call that should succeed.
    __attribute__((format(printf, 3, 4))) void did(cudaError_t status, const char *format, ...);
};

// order.cu. Every conflict over a block is ordered, by one of the means that CUDA documents.

void open_queues(Sequence &sequence);
void close_queues(Sequence &sequence);
// Call it just before each operation of a queue. Either block may be NULL.
void enqueue(Sequence &sequence, Queue &queue, Block *written, Block *read);
// For two operations that write different bytes of a block, and are not ordered with each other.
void enqueue_side_by_side(Sequence &sequence, Queue &first, Queue &second, Block &block);
void enqueue_pool_call(Sequence &sequence, Queue &queue, Block &block);
void await_on_host(Sequence &sequence, const Clock &moment);

// memory.cu

void keep_allocators_warm();
// Its bytes are unset, and it is not among the sequence's blocks.
Block allocate(Sequence &sequence, Queue &queue, BlockKind kind, size_t size);
void release(Sequence &sequence, Block &block);

// operations.cu

struct Slice {
    size_t offset, bytes;
};

// Two different blocks, and as many bytes in each.
struct Pair {
    Block &into, &from;
    size_t into_offset, from_offset, bytes;

    byte *target() const { return into.bytes + into_offset; }
    byte *source() const { return from.bytes + from_offset; }
};

struct Step {
    size_t weight;
    void (*run)(Sequence &sequence);
};

size_t choose_size(Sequence &sequence);
Slice choose_slice(Sequence &sequence, const Block &block);
Block &another_block(Sequence &sequence, const Block &block);
Pair choose_pair(Sequence &sequence, Block &into);
void note_hash(Sequence &sequence, const byte *bytes, size_t count);
// By any means, in any queue.
void write_slice(Sequence &sequence, Block &block, Slice slice);
void read_slice(Sequence &sequence, Block &block, Slice slice);

void take_step(Sequence &sequence, const std::vector<Step> &steps);
void add_block(Sequence &sequence);
void finish_block(Sequence &sequence, size_t index);
void do_something(Sequence &sequence);
// More launches than cudaguard needs to call a loop hot.
size_t hot_loop_length(Sequence &sequence);

// idioms.cu

void use_idiom(Sequence &sequence);

// faults.cu and latent_faults.cu

struct Fault {
    const char *name;
    const char *rule; // NULL for a latent fault, which notes "outcome=right" or "outcome=wrong".
    bool is_last;     // Nothing can follow it in the process.
    void (*plant)(Sequence &sequence, Queue &queue);
};
extern const std::vector<Fault> faults, latent_faults;
