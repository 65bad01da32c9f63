// Kernels that come with PTX, and so are checked inside.
#include "scenario.h"
#include "stand_in/endings.h"

#include <pthread.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define QUOTED(line) #line
#define LOC(line) ".loc 1 " QUOTED(line) " 0\n"
#define HEADER ".version 8.0\n.target sm_90\n.address_size 64\n.file 1 \"" __FILE__ "\"\n"
#define REGISTERS ".reg .b32 %r<5>;\n.reg .b64 %rd<5>;\n"

// clang-format off
#define FILL_PTX(extra, store) \
    ".visible .entry " FILL_KERNEL "(.param .u64 values, .param .u32 value)\n{\n" REGISTERS \
    "ld.param.u64 %rd1, [values];\nld.param.u32 %r1, [value];\n" \
    "mov.u32 %r2, %ctaid.x;\nmov.u32 %r3, %ntid.x;\nmov.u32 %r4, %tid.x;\nmad.lo.s32 %r2, %r2, %r3, %r4;\n" \
    "mul.wide.s32 %rd2, %r2, 4;\ncvta.to.global.u64 %rd1, %rd1;\nadd.s64 %rd3, %rd1, %rd2;\n" extra store "ret;\n}\n"

static const char ptx[] = HEADER
    FILL_PTX("", LOC(__LINE__) "st.global.u32 [%rd3], %r1;\n") // fill stores
    ".visible .entry " POKE_KERNEL "(.param .u64 values, .param .u64 index)\n{\n" REGISTERS
    "ld.param.u64 %rd1, [values];\nld.param.u64 %rd2, [index];\nshl.b64 %rd2, %rd2, 2;\n"
    "cvta.to.global.u64 %rd1, %rd1;\nadd.s64 %rd3, %rd1, %rd2;\nmov.u32 %r1, 1;\n"
    LOC(__LINE__) "st.global.u32 [%rd3], %r1;\nret;\n}\n"; // poke stores
// clang-format on

static CUmodule load(const char *image) {
    CUmodule module = NULL;
    cuModuleLoadData(&module, image);
    return module;
}

static CUfunction function_in(CUmodule module, const char *name) {
    CUfunction function = NULL;
    cuModuleGetFunction(&function, module, name);
    return function;
}

#define RUN(function, blocks, threads, stream, ...)                                                          \
    cuLaunchKernel(function, blocks, 1, 1, threads, 1, 1, 0, stream, (void *[]){__VA_ARGS__}, NULL)
#define RUN_FILL(module, values, blocks, threads)                                                            \
    RUN(function_in(module, FILL_KERNEL), blocks, threads, NULL, &(CUdeviceptr){values}, &(int){7})
#define RUN_POKE(module, values, index)                                                                      \
    RUN(function_in(module, POKE_KERNEL), 1, 1, NULL, &(CUdeviceptr){values}, &(long){index})

SCENARIO(inside_overrun) {
    RUN_FILL(load(ptx), block, faulty ? 4 : 2, faulty ? 32 : 50); // too many threads
    cuMemcpyDtoH(host, block, BYTES);
    printf("%d\n", host[COUNT - 1]);
}

SCENARIO(inside_long_loop) {
    enum { LAUNCHES = 400 };
    CUfunction fill = function_in(load(ptx), FILL_KERNEL);
    for (int i = 1; i <= LAUNCHES; i++) {
        RUN(fill, 1, faulty && i == LAUNCHES ? COUNT + 1 : COUNT, NULL, &block, &(int){7});
        usleep(2000);
    }
    cuCtxSynchronize();
}

SCENARIO(inside_far_overrun) {
    RUN_POKE(load(ptx), block, 1L << 30);
    printf("%d\n", cuCtxSynchronize());
}

SCENARIO(inside_null) {
    RUN_POKE(load(ptx), 0, 3);
    printf("%d\n", cuCtxSynchronize());
}

SCENARIO(inside_short_grid) {
    RUN_FILL(load(ptx), block, faulty ? COUNT / 32 : COUNT / 25, faulty ? 32 : 25); // rounded down
    cuMemcpyDtoH(host, block, BYTES);                                               // all comes back
}

SCENARIO(inside_partial_download) {
    RUN_FILL(load(ptx), block, COUNT / 32, 32);
    cuMemcpyDtoH(host, block, 96 * sizeof(int));
}

SCENARIO(inside_rest_written_later) {
    CUmodule module = load(ptx);
    RUN_FILL(module, block, COUNT / 32, 32);
    RUN_FILL(module, block + 96 * sizeof(int), 1, COUNT - 96);
    cuMemcpyDtoH(host, block, BYTES);
}

SCENARIO(inside_rest_set_later) {
    RUN_FILL(load(ptx), block, COUNT / 32, 32);
    cuMemsetD8(block + 96 * sizeof(int), 0, 4 * sizeof(int));
    cuMemcpyDtoH(host, block, BYTES);
}

static void *set_rest(void *unused) {
    use_primary_context();
    cuMemsetD8(block + 96 * sizeof(int), 0, 4 * sizeof(int));
    return unused;
}

SCENARIO(inside_rest_set_by_a_thread) {
    pthread_t thread;
    pthread_create(&thread, NULL, set_rest, NULL);
    RUN_FILL(load(ptx), block, COUNT / 32, 32);
    pthread_join(thread, NULL);
    cuMemcpyDtoH(host, block, BYTES);
}

