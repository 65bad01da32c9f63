#include "work.h"

#include <unistd.h>

void insist(bool holds, const char *condition) {
    if (holds) return;
    printf("not so: %s\n", condition);
    _exit(EXIT_FAILURE);
}

long rounds(void) {
    const char *given = getenv("ROUNDS");
    return given ? strtol(given, NULL, 10) : 1;
}

static void fill_in(CUstream stream, CUdeviceptr values, int value) {
    void *arguments[] = {&values, &value};
    INSIST(!cuLaunchKernel(kernel(FILL_KERNEL), 1, 1, 1, COUNT, 1, 1, 0, stream, arguments, NULL));
}

static void fill_by_graph(CUstream stream, CUdeviceptr values, int value) {
    CUgraph graph;
    CUgraphExec executable;
    INSIST(!cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_THREAD_LOCAL));
    fill_in(stream, values, value);
    INSIST(!cuStreamEndCapture(stream, &graph));
    INSIST(!cuGraphInstantiate(&executable, graph, 0));
    INSIST(!cuGraphDestroy(graph));
    INSIST(!cuGraphLaunch(executable, stream));
    INSIST(!cuGraphExecDestroy(executable));
}

static void expect_filled(CUstream stream, CUdeviceptr values, int value) {
    int *copy = pinned_ints(COUNT);
    INSIST(!cuMemcpyDtoHAsync(copy, values, BYTES, stream));
    INSIST(!cuStreamSynchronize(stream));
    INSIST(copy[0] == value && copy[COUNT - 1] == value);
    INSIST(!cuMemFreeHost(copy));
}

void do_round(int value) {
    enum { HOT_LOOP = 70 };
    CUstream stream;
    CUdeviceptr values;
    INSIST(!cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
    INSIST(!cuMemAlloc(&values, BYTES + (size_t)value % 1000));
    for (int launches = value % 8 ? 1 : HOT_LOOP; launches > 0; launches--) fill_in(stream, values, value);
    expect_filled(stream, values, value);
    fill_by_graph(stream, values, -value);
    expect_filled(stream, values, -value);
    INSIST(!cuMemFree(values));
    INSIST(!cuStreamDestroy(stream));
}

void make_mistake(void) { cuMemFree(block + 16); }
