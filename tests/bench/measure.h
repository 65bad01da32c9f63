// Timing, for the benchmark's programs.
#pragma once
#include "check.h"
#include <algorithm>
#include <chrono>
#include <string.h>
#include <thread>

const double BUDGET_S = 0.12;
const int REPEATS = 5;

// The time of one call, in seconds, over the repeats.
struct Timing {
    double median, least, most;
};

struct Buffer {
    float *data;

    explicit Buffer(size_t count) {
        CHECK(cudaMalloc(&data, count * sizeof(float)));
        CHECK(cudaMemset(data, 0, count * sizeof(float)));
        CHECK(cudaDeviceSynchronize());
    }
    Buffer(const Buffer &) = delete;
    ~Buffer() { CHECK(cudaFree(data)); }
};

template <typename Work> double seconds_for(int calls, Work work) {
    auto start = std::chrono::steady_clock::now();
    for (int i = 0; i < calls; i++) work();
    CHECK(cudaDeviceSynchronize());
    std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
    CHECK(cudaGetLastError());
    return elapsed.count();
}

// Makes as many of the repeats as the budget allows.
template <typename Work> Timing time_batches(int calls, Work work) {
    std::vector<double> times;
    for (double spent = 0; times.size() < REPEATS && spent < 2 * BUDGET_S; spent += times.back())
        times.push_back(seconds_for(calls, work));
    std::sort(times.begin(), times.end());
    return {times[(times.size() - 1) / 2] / calls, times.front() / calls, times.back() / calls};
}

// Warms up, and finds the number of calls that fills one repeat.
template <typename Work> Timing measure(Work work) {
    seconds_for(1, work);
    int calls = 1;
    double seconds;
    while ((seconds = seconds_for(calls, work)) < BUDGET_S / 20) calls *= 2;
    return time_batches(std::max(1, (int)(calls * BUDGET_S / REPEATS / seconds)), work);
}

// Each thread calls `work(thread)`. The result is the elapsed time over the calls of all of them.
template <typename Work> Timing measure_on_threads(int count, int calls, Work work) {
    Timing all = measure([&] {
        std::vector<std::thread> threads;
        for (int thread = 0; thread < count; thread++)
            threads.emplace_back([&, thread] {
                for (int i = 0; i < calls; i++) work(thread);
            });
        for (std::thread &thread : threads) thread.join();
    });
    return {all.median / count / calls, all.least / count / calls, all.most / count / calls};
}

struct Workload {
    const char *name;
    Timing (*time)();
};

// Prints the name and three times in microseconds, split by tabs, for each workload among the arguments.
// With no arguments, lists them.
template <size_t count> int run_workloads(const Workload (&workloads)[count], int argc, char **argv) {
    for (const Workload &workload : workloads) {
        if (argc == 1) puts(workload.name);
        for (int i = 1; i < argc; i++) {
            if (strcmp(argv[i], workload.name) != 0) continue;
            Timing timing = workload.time();
            printf("%s\t%f\t%f\t%f\n", workload.name, timing.median * 1e6, timing.least * 1e6,
                   timing.most * 1e6);
            fflush(stdout);
        }
    }
    return 0;
}
