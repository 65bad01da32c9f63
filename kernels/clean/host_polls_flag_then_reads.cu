// clean: The host polls a mapped or a managed flag, and then reads the kernel's output with no other wait.
#include "streams.h"

__global__ void publish(int *values, int *flag) {
    values[threadIdx.x] = 7;
    __threadfence_system();
    __syncthreads();
    if (threadIdx.x == 0) *(volatile int *)flag = 1;
}

template <class Ints> void poll_and_read() {
    ManagedInts values;
    Ints flag;
    Stream stream;
    publish<<<1, THREADS, 0, stream>>>(values, flag);
    while (__atomic_load_n(flag.handle, __ATOMIC_ACQUIRE) == 0) continue;
    REQUIRE(host_equal(values, THREADS, 7));
}

int main() {
    poll_and_read<PinnedInts>();
    poll_and_read<ManagedInts>();
    puts("result ok");
}
