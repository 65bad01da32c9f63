// Lets a kernel take a known time.
#pragma once

__device__ inline unsigned long long now_ns() {
    unsigned long long time;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(time));
    return time;
}

__device__ inline void work_for_ms(int ms) {
    for (unsigned long long start = now_ns(); now_ns() - start < ms * 1000000ull;) continue;
}
