// fault: cudaMalloc is given a NULL pointer instead of its address. The kernel faults on it, and its
//   unrelated sum is lost too.
// expect: error[bad-out-pointer]
// then: error[kernel-fault]
// says: sum_squares
#include <stdio.h>
#include <time.h>

#define COUNT 1048567

static int numbers[COUNT];

__global__ void sum_squares(int *values, int *result, clock_t *ticks) {
    clock_t start = clock();
    int sum = 0;
    for (int i = 0; i < COUNT; i++) sum += values[i] * values[i];
    *result = sum;
    *ticks = clock() - start; // BUG-DEVICE
}

int main() {
    int expected = 0;
    for (int i = 0; i < COUNT; i++) {
        numbers[i] = i % 10;
        expected += numbers[i] * numbers[i];
    }

    int *values, *result;
    clock_t *ticks = NULL;
    cudaMalloc((void **)&values, sizeof(numbers));
    cudaMalloc((void **)&result, sizeof(int));
#ifdef FIXED
    cudaMalloc((void **)&ticks, sizeof(clock_t));
#else
    cudaMalloc((void **)ticks, sizeof(clock_t)); // BUG
#endif
    cudaMemcpy(values, numbers, sizeof(numbers), cudaMemcpyHostToDevice);
    sum_squares<<<1, 1>>>(values, result, ticks);

    int sum = 0;
    clock_t elapsed = 0;
    cudaMemcpy(&sum, result, sizeof(int), cudaMemcpyDeviceToHost);
    cudaMemcpy(&elapsed, ticks, sizeof(clock_t), cudaMemcpyDeviceToHost);
    cudaFree(values);
    cudaFree(result);
    cudaFree(ticks);

    printf("sum %d (expected %d) in %ld ticks\n", sum, expected, (long)elapsed);
    puts(sum == expected ? "result ok" : "result WRONG");
    return 0;
}
