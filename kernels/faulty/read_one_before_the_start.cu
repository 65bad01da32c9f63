// fault: The first thread reads the element before the input, which changes no result.
// expect: error[kernel-fault]
// options: instrument=off
// says: guard=front
// tool: hunt
#include "arrays.h"

__global__ void larger_of_pair(const int *in, int *out) {
    int i = threadIdx.x, previous = i - 1;
#ifdef FIXED
    previous = max(previous, 0);
#endif
    out[i] = min(max(in[i], in[previous]), 7); // BUG-DEVICE
}

int main() {
    const int n = 250;
    DeviceArray<int> in(n, 7), out(n);
    larger_of_pair<<<1, n>>>(in.data, out.data); // BUG
    print_result(out.holds_only(7));
}
