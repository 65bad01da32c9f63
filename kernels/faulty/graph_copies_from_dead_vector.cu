// fault: A captured upload keeps the address of a vector that is gone by the time the graph runs.
// expect: warning[use-after-free]
// then: warning[use-after-free]
// says: host memory that has been freed
// says: a local variable of a function that has returned
#include "arrays.h"

#ifdef FIXED
#define LIFETIME static
#else
#define LIFETIME
#endif

const int N = 32;

void upload_vector(int *to, cudaStream_t stream) {
    LIFETIME std::vector<int> dose(N, 5);
    cudaMemcpyAsync(to, dose.data(), N * sizeof(int), cudaMemcpyHostToDevice, stream); // BUG
}

void upload_local(int *to, cudaStream_t stream) {
    LIFETIME int dose = 5;
    cudaMemcpyAsync(to, &dose, sizeof dose, cudaMemcpyHostToDevice, stream);
}

void capture_and_run(void (*upload)(int *, cudaStream_t), int *to) {
    cudaStream_t stream;
    cudaGraph_t graph;
    cudaGraphExec_t step;
    CHECK(cudaStreamCreate(&stream));
    CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    upload(to, stream);
    CHECK(cudaStreamEndCapture(stream, &graph));
    CHECK(cudaGraphInstantiate(&step, graph, 0));
    CHECK(cudaGraphLaunch(step, stream));
    CHECK(cudaStreamSynchronize(stream));
}

int main() {
    DeviceArray<int> doses(N);
    capture_and_run(upload_vector, doses.data);
    capture_and_run(upload_local, doses.data);
    print_result(doses.holds_only(5));
}
