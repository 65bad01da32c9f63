// What the cudaguard program prints on a program's behalf.
#pragma once

#include "common/text.h"

// Output goes to standard error. After this call it goes to `log`, until that refuses a write.
void console_use_log(int log);
void console_write(const struct text *lines);

// One line, after the prefix. Control characters in it are shown as \xNN.
void console_line(const char *format, ...) PRINTF_LIKE(1);
