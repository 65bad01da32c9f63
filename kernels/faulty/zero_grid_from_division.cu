// fault: The block count is n / 256 with n below 256, so the grid is empty and the launch fails.
// expect: error[bad-launch]
#include <stdio.h>

__global__ void curve_grades(int *grade, int n, int bonus) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) grade[i] = min(100, grade[i] + bonus);
}

int main() {
    const int students = 90, threads = 256;
    int before[students], after[students] = {0};
    for (int i = 0; i < students; i++) before[i] = 10 + i;

    int *d_grade;
    cudaMalloc(&d_grade, sizeof(before));
    cudaMemcpy(d_grade, before, sizeof(before), cudaMemcpyHostToDevice);
#ifdef FIXED
    int blocks = (students + threads - 1) / threads;
#else
    int blocks = ceil(students / threads);
#endif
    curve_grades<<<blocks, threads>>>(d_grade, students, 5); // BUG
    cudaMemcpy(after, d_grade, sizeof(after), cudaMemcpyDeviceToHost);
    cudaFree(d_grade);

    bool ok = true;
    for (int i = 0; i < students; i++) ok = ok && after[i] == (before[i] > 95 ? 100 : before[i] + 5);
    puts(ok ? "result ok" : "result WRONG");
    return 0;
}
