#include "kernel_image.h"
#include "scenario.h"

#include <string.h>
#include <sys/resource.h>

enum { MOST_SCENARIOS = 512, EXIT_NO_SUCH_SCENARIO = 99 };

bool faulty;
CUdeviceptr block;
int host[2 * COUNT];

static struct scenario {
    const char *name;
    void (*run)(void);
} scenarios[MOST_SCENARIOS];
static size_t scenario_count;

void offer_scenario(const char *name, void (*run)(void)) {
    if (scenario_count == MOST_SCENARIOS) abort();
    scenarios[scenario_count++] = (struct scenario){name, run};
}

// Loaded once for each use of the context, as a real program's would be.
static _Thread_local CUmodule module;

CUfunction kernel(const char *name) {
    CUfunction function = NULL;
    if (!module) cuModuleLoadData(&module, kernel_image);
    cuModuleGetFunction(&function, module, name);
    return function;
}

int *pinned_ints(size_t count) {
    void *values = NULL;
    if (cuMemHostAlloc(&values, count * sizeof(int), 0) != CUDA_SUCCESS) abort();
    return memset(values, 0, count * sizeof(int));
}

void use_device(CUdevice device) {
    module = NULL;
    CUcontext context;
    cuDevicePrimaryCtxRetain(&context, device);
    cuCtxSetCurrent(context);
}

void use_primary_context(void) { use_device(0); }

int main(int count, char **arguments) {
    // Some scenarios crash, and must lose no output and leave no core file.
    (void)setvbuf(stdout, NULL, _IONBF, 0);
    setrlimit(RLIMIT_CORE, &(struct rlimit){0});
    faulty = count > 2;
    for (size_t i = 0; count > 1 && i < scenario_count; i++) {
        if (strcmp(scenarios[i].name, arguments[1]) != 0) continue;
        cuInit(0);
        use_primary_context();
        cuMemAlloc(&block, BYTES); // the block
        scenarios[i].run();
        puts("finished");
        return EXIT_SUCCESS;
    }
    return EXIT_NO_SUCH_SCENARIO;
}
