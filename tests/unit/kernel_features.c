#include "tool/commands/kernel_features.h"

#include "inputs.h"
#include "tool/binary/source.h"
#include "unit.h"

#include <stdio.h>
#include <unistd.h>

static const struct {
    const char *body;
    struct kernel_features features;
} kernels[] = {
    {"atomicAdd(sum, 1);", {.has_atomics = true, .always_has_atomics = true}},
    {"cuda::atomic_ref<int> r(*sum); r += 1;", {.has_atomics = true, .always_has_atomics = true}},
    {"asm volatile(\"{\"\n\"red.add.u32 [%0], 1;}\" :: \"l\"(sum));",
     {.has_atomics = true, .always_has_atomics = true}},
    {"\n#ifdef SAFE\n atomicAdd(sum, 1);\n#else\n ++*sum;\n#endif\n", {.has_atomics = true}},
    {"\n#if A\n atomicOr(s, 1);\n  #else\n atomicAdd(s, 1);\n#endif\n",
     {.has_atomics = true, .always_has_atomics = true}},
    {"*sum = clock64();", {.reads_timer = true}},
    {"asm(\"mov.u64 %0, %%globaltimer;\" : \"=l\"(t));", {.reads_timer = true}},
    {"*sum = (long)malloc(4);", {.allocates = true}},
    {"*sum = (long)new int;", {.allocates = true}},
    {"int renew = new_sum + my_malloc(4);", {0}},
    {"__shared__ int tile[32];", {.has_shared_memory = true}},
    {"++*sum; // atomicAdd(sum, 1) would be slow\n /* no __shared__, no clock() */", {0}},
    {"++*sum; /* not add() */", {0}},
    {"float atomic_mass = clockwise(timer); my_atomicAdd(sum);", {0}},
    {"printf(\"atomicAdd(%d) of an atom.\", 1);", {0}},
};

TEST_EACH(only_code_counts, kernels) {
    char path[] = "/tmp/kernel_features.XXXXXX";
    int file = mkstemp(path);
    dprintf(file,
            "__device__ void add(int *p) { atomicAdd(p, 1); }\n__global__ void count(int *sum) { %s }\n",
            kernels[run].body);
    char *source = source_read_kernel(path, "count");
    unlink(path);
    ck_assert_ptr_nonnull(source);
    struct kernel_features features = features_of_source(source);
    free(source);
    ck_assert_mem_eq(&features, &kernels[run].features, sizeof features);
}

TEST(any_text_is_read_within_its_bounds) {
    for (int round = 0; round < ROUNDS / 10; round++) {
        char text[256];
        size_t length = (size_t)snprintf(text, sizeof text, "%s", RANDOM_ITEM(kernels).body);
        corrupt(text, length);
        struct kernel_features features = features_of_source(fenced_string(text));
        REQUIRE(features.has_atomics || !features.always_has_atomics || strchr(text, '#'));
    }
}
