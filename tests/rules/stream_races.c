// What proves a race between two accesses that nothing orders.
#include "facts.h"

static struct allocation block;

static struct range bytes_at(size_t offset, size_t size) {
    if (!block.number) block = new_block(MEMORY_DEVICE);
    return (struct range){block.range.start + offset, size};
}

static struct access kernel_with(struct block_footprint footprint, struct kernel_facts facts) {
    struct access access = copy_of(&block, bytes_at(0, BYTES), true);
    access.kind = ACCESS_KERNEL;
    access.launch = LAUNCH_OF(TAKES_INTS, 1, block.range.start, INTS);
    access.launch->kernel->facts = facts;
    access.footprint = &access.launch->references->footprint;
    *access.footprint = footprint;
    return access;
}

static struct access reader_of(struct range bytes) {
    return kernel_with((struct block_footprint){.read = bytes}, (struct kernel_facts){.known = true});
}

static struct access writer_of(struct range bytes) {
    return kernel_with((struct block_footprint){.written = bytes}, (struct kernel_facts){.known = true});
}

static bool judge(struct access earlier, struct access later, struct finding *finding) {
    return check_stream_race(&earlier, &later, finding);
}

RULE_TEST(two_copies_that_overlap, STREAM_RACE, "cudaMemcpyAsync reads #1") {
    return judge(copy_of(&block, bytes_at(0, 100), true), copy_of(&block, bytes_at(100 - faulty, 100), false),
                 finding);
}

RULE_TEST(rows_that_interleave, STREAM_RACE, "which writes it") {
    struct access left = copy_of(&block, bytes_at(0, 512 + 256), true);
    struct access right = copy_of(&block, bytes_at(256 - faulty, 512 + 256), true);
    left.pitch = right.pitch = 512;
    left.width = right.width = 256;
    return judge(left, right, finding);
}

RULE_TEST(lookup_in_a_table_that_is_rewritten_in_part_or_whole, STREAM_RACE, "`embedding`, which reads it") {
    struct access lookup = copy_of(&block, bytes_at(0, BYTES), false);
    lookup.kind = ACCESS_OPERATOR;
    lookup.by.name = "embedding";
    lookup.is_partial = true;
    return judge(lookup, copy_of(&block, bytes_at(0, BYTES - !faulty), true), finding);
}

RULE_TEST(upload_under_a_kernel_that_may_choose_another_buffer, STREAM_RACE, "of scale, which reads it") {
    return judge(reader_of(bytes_at(0, faulty ? BYTES : 0)), copy_of(&block, bytes_at(0, BYTES), true),
                 finding);
}

RULE_TEST(copy_between_the_ends_of_a_footprint, STREAM_RACE, "of scale, which writes it") {
    return judge(writer_of(bytes_at(0, BYTES)), copy_of(&block, bytes_at(8, faulty ? BYTES - 8 : 8), false),
                 finding);
}

RULE_TEST(changes_that_another_writer_could_have_made, STREAM_RACE, "of scale, which writes it") {
    struct block_footprint changed = {.changed_windows = 1, .other_writers = !faulty};
    return judge(kernel_with(changed, (struct kernel_facts){0}), copy_of(&block, bytes_at(0, BYTES), false),
                 finding);
}

RULE_TEST(kernels_on_even_and_odd_elements, STREAM_RACE, "of scale reads #1") {
    struct access writer = writer_of(bytes_at(0, BYTES - 4));
    return judge(writer, reader_of(bytes_at(faulty ? 0 : 4, BYTES - 4)), finding);
}

RULE_TEST(reader_that_may_wait_for_a_flag, STREAM_RACE, "of scale reads #1") {
    struct kernel_facts facts = {.known = true, .waits_for_memory = !faulty};
    return judge(copy_of(&block, bytes_at(0, BYTES), true),
                 kernel_with((struct block_footprint){.read = bytes_at(0, 4)}, facts), finding);
}

RULE_TEST(upload_to_a_constant_that_a_kernel_reads, STREAM_RACE, "writes factor in") {
    struct range slots = {0x7f0000001000, 8};
    struct named_reference variable = {
        {slots.start, slots, NO_ALLOCATION, .read_only = true, .footprint.read = {slots.start, 4}}, "factor"};
    struct access upload = copy_of(&block, (struct range){slots.start + (faulty ? 0 : 4), 4}, true);
    upload.allocation = NO_ALLOCATION;
    return judge(access_through(reader_of(slots).launch, &variable.reference), upload, finding);
}

RULE_TEST(nodes_with_no_edge, STREAM_RACE, "a copy reads #1 in a graph, and no edge orders it after") {
    struct access kernel = writer_of(bytes_at(0, BYTES / 2));
    struct access copy = copy_of(&block, bytes_at(faulty ? 0 : BYTES / 2, BYTES / 2), false);
    return check_node_race(&kernel, &copy, finding);
}
