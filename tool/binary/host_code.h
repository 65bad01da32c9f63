// Takes stock of the host's side of a program or library: how it reaches CUDA, and its debug information.
#pragma once

#include "tool/binary/line_search.h"

enum cudart_link { CUDART_NONE, CUDART_STATIC, CUDART_STRIPPED, CUDART_SHARED, CUDART_BORROWED };

// The texts are safe to print.
struct host_code {
    enum cudart_link cudart;
    char cudart_name[128];
    unsigned cudart_cuda; // Of a shared cudart, as 1300 for 13, or else 0.
    bool links_driver;
    char libraries[512]; // Those that it needs, less the system's and NVIDIA's.
    size_t debug_units, optimized_units;
};

// `search` may be NULL.
void host_code_survey(Elf *elf, const char *path, struct line_search *search, struct host_code *code);
