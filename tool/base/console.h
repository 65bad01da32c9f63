// What the cudaguard program prints on a program's behalf.
#pragma once

#include "common/text.h"

// Output goes to standard error, and to `spare` once that fails.
void console_set_spare(int spare);
void console_write(const struct text *lines);

// One line, after the prefix. Control characters in it are shown as \xNN.
void console_line(const char *format, ...) PRINTF_LIKE(1);
