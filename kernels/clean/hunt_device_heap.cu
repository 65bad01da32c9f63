// clean: Threads get other addresses from new in each run. They store them, and the host copies them back.
// tool: hunt
#include "arrays.h"

struct Node {
    int *value;
    long owner;
};

__device__ int *boxed(int value) { return new int(value); }

__global__ void make_nodes(Node *nodes) { nodes[threadIdx.x] = {boxed(threadIdx.x), threadIdx.x}; }

__global__ void unbox(const Node *nodes, int *values) {
    values[threadIdx.x] = *nodes[threadIdx.x].value;
    delete nodes[threadIdx.x].value;
}

int main() {
    const int n = 512;
    DeviceArray<Node> nodes(n);
    DeviceArray<int> values(n);
    make_nodes<<<1, n>>>(nodes.data);
    std::vector<Node> made = nodes.download();
    unbox<<<1, n>>>(nodes.data, values.data);
    std::vector<int> found = values.download();
    bool ok = true;
    for (int i = 0; i < n; i++) ok = ok && made[i].owner == i && found[i] == i;
    print_result(ok);
}
