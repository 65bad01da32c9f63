// What every finding from inside a kernel has: its device line, its thread, and its launch.
#pragma once

#include "check/violation.h"

// Starts a finding whose title is the launch's, and points at the first record's line.
void start_inside_kernel(struct finding *finding, enum rule rule, const struct line_violations *line);
void note_launch(struct finding *finding, const struct line_violations *line);

// A note that starts with `words` for each line that the site was inlined into.
void note_callers(struct finding *finding, const struct kernel_copy *copy, uint32_t site, const char *words);

// The line and thread of the first record.
struct fault_site site_of_violation(const struct line_violations *line);

// "app.cu:12", or the line of PTX if there is no line information.
struct phrase site_phrase(const struct kernel_copy *copy, uint32_t site);

// "1,000"
struct grouped {
    char text[32];
};
struct grouped grouped(int64_t number);
