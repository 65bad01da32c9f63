// The part of doctor that says what a source line is, and which debugger can stop there.
#pragma once

#include "tool/binary/device_code.h"
#include "tool/binary/host_code.h"

#define ADVICE_HOST_LINES "add -g: cudaguard and gdb then know the host's lines"
#define ADVICE_DEVICE_LINES "add -lineinfo: cudaguard then names the line of a kernel's fault"

// Prints its rows, for a program that was built at `built`. False if no debugger can stop at the line.
bool breakpoint_judge(const struct line_search *search, const struct host_code *host,
                      const struct device_code *device, time_t built);
