// What proves that the host touched bytes which work in flight uses.
#include "facts.h"

static struct allocation block;

static struct range ints_at(size_t index, size_t count) {
    if (!block.number) block = new_block(MEMORY_MANAGED);
    return (struct range){block.range.start + index * sizeof(int), count * sizeof(int)};
}

static struct access kernel_with(unsigned threads, struct block_footprint footprint) {
    struct access access = copy_of(&block, ints_at(0, INTS), true);
    access.kind = ACCESS_KERNEL;
    access.launch = LAUNCH_OF(TAKES_INTS, threads, block.range.start, INTS);
    access.footprint = &access.launch->references->footprint;
    *access.footprint = footprint;
    return access;
}

static bool touches(struct access work, size_t index, bool writing, struct finding *finding) {
    return check_host_race(&(struct host_touch){&work, ints_at(index, 1), writing, new_place()}, finding);
}

RULE_TEST(host_reads_a_download, HOST_RACE, "read #1 at offset 28, without waiting for cudaMemcpyAsync") {
    return touches(copy_of(&block, ints_at(0, 8), true), faulty ? 7 : 8, false, finding);
}

RULE_TEST(host_writes_an_upload, HOST_RACE, "which reads it") {
    return touches(copy_of(&block, ints_at(0, 8), false), 0, faulty, finding);
}

RULE_TEST(host_writes_a_kernels_input, HOST_RACE, "which reads it") {
    return touches(kernel_with(64, (struct block_footprint){.read = ints_at(0, 64)}), 5, faulty, finding);
}

// With one thread for every other element, the kernel may leave the rest to the host.
RULE_TEST(host_reads_within_a_footprint, HOST_RACE, "which writes it") {
    return touches(kernel_with(faulty ? 63 : 32, (struct block_footprint){.written = ints_at(0, 63)}), 5,
                   false, finding);
}

static bool reads_beside_change(size_t index, bool other_writers, struct finding *finding) {
    static const int before[INTS];
    static const int after[INTS] = {[5] = 1 << 30};
    struct access kernel = kernel_with(1, (struct block_footprint){.other_writers = other_writers});
    return check_host_race(&(struct host_touch){&kernel, ints_at(index, 1), false, new_place(),
                                                (const unsigned char *)before, (const unsigned char *)after},
                           finding);
}

RULE_TEST(host_reads_changed_bytes, HOST_RACE, "at offset 20") {
    return reads_beside_change(faulty ? 5 : 6, false, finding);
}

RULE_TEST(changes_may_be_another_streams, HOST_RACE, "which writes it") {
    return reads_beside_change(5, !faulty, finding);
}
