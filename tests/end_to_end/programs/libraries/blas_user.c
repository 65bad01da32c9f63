// Uses cuBLAS, as a program or as a plug-in. MISTAKE in the environment names what it does wrong.
#include "blas.h"
#include "device.h"

#include <dlfcn.h>
#include <stdbool.h>
#include <string.h>

enum { N = 64 };

static bool makes(const char *mistake) {
    const char *chosen = getenv("MISTAKE");
    return chosen && strcmp(chosen, mistake) == 0;
}

static int multiply(void *handle, float *square, int lda) {
    const float one = 1;
    return cublasSgemm_v2(handle, 0, 0, 8, 8, 8, &one, square, lda, square, 8, &one, square, 8);
}

#ifndef ONLY_CALLS
static __typeof__(cublasScopy_v2) *volatile const stored = cublasScopy_v2;

static void use_addresses(void *handle, float *x, float *y) {
    Dl_info found;
    REQUIRE(stored == cublasScopy_v2);
    REQUIRE(dladdr((void *)stored, &found) && !strstr(found.dli_fname, "libcudaguard"));
    REQUIRE(stored(handle, N + makes("stored"), x, 1, y, 1) == 0); // stored
}
#endif

void run_plugin(void);

void run_plugin(void) {
    void *handle;
    start_device();
    REQUIRE(cublasCreate_v2(&handle) == 0);
    float *x = device_block(N * sizeof *x);
    float *y = device_block(N * sizeof *y);
    REQUIRE(cublasScopy_v2(handle, N + makes("first"), x, 1, y, 1) == 0);                    // first
    REQUIRE(cublasScopy_v2(handle, N / 2, x, 1, y, -2 - makes("second")) == 0);              // second
    REQUIRE(cublasSswap_v2_64(handle, N + ((int64_t)makes("wide") << 32), x, 1, y, 1) == 0); // wide
    REQUIRE(cublasUint8gemmBias(1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18) == 0);
#ifndef ONLY_CALLS
    use_addresses(handle, x, y);
#endif
    REQUIRE(multiply(handle, x, 4) == INVALID_VALUE);
    if (makes("ignored")) multiply(handle, x, 4); // ignored
    if (makes("fatal")) REQUIRE(multiply(handle, x, 4) == 0);
    REQUIRE(multiply(handle, x, 8) == 0);
}

int main(void) { run_plugin(); }
