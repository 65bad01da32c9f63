// For tensors=1.
#include "../framework.h"
#include "scenario.h"

enum { MANY = 500 };

// True if a tensor that is made later gets this address.
static bool comes_back(CUdeviceptr freed) {
    bool seen = false;
    for (int i = 0; i < MANY; i++) {
        CUdeviceptr tensor = tensor_new(BYTES);
        seen |= tensor == freed;
        tensor_free(tensor);
    }
    return seen;
}

static void print_if_it_comes_back(CUdeviceptr freed) { puts(comes_back(freed) ? "reused" : "held"); }

SCENARIO(tensor_overrun) {
    for (int i = 1; i <= MANY; i++) {
        CUdeviceptr tensor = tensor_new(BYTES);
        FILL(tensor, 1, faulty && i == 400 ? COUNT + 1 : COUNT); // tensor launch
        tensor_free(tensor);
    }
}

SCENARIO(tensor_used_after_free) {
    CUdeviceptr tensor = tensor_new(BYTES);
    if (faulty) tensor_free(tensor);
    cuMemsetD8(tensor, 0, BYTES);
}

SCENARIO(tensor_freed_under_kernel) {
    int *flag = pinned_ints(1);
    CUdeviceptr tensor = tensor_new(BYTES);
    LAUNCH(WAIT_KERNEL, 1, 1, &flag);
    FILL(tensor, 1, COUNT);
    tensor_free(tensor); // A free that waited would never return.
    print_if_it_comes_back(tensor);
    *flag = 1;
    print_if_it_comes_back(tensor);
}

SCENARIO(tensor_in_graph) {
    CUstream stream;
    CUgraph graph;
    CUgraphExec executable;
    cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING);
    cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL);
    CUdeviceptr tensor = tensor_new(BYTES);
    cuLaunchKernel(kernel(FILL_KERNEL), 1, 1, 1, COUNT + faulty, 1, 1, 0, stream,
                   (void *[]){&tensor, &(int){7}}, NULL);
    tensor_free(tensor);
    comes_back(0);
    if (!tensor || cuStreamEndCapture(stream, &graph) || cuGraphInstantiate(&executable, graph, 0)) abort();
    cuGraphDestroy(graph);
    print_if_it_comes_back(tensor);
    cuGraphLaunch(executable, stream);
    cuGraphExecDestroy(executable);
    print_if_it_comes_back(tensor);
}

// The stand-in has 16 GiB, and no two of these have one size.
SCENARIO(tensors_of_changing_sizes) {
    for (size_t i = 0; i < 40; i++) {
        CUdeviceptr tensor = tensor_new(((size_t)3 << 30) + (i << 22));
        if (!tensor) abort();
        tensor_free(tensor);
    }
}

SCENARIO(tensors_across_a_reset) {
    for (int i = 0; i < 2; i++) {
        comes_back(0);
        CUdeviceptr tensor = tensor_new(BYTES);
        FILL(tensor, 1, COUNT);
        cuDevicePrimaryCtxReset(0);
        use_primary_context();
    }
}
