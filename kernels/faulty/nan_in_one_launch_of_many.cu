// fault: A value is lowered step by step, and the 37th root is that of a negative number.
// expect: warning[not-finite]
// options: values=1
// says: launch 37 of
#include "arrays.h"

__global__ void take_root(const float *from, float *root, float less) { *root = sqrtf(*from - less); }

int main() {
#ifdef FIXED
    DeviceArray<float> value(1, 100);
#else
    DeviceArray<float> value(1, 36);
#endif
    DeviceArray<float> root(1, 0);
    for (int step = 1; step <= 100; step++) take_root<<<1, 1>>>(value.data, root.data, step); // BUG
    print_result(root.holds_only(0));
}
