// What the test programs share.
#pragma once
#include <stdio.h>
#include <stdlib.h>
#include <vector>

// Ends the program unless the call returns 0, which is success in the runtime, the driver and cuBLAS.
#define CHECK(call) check_status((int)(call), __LINE__)
// Ends the program unless the condition holds.
#define REQUIRE(condition) check_status(!(condition), __LINE__)

inline void check_status(int status, int line) {
    if (status == 0) return;
    printf("line %d: error %d\nresult WRONG\n", line, status);
    exit(1);
}

inline void print_result(bool ok) { puts(ok ? "result ok" : "result WRONG"); }

// Whether n ints all hold the value. It reads no error, so a faulty program stays unaware of its fault.
inline bool all_equal(const int *device, size_t n, int value) {
    std::vector<int> copy(n, ~value);
    cudaMemcpy(copy.data(), device, n * sizeof(int), cudaMemcpyDefault);
    return copy == std::vector<int>(n, value);
}
