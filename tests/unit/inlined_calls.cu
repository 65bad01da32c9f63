// For module_ptx.c: two kernels with inlined calls, since each function numbers its callers anew.
__device__ __forceinline__ float get(const float *values, int i) { return values[i]; }

__device__ __forceinline__ float pair(const float *values, int i) {
    float left = get(values, i);
    return left + get(values, i + 1);
}

__device__ __noinline__ void put(float *values, int i, float value) { values[i] = value; }

__global__ void first(float *in, float *out, int *count) {
    put(out, threadIdx.x, pair(in, threadIdx.x));
    atomicAdd(count, 1);
}

__global__ void second(float *values) {
    float value = get(values, 7);
    values[threadIdx.x] = value;
}
