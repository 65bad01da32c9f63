// What /proc says about this process.
#pragma once

#include "common/common.h"

#include <signal.h>

// As much of the file as fits, as a string. "" if it cannot be read. Signal-safe.
const char *read_file_start(const char *path, char *into, size_t capacity);

// True if a thread keeps this signal blocked.
bool some_thread_blocks(int signal);
