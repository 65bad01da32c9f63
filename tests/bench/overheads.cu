// What cudaguard costs on the host: `overheads calls|launches|start|report` prints "NAME<tab>FIGURE" lines.
#include "measure.h"
#include <signal.h>
#include <unistd.h>

__global__ void store_one(float *value) { *value = 1; }

double resident_bytes() {
    long size, resident = 0;
    FILE *file = fopen("/proc/self/statm", "r");
    REQUIRE(file && fscanf(file, "%ld %ld", &size, &resident) == 2);
    fclose(file);
    return (double)resident * sysconf(_SC_PAGESIZE);
}

// Each query looks up another block.
void time_calls(const std::vector<float *> &buffers, int threads) {
    static thread_local size_t turn;
    Timing query = measure_on_threads(threads, 2000, [&](int thread) {
        cudaPointerAttributes attributes;
        CHECK(cudaPointerGetAttributes(&attributes, buffers[((turn += 7919) + thread) % buffers.size()]));
    });
    printf("µs a pointer query, %zu buffers, %d threads\t%f\n", buffers.size(), threads, query.median * 1e6);
}

void calls() {
    std::vector<float *> buffers;
    buffers.reserve(1000000);
    double before = 0;
    for (size_t count : {10, 100000, 1000000}) {
        while (buffers.size() < count) CHECK(cudaMalloc(&buffers.emplace_back(), 512));
        time_calls(buffers, 1);
        if (count == 10) time_calls(buffers, 16);
        if (count == 100000) before = resident_bytes();
    }
    printf("B of host memory a live buffer\t%f\n", (resident_bytes() - before) / 900000);
    fflush(stdout);
    kill(getpid(), SIGKILL); // Spares the driver a million frees.
}

void launches(int count) {
    Buffer value(1);
    auto launch = [&] { store_one<<<1, 1>>>(value.data); };
    seconds_for(50000, launch);
    double before = resident_bytes();
    seconds_for(count, launch);
    printf("KiB of growth over %d launches\t%f\n", count, (resident_bytes() - before) / 1024);
}

// If faulty, it makes one bad call, whose report is out when it returns.
void start(bool faulty) {
    Buffer value(1);
    store_one<<<1, 1>>>(value.data);
    CHECK(cudaDeviceSynchronize());
    if (!faulty) return;
    auto begun = std::chrono::steady_clock::now();
    cudaMemset(value.data, 0, 4096);
    std::chrono::duration<double, std::milli> elapsed = std::chrono::steady_clock::now() - begun;
    printf("ms to the first report\t%f\n", elapsed.count());
}

int main(int argc, char **argv) {
    REQUIRE(argc == 2);
    if (strcmp(argv[1], "calls") == 0) calls();
    if (strcmp(argv[1], "launches") == 0) launches(10000000);
    if (strcmp(argv[1], "start") == 0 || strcmp(argv[1], "report") == 0) start(*argv[1] == 'r');
    return 0;
}
