// Runs the program in $SCRIPT, which test_order.py writes. Each step is a name and five numbers.
#include "scenario.h"

#include <string.h>

enum { BUFFER_BYTES = 4096, STREAMS = 6, EVENTS = 3 };

struct step {
    char name[32];
    long stream, event, to, from, size; // `to` and `from` count through all the buffers, end to end.
};

static CUstream streams[STREAMS] = {CU_STREAM_LEGACY, CU_STREAM_PER_THREAD};
static CUevent events[EVENTS];
static CUdeviceptr buffers[4]; // Two on the device, a pinned one and a pageable one.

static CUdeviceptr address(long place) {
    return buffers[place / BUFFER_BYTES] + (CUdeviceptr)(place % BUFFER_BYTES);
}

static void do_nothing(void *unused) { (void)unused; }

static CUresult allocate_and_free(void) {
    CUdeviceptr scratch = 0;
    cuMemAlloc(&scratch, BUFFER_BYTES);
    return cuMemFree(scratch);
}

static CUresult take(const struct step *step) {
    CUstream stream = streams[step->stream];
    CUevent event = events[step->event];
    CUdeviceptr to = address(step->to);
    CUdeviceptr from = address(step->from);
    size_t size = (size_t)step->size;
    if (!strcmp(step->name, "copy")) return cuMemcpy(to, from, size);
    if (!strcmp(step->name, "copy_async")) return cuMemcpyAsync(to, from, size, stream);
    if (!strcmp(step->name, "set")) return cuMemsetD8(to, 0, size);
    if (!strcmp(step->name, "set_async")) return cuMemsetD8Async(to, 0, size, stream);
    if (!strcmp(step->name, "record")) return cuEventRecord(event, stream);
    if (!strcmp(step->name, "wait")) return cuStreamWaitEvent(stream, event, 0);
    if (!strcmp(step->name, "host_function")) return cuLaunchHostFunc(stream, do_nothing, NULL);
    if (!strcmp(step->name, "stream_synchronize")) return cuStreamSynchronize(stream);
    if (!strcmp(step->name, "stream_query")) return cuStreamQuery(stream);
    if (!strcmp(step->name, "event_synchronize")) return cuEventSynchronize(event);
    if (!strcmp(step->name, "event_query")) return cuEventQuery(event);
    if (!strcmp(step->name, "device_synchronize")) return cuCtxSynchronize();
    if (!strcmp(step->name, "free")) return allocate_and_free();
    return CUDA_ERROR_NOT_FOUND;
}

// Each step is one frame deeper than the last, so that no finding counts as a repeat.
// NOLINTNEXTLINE(misc-no-recursion)
static void take_all(const char *script) {
    struct step step;
    int length = 0;
    if (sscanf(script, "%31s%n", step.name, &length) != 1) return;
    char *rest = (char *)script + length;
    long *numbers[] = {&step.stream, &step.event, &step.to, &step.from, &step.size};
    for (size_t i = 0; i < sizeof numbers / sizeof *numbers; i++) *numbers[i] = strtol(rest, &rest, 10);
    (void)fputs("step\n", stderr);
    if (take(&step) != CUDA_SUCCESS) abort();
    take_all(rest);
}

SCENARIO(script) {
    static char pageable[BUFFER_BYTES];
    for (int i = 2; i < STREAMS; i++)
        cuStreamCreate(&streams[i], i < 4 ? CU_STREAM_DEFAULT : CU_STREAM_NON_BLOCKING);
    for (int i = 0; i < EVENTS; i++) cuEventCreate(&events[i], 0);
    cuMemAlloc(&buffers[0], BUFFER_BYTES);
    cuMemAlloc(&buffers[1], BUFFER_BYTES);
    cuMemHostAlloc((void **)&buffers[2], BUFFER_BYTES, 0);
    buffers[3] = (CUdeviceptr)pageable;
    for (int i = 0; i < 2; i++) cuMemsetD8(buffers[i], 1, BUFFER_BYTES);
    cuCtxSynchronize();
    const char *steps = getenv("SCRIPT");
    if (steps) take_all(steps);
}
