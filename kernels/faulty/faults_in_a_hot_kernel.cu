// fault: A short kernel goes wrong in three ways, after so many launches that it has a copy for narrow ones.
// options: instrument=all
// expect: warning[kernel-race]
// then: warning[not-finite]
// says: error[out-of-bounds]
// status: 66
#include "arrays.h"
#include "twins/choose.h"
#include <chrono>

const int COUNT = 1 << 16, THREADS = 256;

__global__ void divide(const float *in, float *out, int shift, int spread, float by) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    out[i / spread] = (in[i + shift] - 1 + threadIdx.x) / by; // BUG-DEVICE
}

int main() {
    DeviceArray<float> in(COUNT, 1), out(COUNT, 0);
    auto launch = [&](int shift, int spread, float by) {
        divide<<<COUNT / THREADS, THREADS>>>(in.data, out.data, shift, spread, by);
        return out.download();
    };
    // From one place, since a new one would get the first copy again.
    using namespace std::chrono;
    auto end = steady_clock::now() + seconds(3);
    bool ok = true;
    for (int late = 0; late <= 3; late += steady_clock::now() > end) {
        std::vector<float> got =
            launch(CHOOSE(late == 3, 0), CHOOSE(late == 1 ? 2 : 1, 1), CHOOSE(late != 2, 1));
        ok = ok && got[COUNT - 1] == THREADS - 1;
    }
    print_result(ok);
}
