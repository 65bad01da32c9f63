// Kernels for parameters.c.
struct __align__(16) Five {
    int values[5];
};

extern "C" __global__ void mixed(char, Five, int *, short) {}

extern "C" __global__ void mixed_too() {}

// CUDA 12.1 raised the limit from 4 KiB.
struct Table {
    char bytes[CUDART_VERSION >= 12010 ? 20001 : 2001];
};

extern "C" __global__ void large(char, Table) {}
