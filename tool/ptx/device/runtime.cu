// The functions that instrumented kernels call. They are compiled to PTX once, and copied into each module
// that needs them.
#include "tool/ptx/device/bounds.cu"
#include "tool/ptx/device/heap.cu"
#include "tool/ptx/device/nan.cu"
#include "tool/ptx/device/overflow.cu"
#include "tool/ptx/device/races.cu"
#include "tool/ptx/device/unwritten.cu"