SCENARIO(inside_two_kernels_from_one_line) {
    CUmodule module = load(ptx);
    for (int i = 0; i < 6; i++)
        RUN(function_in(module, i % 2 ? FILL_KERNEL : POKE_KERNEL), 1, 128, NULL, &block, &(long){COUNT});
}

SCENARIO(inside_leak) {
    CUmodule module = load(ptx);
    for (int i = 0; i < 400; i++) {
        CUdeviceptr frame;
        cuMemAlloc(&frame, 1 << 20); // leaked
        RUN_FILL(module, frame, 1, COUNT);
    }
}

SCENARIO(inside_out_of_memory) {
    CUmodule module = load(ptx);
    CUdeviceptr next;
    RUN_FILL(module, block, 1, COUNT / 2);
    printf("%d\n", cuMemAlloc(&next, 1ULL << 40));
    cuMemAlloc(&next, BYTES);
    RUN_POKE(module, next, COUNT);
}

SCENARIO(inside_image_is_let_go) {
    char *image = strdup(ptx);
    CUmodule module = load(image);
    memset(image, 0, sizeof ptx);
    free(image);
    RUN_POKE(module, block, COUNT);
}

SCENARIO(inside_reloaded) {
    for (int i = 0; i < 3; i++) {
        CUmodule module = load(i == 1 ? HEADER FILL_PTX("nosuch;\n", "st.global.u32 [%rd3], %r1;\n") : ptx);
        RUN_FILL(module, block, 1, COUNT);
        cuModuleUnload(module);
    }
}

SCENARIO(inside_slow_to_compile) {
    CUmodule module = load(HEADER FILL_PTX("laborious;\n", "st.global.u32 [%rd3], %r1;\n"));
    RUN_FILL(module, block, 1, COUNT);
    RUN_FILL(module, block, 1, COUNT + 1);
    cuCtxSynchronize();
}

SCENARIO(inside_slow_to_compile_races) {
    CUmodule module = load(HEADER FILL_PTX("tedious;\n", "st.global.u32 [%rd3], %r1;\n"));
    RUN_FILL(module, block, 1, COUNT);
    RUN_FILL(module, block, 1, COUNT);
    cuCtxSynchronize();
}

SCENARIO(inside_lengthy_to_compile) {
    RUN_FILL(load(HEADER FILL_PTX("lengthy;\n", "st.global.u32 [%rd3], %r1;\n")), block, 1, COUNT);
    cuCtxSynchronize();
}

SCENARIO(inside_damaged) {
    RUN_FILL(load(HEADER ".visible .entry " FILL_KERNEL "(.param {{{"), block, 1, COUNT);
}

SCENARIO(inside_bad_launch) {
    printf("%d\n", RUN_FILL(load(ptx), block, 1, 2000));
    cuCtxSynchronize();
}

// A load would wait for the first kernel, which waits for the host.
SCENARIO(inside_behind_gate) {
    CUmodule module = load(ptx);
    CUstream stream;
    cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING);
    volatile int *flag = pinned_ints(1);
    RUN(kernel(WAIT_KERNEL), 1, 1, stream, (void *)&flag);
    RUN_FILL(module, block, 1, COUNT);
    *flag = 1;
    cuCtxSynchronize();
    if (faulty) RUN_POKE(module, block, COUNT);
    cuCtxSynchronize();
}

SCENARIO(inside_then_exit) {
    CUstream stream;
    cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING);
    RUN(function_in(load(ptx), POKE_KERNEL), 1, 1, stream, &block, &(long){-1});
    _exit(EXIT_SUCCESS);
}

// Launches from one line until marking copies run, and then `more` times, of which the last is to `index`.
// Returns how many launches there were.
static long poke_in_loop(CUfunction poke, long more, long index, unsigned last_threads) {
    unsigned before = stand_in_marking_launches();
    time_t deadline = time(NULL) + 3;
    for (long count = 1;; count++) {
        bool is_last = (stand_in_marking_launches() > before || time(NULL) > deadline) && --more == 0;
        CUresult status =
            RUN(poke, 1, is_last ? last_threads : 1, NULL, &block, &(long){is_last ? index : 0}); // hot loop
        if (status) printf("status %d\n", status);
        if (is_last || status) return count;
    }
}

SCENARIO(inside_hot_loop) {
    CUfunction poke = function_in(load(ptx), POKE_KERNEL);
    printf("launch %ld\n", poke_in_loop(poke, 30, faulty ? 1L << 30 : 1, 1));
    printf("%d, %s\n", cuCtxSynchronize(), stand_in_marking_launches() ? "marked" : "unmarked");
}

SCENARIO(inside_hot_loop_with_bad_shape) {
    CUfunction poke = function_in(load(ptx), POKE_KERNEL);
    poke_in_loop(poke, 30, 0, 2048);
    poke_in_loop(poke, 30, 0, 1);
    cuCtxSynchronize();
}

// The stand-in gives the second module the handles of the first.
SCENARIO(inside_hot_loop_after_reload) {
    for (int turn = 0; turn < 2; turn++) {
        CUmodule module = load(ptx);
        unsigned before = stand_in_marking_launches();
        CUfunction poke = function_in(module, POKE_KERNEL);
        poke_in_loop(poke, 30, 0, 1);
        printf("%d, %s\n", cuCtxSynchronize(), stand_in_marking_launches() > before ? "marked" : "unmarked");
        cuModuleUnload(module);
    }
}
