// Finds and opens the files that a user names.
#pragma once

#include "common/text.h"

#include <sys/stat.h>

// Adds the path of the program that a shell would run for this name. False if there is none.
bool file_find_in_path(const char *name, struct text *path);

// The whole of a regular file and a NUL, or NULL. The caller frees it.
char *file_read_all(int file, size_t *size);

// A descriptor, or -1 with the reason in `why`. It never waits for a pipe or a device.
int file_open_regular(const char *path, struct stat *status, const char **why);
