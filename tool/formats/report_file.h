// The job's report files, which several processes share. Each change is made under a lock, and
// either happens whole or not at all. A file that fails is named once, and then left alone.
#pragma once

#include "common/job.h"

// Creates the file, private, or empties it. A symbolic link is refused.
bool report_file_empty(enum job_file_kind kind);

// Returns the open file, which close() unlocks, or -1.
int report_file_lock(enum job_file_kind kind);

// The file keeps `ending` as its last bytes: `more` goes before them.
void report_file_append(enum job_file_kind kind, int file, const char *more, size_t length,
                        const char *ending);

// Puts a new file in the place of the locked one.
void report_file_replace(enum job_file_kind kind, const char *contents);

// Says why the file cannot be written, where `error` is an errno.
void report_file_give_up(enum job_file_kind kind, int error);
