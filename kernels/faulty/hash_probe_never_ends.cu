// fault: Looking up an absent key in a completely full hash table never meets an empty slot (cut off here
//   after 3 s).
// expect: warning[hang]
// options: hang_timeout=1
// says: contains
#include <stdio.h>

#define SLOTS 64
#define EMPTY -1

__device__ unsigned long long nanoseconds() {
    unsigned long long t;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(t));
    return t;
}

__global__ void contains(const int *table, int *answer) {
    int key = 2 * threadIdx.x, slot = key % SLOTS;
    unsigned long long start = nanoseconds();
    while (table[slot] != EMPTY && table[slot] != key) { // BUG-DEVICE
        slot = (slot + 1) % SLOTS;
#ifdef FIXED
        if (slot == key % SLOTS) break;
#endif
        if (nanoseconds() - start > 3000000000ull) {
            answer[threadIdx.x] = -1;
            return;
        }
    }
    answer[threadIdx.x] = table[slot] == key;
}

int main() {
    const int queries = 40;
    int table[SLOTS], answer[queries] = {0};
    for (int i = 0; i < SLOTS; i++) table[i] = i;

    int *d_table, *d_answer;
    cudaMalloc(&d_table, sizeof(table));
    cudaMalloc(&d_answer, sizeof(answer));
    cudaMemcpy(d_table, table, sizeof(table), cudaMemcpyHostToDevice);
    contains<<<1, queries>>>(d_table, d_answer); // BUG
    cudaMemcpy(answer, d_answer, sizeof(answer), cudaMemcpyDeviceToHost);
    cudaFree(d_table);
    cudaFree(d_answer);

    bool ok = true;
    for (int q = 0; q < queries; q++) ok = ok && answer[q] == (2 * q < SLOTS);
    puts(ok ? "result ok" : "result WRONG");
    return 0;
}
