// What doctor prints: labelled rows, and after them the changes that it advises.
#pragma once

#include "common/text.h"

void chart_row(const char *label, const char *format, ...) PRINTF_LIKE(2);

// Kept for the end. The same advice is given once.
void chart_advise(const char *format, ...) PRINTF_LIKE(1);

void chart_finish(void);

// A name from the user or the program, made safe to print: "%s", SHOWN(name).
#define SHOWN(name) chart_shown(name).text
struct shown {
    char text[1024];
};
struct shown chart_shown(const char *name);
