// Guards: what they find, whom they blame, and what they leave to the program.
#include "scenario.h"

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
