// Reads a recording. After its header (RECORDING_HEADER) each line is one step, in tab-separated fields:
//
//   kind  number  name  place  configuration  arguments  buffer...
//
// `arguments` may end in " @" and a hexadecimal hash of all their bytes, addresses and padding too.
// `kind` is launch, upload, download or copy. `number` counts launches. A buffer has these, split by spaces:
//
//   argument role allocation size format element-size before unwritten-before after bag head nans
//   infinities sum magnitude place
//
// `role` is r (a pointer to const), w (any other pointer) or ? (a word that points into the block).
// `before`, `after`, `bag` and `head` are hexadecimal, and `sum` and `magnitude` are C's "%a".
// device/scan_job.h says what they mean.
#pragma once

#include "common/number_format.h"
#include "common/text.h"

#include <stdio.h>

enum { STEP_BUFFERS = 16, LONGEST_STEP = 65536 };

enum step_kind { STEP_LAUNCH, STEP_UPLOAD, STEP_DOWNLOAD, STEP_COPY };

struct buffer {
    uint64_t argument, allocation, size, format, element_size;
    char role;
    uint64_t before, unwritten_before, after, bag, head, nans, infinities;
    double sum, magnitude;
    const char *place;
};

// Its texts point into the line that it was parsed from, and hold no control characters.
struct step {
    enum step_kind kind;
    uint64_t number;
    const char *name, *place, *configuration, *arguments;
    uint64_t argument_hash;
    size_t buffer_count;
    struct buffer buffers[STEP_BUFFERS];
};

// Changes `line`, which has no line ending. Any bytes are safe to pass.
bool step_parse(char *line, struct step *step);

enum { LOOKAHEAD = 256 };

// Holds the next LOOKAHEAD steps at most, however long the file is.
struct recording {
    FILE *file;
    const char *path;
    size_t line_number;
    bool ended;
    bool cut_short;    // Its last line had no ending, and was left out.
    char problem[256]; // Why it could not be read, or "".
    size_t first, count;
    struct {
        char *line;
        struct step step;
    } window[LOOKAHEAD];
};

// Never NULL. Check `problem`, here and after the last step.
struct recording *recording_open(const char *path);
void recording_close(struct recording *recording);

// The step `ahead` places on, or NULL at the end. A last line that a crash cut short is left out.
const struct step *recording_peek(struct recording *recording, size_t ahead);
void recording_advance(struct recording *recording, size_t steps);
