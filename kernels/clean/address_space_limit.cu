// clean: Under a ulimit -v with 32 GiB to spare, it allocates and frees many blocks, then takes 24 GiB more.
#include "check.h"

#include <sys/mman.h>
#include <sys/resource.h>

int main() {
    CHECK(cudaFree(0));
    size_t pages = 0;
    REQUIRE(fscanf(fopen("/proc/self/statm", "r"), "%zu", &pages) == 1);
    rlimit limit = {pages * 4096 + (32ull << 30), RLIM_INFINITY};
    CHECK(setrlimit(RLIMIT_AS, &limit));
    void *small[40], *large;
    for (void *&block : small) CHECK(cudaMalloc(&block, 4096));
    for (int i = 0; i < 10; i++) {
        CHECK(cudaMalloc(&large, 1 << 30));
        CHECK(cudaFree(large));
    }
    int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;
    print_result(mmap(NULL, 24ull << 30, PROT_NONE, flags, -1, 0) != MAP_FAILED);
}
