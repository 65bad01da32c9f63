// Turns the library's marks into places and quoted source.
#pragma once

#include "common/wire.h"
#include "tool/binary/frames.h"

mark_expander marks_expand;

// What a MARK_CALLERS becomes.
void marks_add_callers(struct text *out, const char *addresses, bool color);

// "file:line", or as much as is known.
void marks_add_place(struct text *out, const struct frame *frame);

// The payload of a MARK_QUOTE_LINE as a frame, whose texts point into it. Changes `payload`.
struct frame marks_line(char *payload);
