// A plug-in with a missing &, and with a copy of cudart that the program cannot see.
#include <stdio.h>

extern "C" void run_plugin() {
    float *values = NULL;
    int returned = cudaMalloc((void **)values, 64); // missing &
    // Each copy of cudart has its own last error.
    printf("returned %d, last error %d\n", returned, cudaGetLastError());
}
