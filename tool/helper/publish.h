// Matches one process's findings against the suppressions, and writes the rest to the job's files.
#pragma once

#include "common/job.h"
#include "common/wire.h"
#include "tool/base/json_text.h"

// Empties the files that the process has claimed, and reads its suppressions. Says what is wrong, if
// anything, and which files can be used.
void publish_prepare(bool usable[FILE_KIND_COUNT]);

void publish_start(void);
// Writes it under this process's number, wherever it was made.
struct suppression_result publish_finding(json_t *finding);
void publish_note(const char *note);
void publish_list_unused(void);
// `caveats` is lines or NULL, and is changed.
void publish_summary(const struct totals *totals, char *caveats);
