// This machine's GPUs and driver, as nvidia-smi tells them.
#pragma once

#include "common/common.h"

enum { MOST_GPU_MODELS = 16 };

// The texts are safe to print.
struct machine {
    struct gpu_model {
        char name[128];
        unsigned sm, count;
    } models[MOST_GPU_MODELS];
    size_t model_count;
    char driver[64];
    unsigned cuda;     // The newest that the driver supports, as 1300 for 13.0, or 0 if unknown.
    char problem[256]; // Why there are no models.
};

void machine_ask(struct machine *machine);

// Reads "13.0" as 1300, and anything else as 0.
unsigned read_version(const char *text);
