// generator run FIRST COUNT SECONDS THREADS   runs the sequences of COUNT seeds, or as many as time allows
// generator plant FIRST LAST_FAULT            runs one for each fault that can be followed, then LAST_FAULT
// generator latent FIRST                      runs one for each latent fault
// generator last-faults                       names the choices for LAST_FAULT
//
// Each sequence prints "SEED: transcript". On standard error, "@ SEED" comes before its findings, and
// "@ SEED RULE FAULT" before those of a planted fault. A latent fault has "any" as its rule.
#include "generator.h"

#include <atomic>
#include <chrono>
#include <stdarg.h>
#include <stdlib.h>
#include <thread>

const byte *noise;
bool has_other_threads;

static void append(std::string &transcript, const char *format, va_list arguments) {
    char text[200];
    vsnprintf(text, sizeof text, format, arguments);
    transcript += transcript.empty() ? "" : "; ";
    transcript += text;
}

void Sequence::note(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    append(transcript, format, arguments);
    va_end(arguments);
}

void Sequence::did(cudaError_t status, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    append(transcript, format, arguments);
    va_end(arguments);
    if (status != cudaSuccess) transcript += " FAILED " + std::to_string(status);
}

static void print_transcript(unsigned seed, const Sequence &sequence) {
    printf("%u: %s\n", seed, sequence.transcript.c_str());
    fflush(stdout);
}

static void plant(unsigned seed, Sequence &sequence, const Fault &fault) {
    Queue &queue = sequence.any_queue();
    fprintf(stderr, "@ %u %s %s\n", seed, fault.rule ? fault.rule : "any", fault.name);
    sequence.note("PLANT %s(s%d)", fault.name, queue.number);
    fault.plant(sequence, queue);
    if (fault.is_last || cudaDeviceSynchronize() != cudaSuccess) {
        print_transcript(seed, sequence);
        exit(EXIT_SUCCESS);
    }
    cudaGetLastError();
    fprintf(stderr, "@ %u\n", seed);
}

static void run_sequence(unsigned seed, const Fault *fault) {
    Sequence sequence = {seed * 0x9e3779b97f4a7c15u};
    fprintf(stderr, "@ %u\n", seed);
    open_queues(sequence);
    for (size_t blocks = sequence.between(2, 3); blocks > 0; blocks--) add_block(sequence);
    size_t steps = sequence.between(2, 9), faulty_step = sequence.below(steps);
    for (size_t step = 0; step < steps; step++) {
        if (fault && step == faulty_step) plant(seed, sequence, *fault);
        do_something(sequence);
    }
    while (!sequence.blocks.empty()) finish_block(sequence, sequence.below(sequence.blocks.size()));
    close_queues(sequence);
    sequence.did(cudaGetLastError(), "end");
    print_transcript(seed, sequence);
}

// cudaguard keeps its costly checks for the first calls from each stack, so there are 256 ways down.
template <int side> __attribute__((noinline)) static void descend(unsigned seed, unsigned level) {
    if (level == 8) return run_sequence(seed, nullptr);
    (seed >> level & 1 ? descend<1> : descend<0>)(seed, level + 1);
}

static void run_correct(unsigned first, unsigned count, double seconds, unsigned threads) {
    auto deadline = std::chrono::steady_clock::now() + std::chrono::duration<double>(seconds);
    std::atomic<unsigned> next(first);
    auto work = [&] {
        for (unsigned seed; std::chrono::steady_clock::now() < deadline && (seed = next++) < first + count;)
            descend<0>(seed, 0);
    };
    has_other_threads = threads > 1;
    std::vector<std::thread> others;
    while (others.size() + 1 < threads) others.emplace_back(work);
    work();
    for (std::thread &other : others) other.join();
}

static void run_faulty(unsigned seed, const std::string &last) {
    for (const Fault &fault : faults)
        if (!fault.is_last || fault.name == last) run_sequence(seed++, &fault);
}

// The first seed decides which comes first, since some rules are silent after an error.
static void run_latent(unsigned seed) {
    size_t count = latent_faults.size() - 1, first = seed % count;
    for (size_t i = 0; i < count; i++) run_sequence(seed++, &latent_faults[(first + i) % count]);
    run_sequence(seed, &latent_faults.back());
}

static void prepare() {
    static byte bytes[LARGEST_BLOCK];
    Sequence source = {1};
    for (byte &each : bytes) each = source.below(256);
    noise = bytes;
    keep_allocators_warm();
}

int main(int count, char **arguments) {
    std::string command = count > 1 ? arguments[1] : "";
    if (command == "last-faults") {
        for (const Fault &fault : faults)
            if (fault.is_last) puts(fault.name);
    } else if (command == "run" && count == 6) {
        prepare();
        run_correct(atoi(arguments[2]), atoi(arguments[3]), atof(arguments[4]), atoi(arguments[5]));
    } else if (command == "plant" && count == 4) {
        prepare();
        run_faulty(atoi(arguments[2]), arguments[3]);
    } else if (command == "latent" && count == 3) {
        prepare();
        run_latent(atoi(arguments[2]));
    } else {
        fputs("see the top of tests/stress/generator/main.cu for the arguments\n", stderr);
        return 2;
    }
    return EXIT_SUCCESS;
}
