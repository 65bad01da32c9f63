// clean: cudaMemGetInfo must show freed memory as free, even while a quarantine holds it.
// alone: yes
#include "check.h"

size_t free_bytes() {
    size_t available, total;
    CHECK(cudaMemGetInfo(&available, &total));
    return available;
}

int main() {
    const size_t tolerance = 16 << 20;
    for (size_t bytes : {64 << 20, 256 << 20, 1 << 30}) {
        size_t before = free_bytes();
        void *block;
        CHECK(cudaMalloc(&block, bytes));
        REQUIRE(free_bytes() + bytes <= before + tolerance);
        CHECK(cudaFree(block));
        REQUIRE(free_bytes() + tolerance >= before);
    }
    puts("result ok");
    return 0;
}
