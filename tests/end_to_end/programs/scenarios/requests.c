// For include/cudaguard.h.
#include "cudaguard.h"
#include "scenario.h"

enum { PIECE = 10, PADDING = 24 };

SCENARIO(named_block) {
    cudaguard_name((void *)(block + 8), "weights\033[2J");
    cuMemsetD8(block, 0, BYTES + faulty);
}

SCENARIO(piece_overrun) {
    cudaguard_pool_take((void *)block, PIECE * sizeof(int), PADDING); // piece taken
    FILL(block, 1, PIECE + faulty);                                   // piece filled
    cudaguard_pool_give_back((void *)block);
    FILL(block, 1, COUNT);
    cudaguard_pool_take((void *)block, PIECE * sizeof(int), PADDING);
    FILL(block, 1, PIECE);
    cuMemFree(block);
}

SCENARIO(copy_past_piece) {
    cudaguard_pool_take((void *)(block + 64), PIECE, 0);
    cuMemcpyHtoD(block + 64, host, PIECE + faulty);
}

SCENARIO(piece_outside_block) { cudaguard_pool_take((void *)block, BYTES, 1); }

SCENARIO(paused_mistake) {
    cudaguard_pause();
    cudaguard_pause();
    cudaguard_resume();
    if (faulty) cudaguard_resume();
    printf("%d\n", cuMemsetD8(block, 0, BYTES + 1));
}

SCENARIO(check_now) {
    cudaguard_pause();
    FILL(block, 1, COUNT + faulty);
    cudaguard_resume();
    printf("%d\n", cudaguard_check()); // checked here
}
