// Short driver-API programs in one executable: `scenarios NAME [faulty]`.
// Each starts with a current context and one device block.
#pragma once

#include "stand_in/kernel_names.h"

#include <cuda.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>

// The version that every driver has.
#undef cuEventElapsedTime
CUresult cuEventElapsedTime(float *, CUevent, CUevent); // NOLINT(readability-redundant-declaration)

enum { COUNT = 100, BYTES = COUNT * sizeof(int) };

extern bool faulty;       // If not, a scenario runs its nearest correct twin.
extern CUdeviceptr block; // BYTES long.
extern int host[2 * COUNT];

#define SCENARIO(name)                                                                                       \
    static void name(void);                                                                                  \
    __attribute__((constructor)) static void offer_##name(void) { offer_scenario(#name, name); }             \
    static void name(void)
void offer_scenario(const char *name, void (*run)(void));

// Macros, so that a report names the scenario's own line.
#define LAUNCH(name, blocks, threads, ...)                                                                   \
    cuLaunchKernel(kernel(name), blocks, 1, 1, threads, 1, 1, 0, NULL, (void *[]){__VA_ARGS__}, NULL)
#define FILL(values, blocks, threads) LAUNCH(FILL_KERNEL, blocks, threads, &(CUdeviceptr){values}, &(int){7})
#define POKE(values, index) LAUNCH(POKE_KERNEL, 1, 1, &(CUdeviceptr){values}, &(long){index})

CUfunction kernel(const char *name);
int *pinned_ints(size_t count); // All 0.
void use_device(CUdevice device);
void use_primary_context(void); // That of device 0.
