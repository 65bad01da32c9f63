// Guards: what they find, whom they blame, and what they leave to the program.
#include "scenario.h"
#include "stand_in/endings.h"

#include <sys/mman.h>
#include <sys/resource.h>

#define GIB ((size_t)1 << 30)

SCENARIO(write_far_before_start) {
    POKE(block, faulty ? -100000 : 0); // far write
}

SCENARIO(unchecked_launch_among_others) {
    CUdeviceptr other;
    cuMemAlloc(&other, BYTES);
    POKE(block, faulty ? COUNT : 0); // unchecked write
    FILL(other, 1, COUNT);           // innocent fill
    FILL(block, 1, COUNT);           // checked fill
}

SCENARIO(overrun_found_at_free) {
    POKE(block, faulty ? COUNT : 0); // swept write
    cuMemFree(block);                // sweeping free
}

// More blocks than one round of a sweep takes. The overrun is at the highest address, which comes last.
SCENARIO(overrun_found_late_in_sweep) {
    enum { MANY = 10000 };
    static CUdeviceptr blocks[MANY];
    CUdeviceptr highest = 0;
    for (int i = 0; i < MANY; i++) {
        cuMemAlloc(&blocks[i], BYTES);
        if (blocks[i] > highest) highest = blocks[i];
    }
    POKE(highest, faulty ? COUNT : 0); // write among many
}

SCENARIO(host_overrun_within_page) {
    int *values = pinned_ints(COUNT);
    values[faulty ? COUNT : 0] = 1;
    FILL((CUdeviceptr)values, 1, COUNT);
    cuCtxSynchronize();
}

SCENARIO(host_overrun_into_next_page) {
    enum { INTS_IN_PAGE = 1024 };
    int *values = pinned_ints(INTS_IN_PAGE);
    values[faulty ? INTS_IN_PAGE : 0] = 1; // host write
    cuMemFreeHost(values);
}

// Prints how many blocks came back at an earlier one's address, and how many of all held anything but zeros.
SCENARIO(reuse_after_many_frees) {
    enum { ROUNDS = 200 };
    static CUdeviceptr blocks[ROUNDS];
    int reused = 0;
    int stale = 0;
    for (int round = 0; round < ROUNDS; round++) {
        cuMemAlloc(&blocks[round], round % 2 ? BYTES : 2 * BYTES);
        for (int earlier = 0; earlier < round; earlier++) reused += blocks[earlier] == blocks[round];
        POKE(blocks[round], 0);
        cuMemcpyDtoH(host, blocks[round], round % 2 ? BYTES : 2 * BYTES);
        for (int i = 1; i < (round % 2 ? COUNT : 2 * COUNT); i++) stale += host[i] != 0;
        if (faulty && round == ROUNDS - 1) POKE(blocks[round - 1], 1); // stale write
        cuMemFree(blocks[round]);
    }
    printf("%s, %d stale\n", reused ? "reused" : "not reused", stale);
}

static CUdeviceptr allocate_and_free(size_t bytes, int times) {
    CUdeviceptr latest = 0;
    while (times-- > 0) {
        cuMemAlloc(&latest, bytes);
        cuMemFree(latest);
    }
    return latest;
}

static void print_fresh_and_fill(int value) {
    CUdeviceptr fresh;
    cuMemAlloc(&fresh, BYTES);
    cuMemcpyDtoH(host, fresh, BYTES);
    printf("%x ", host[COUNT - 1]);
    cuMemsetD8Async(fresh, (unsigned char)value, BYTES, NULL);
    cuMemFree(fresh);
}

// Between the blocks that are used come many that are not. At last no small block is left to keep the page.
SCENARIO(fresh_bytes_among_untouched_blocks) {
    for (int round = 1; round <= 3; round++) {
        print_fresh_and_fill(round);
        allocate_and_free(BYTES, 300);
    }
    CUdeviceptr keeper;
    cuMemAlloc(&keeper, BYTES);
    cuMemsetD8Async(block, 4, BYTES, NULL);
    cuMemFree(block);
    allocate_and_free(BYTES, 300);
    cuMemFree(keeper);
    print_fresh_and_fill(5);
}

SCENARIO(fresh_bytes_on_a_busy_gpu) {
    print_fresh_and_fill(1);
    stand_in_stall(600);
    print_fresh_and_fill(2);
}

SCENARIO(kernels_for_untouched_blocks) {
    enum { TIMES = 1000 };
    allocate_and_free(BYTES, TIMES);
    unsigned before = stand_in_launches();
    allocate_and_free(BYTES, TIMES);
    puts(stand_in_launches() - before < TIMES / 4 ? "few" : "many");
}

// No argument shows the stale pointer.
SCENARIO(write_to_untouched_freed_block) {
    CUdeviceptr freed = allocate_and_free(BYTES, 300);
    POKE(block, faulty ? (long)(freed - block) / (long)sizeof(int) : 0);
    allocate_and_free(BYTES, 300);
}

SCENARIO(overrun_of_untouched_block) {
    allocate_and_free(BYTES, 300);
    cuMemAlloc(&block, BYTES);
    POKE(block, faulty ? COUNT : 0);
}

static void say_if_at_end_of_page(CUdeviceptr start, size_t bytes) {
    puts((start + bytes) % (2 << 20) ? "padded" : "paged");
}

SCENARIO(new_line_after_many_blocks) {
    enum { MANY = 300, SIZE = 512 };
    for (int i = 0; i < MANY; i++) cuMemAlloc(&block, SIZE);
    say_if_at_end_of_page(block, SIZE);
    cuMemAlloc(&block, SIZE);
    say_if_at_end_of_page(block, SIZE);
}

SCENARIO(blocks_under_an_address_limit) {
    static CUdeviceptr blocks[100];
    char size[32] = "";
    FILE *statm = fopen("/proc/self/statm", "re");
    if (!statm || !fgets(size, sizeof size, statm)) abort();
    (void)fclose(statm);
    setrlimit(RLIMIT_AS, &(struct rlimit){strtoul(size, NULL, 10) * 4096 + 8 * GIB, RLIM_INFINITY});
    for (size_t i = 0; i < sizeof blocks / sizeof *blocks; i++)
        if (cuMemAlloc(&blocks[i], BYTES) != CUDA_SUCCESS) abort();
    int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;
    puts(mmap(NULL, 6 * GIB, PROT_NONE, flags, -1, 0) == MAP_FAILED ? "no room" : "room");
    POKE(blocks[99], faulty ? COUNT : 0);
}

SCENARIO(set_count_named_bytes) {
    size_t bytes = faulty ? COUNT : BYTES;
    cuMemsetD8(block, 0, bytes); // short set
    FILL(block, 1, COUNT);
}
