// fault: The last thread reads one element past the input, inside the allocator's padding. The count comes
//   from standard input, so the fault shows only if later runs get that too.
// expect: error[kernel-fault]
// options: instrument=off
// says: align=1
// input: 250
// tool: hunt
#include "arrays.h"

__global__ void larger_of_pair(const int *in, int n, int *out) {
    int i = threadIdx.x, next = i + 1;
#ifdef FIXED
    next = min(next, n - 1);
#endif
    out[i] = min(max(in[i], in[next]), 7); // BUG-DEVICE
}

int main() {
    int n;
    REQUIRE(scanf("%d", &n) == 1);
    DeviceArray<int> in(n, 7), out(n);
    larger_of_pair<<<1, n>>>(in.data, n, out.data); // BUG
    print_result(out.holds_only(7));
}
