// fault: cudaMalloc is asked to store its result in a field of a struct that itself lives in device memory.
// expect: error[bad-out-pointer]
// status: 66 signal
#include <stdio.h>

struct Ruler {
    float *marks;
    int count;
};

__global__ void place_marks(Ruler *ruler, float spacing) {
    int i = threadIdx.x;
    if (i < ruler->count) ruler->marks[i] = spacing * i;
}

int main() {
    Ruler ruler = {NULL, 200};
    Ruler *d_ruler;
    cudaMalloc(&d_ruler, sizeof(Ruler));
#ifdef FIXED
    cudaMalloc(&ruler.marks, ruler.count * sizeof(float));
    cudaMemcpy(d_ruler, &ruler, sizeof(Ruler), cudaMemcpyHostToDevice);
#else
    cudaMemcpy(d_ruler, &ruler, sizeof(Ruler), cudaMemcpyHostToDevice);
    cudaMalloc(&d_ruler->marks, ruler.count * sizeof(float)); // BUG
#endif
    place_marks<<<1, 256>>>(d_ruler, 0.5f);

    float marks[200] = {0};
    cudaMemcpy(&ruler, d_ruler, sizeof(Ruler), cudaMemcpyDeviceToHost);
    cudaMemcpy(marks, ruler.marks, sizeof(marks), cudaMemcpyDeviceToHost);
    cudaFree(ruler.marks);
    cudaFree(d_ruler);

    bool ok = true;
    for (int i = 0; i < 200; i++) ok = ok && marks[i] == 0.5f * i;
    puts(ok ? "result ok" : "result WRONG");
    return 0;
}
