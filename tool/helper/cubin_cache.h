// The compiled copies of kernels, kept on disk between runs. The folder is the user's alone, and the entries
// used longest ago go once it passes its limit. An entry holds all of its key and a checksum, so one that is
// damaged or belongs to another key is a miss. Safe among threads and processes.
#pragma once

#include "common/common.h"

#define CACHE_LIMIT (256 * MIB)

// Makes the folder if need be. -1 if that fails, or if anyone else could write to it: it holds code.
int cache_open(const char *folder);

// Opens the entry for `key`. Those who `may_write` it take turns, until each has closed it, so only one
// compiles it. -1 if there is no cache, which the next two accept.
int cache_open_entry(int cache, const char *key, bool may_write);

// NULL on a miss. The caller frees the cubin.
char *cache_read(int entry, const char *key, size_t *size);
void cache_write(int entry, const char *key, const char *cubin, size_t size);

void cache_trim(int cache, size_t limit);
