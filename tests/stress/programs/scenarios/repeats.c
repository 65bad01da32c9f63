// One thing, $ROUNDS times. Each prints the memory that the process has at two points.
#include "work.h"

#include <sys/resource.h>

// The first tenth fills the caches and rings that have a limit.
static void repeat(void (*step)(long round)) {
    for (long round = 0, count = rounds(); round < count; round++) {
        step(round);
        struct rusage usage;
        if ((round == count / 10 || round == count - 1) && getrusage(RUSAGE_SELF, &usage) == 0)
            printf("peak %ld KiB\n", usage.ru_maxrss);
    }
}

#define REPEATED(name, ...)                                                                                  \
    static void name##_once(long round) {                                                                    \
        (void)round;                                                                                         \
        __VA_ARGS__;                                                                                         \
    }                                                                                                        \
    SCENARIO(name) { repeat(name##_once); }

static void poke_new_block(long index) {
    CUdeviceptr values;
    INSIST(!cuMemAlloc(&values, BYTES));
    POKE(values, index);
    INSIST(!cuMemFree(values));
}

static void reset(void) {
    INSIST(!cuDevicePrimaryCtxReset(0));
    use_primary_context();
}

REPEATED(launches, POKE(block, round % COUNT))
REPEATED(blocks, poke_new_block(0))
REPEATED(whole_rounds, do_round((int)round))
REPEATED(long_copies, cuMemcpyHtoD(block, host, BYTES + 1))
REPEATED(unread_failures, FILL(block, 1, 2000))
REPEATED(overruns, poke_new_block(COUNT))
// The guards must still work in the last context.
REPEATED(resets, reset(), do_round((int)round), poke_new_block(faulty &&round == rounds() - 1 ? COUNT : 0))
