// Takes stock of the device code in a program or library.
#pragma once

#include "tool/binary/fatbin.h"
#include "tool/binary/line_search.h"
#include "tool/binary/machine.h"

enum device_debug { DEBUG_NONE, DEBUG_LINES, DEBUG_FULL, DEBUG_LEVELS };

// From worst to best.
enum fit { FIT_NONE, FIT_PTX_TOO_NEW, FIT_PTX, FIT_CUBIN, FITS };

// Counts are of modules: a source file's kernels, or all that were linked with -rdc.
struct device_code {
    struct target targets[64];
    size_t target_count;
    size_t modules;
    size_t by_debug[DEBUG_LEVELS];
    size_t by_fit[MOST_GPU_MODELS][FITS];
    unsigned cuda; // The newest toolkit that built any of it, as 1300 for 13.0, or 0 if unknown.
    bool damaged;
};

// `search` may be NULL. It gets the code that the machine's first GPU would run.
void device_code_survey(Elf *elf, const struct machine *machine, struct line_search *search,
                        struct device_code *code);
