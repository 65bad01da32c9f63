// Programs that lack a wait and go wrong for it. A checker that waits for them would put them right.
// Usage: unsynchronized NAME. It prints "result ok" or "result WRONG".
#include "streams.h"
#include "timer.h"
#include <string>

struct Buffers {
    int *from, *to;
};

__constant__ int factor;

__global__ void produce(int *value) {

#if __CUDA_ARCH__ >= 900
    cudaTriggerProgrammaticLaunchCompletion();
#endif
    work_for_ms(30);
    *value = 7;
}
__global__ void produce_untriggered(Buffers buffers) {
    work_for_ms(30);
    *buffers.from = 7;
}
__global__ void consume(Buffers buffers) { *buffers.to = *buffers.from; }
__global__ void read_factor(int *value) { *value = factor; }

static bool ends_with_seven(const int *value) {
    cudaDeviceSynchronize();
    return all_equal(value, 1, 7);
}

static bool two_streams(Buffers buffers) {
    Stream first, second;
    produce_untriggered<<<1, 1, 0, first>>>(buffers);
    consume<<<1, 1, 0, second>>>(buffers);
    return ends_with_seven(buffers.to);
}

static bool stream_made_late(Buffers buffers) {
    produce_untriggered<<<1, 1>>>(buffers);
    Stream late;
    consume<<<1, 1, 0, late>>>(buffers);
    return ends_with_seven(buffers.to);
}

static bool constant_changed(Buffers buffers) {
    const int seven = 7, eight = 8;
    Stream stream;
    cudaMemcpyToSymbol(factor, &seven, sizeof seven);
    cudaDeviceSynchronize();
    produce_untriggered<<<1, 1, 0, stream>>>(buffers);
    read_factor<<<1, 1, 0, stream>>>(buffers.to);
    cudaMemcpyToSymbol(factor, &eight, sizeof eight);
    return ends_with_seven(buffers.to);
}

static bool dependent_launch(Buffers buffers) {
    Stream stream(cudaStreamDefault);
    cudaLaunchAttribute early = {cudaLaunchAttributeProgrammaticStreamSerialization};
    early.val.programmaticStreamSerializationAllowed = 1;
    cudaLaunchConfig_t config = {1, 1, 0, stream, &early, 1};
    produce<<<1, 1, 0, stream>>>(buffers.from);
    cudaLaunchKernelEx(&config, consume, buffers);
    return ends_with_seven(buffers.to);
}

int main(int, char **arguments) {
    std::string name = arguments[1];
    DeviceInts from, to;
    // A kernel that is loaded lazily waits for all earlier work.
    cudaFuncAttributes loaded;
    cudaFuncGetAttributes(&loaded, consume);
    cudaFuncGetAttributes(&loaded, read_factor);
    Buffers buffers = {from, to};
    print_result(name == "two_streams"        ? two_streams(buffers)
                 : name == "stream_made_late" ? stream_made_late(buffers)
                 : name == "constant_changed" ? constant_changed(buffers)
                                              : dependent_launch(buffers));
}
