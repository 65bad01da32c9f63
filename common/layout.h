// How cudaguard's lines look and reach the user, alike in the library and in the cudaguard program.
#pragma once

#include "common/wire.h"

// Turns the option color=auto into always or never, to suit `file`.
void layout_settle_color(int file);

// "cudaguard[PID]: rank 3: ", or as much of it as applies.
void layout_add_prefix(struct text *line);
// "cudaguard[PID]: error[rule]: rank 3: "
void layout_add_headline(struct text *line, const char *severity, const char *rule);
// "   = help: "
void layout_add_label(struct text *line, const char *label, size_t length, bool in_color);
// "1 error, 0 warnings; 2 launches, 1 allocation"
void layout_add_totals(struct text *line, const struct totals *totals);
// "cudaguard: cannot write OPTION PATH: REASON", where `error` is an errno.
void layout_add_refusal(struct text *line, const char *option, const char *path, int error);

struct outlet {
    int file;
    int spare; // Takes over, with a word of explanation, once `file` refuses a write. May be -1.
};

// Writes whole lines at a time, so that those of several processes do not interleave.
void outlet_write(struct outlet *outlet, const char *lines, size_t length);
