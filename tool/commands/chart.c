#include "tool/commands/chart.h"

#include <stdio.h>

static char advice[8192];

void chart_row(const char *label, const char *format, ...) {
    TEXT(row, 4096);
    va_list arguments;
    va_start(arguments, format);
    text_add_list(&row, format, arguments);
    va_end(arguments);
    printf("%-13s %s\n", label, row.data);
}

void chart_advise(const char *format, ...) {
    TEXT(change, 2048);
    va_list arguments;
    va_start(arguments, format);
    text_add_list(&change, format, arguments);
    va_end(arguments);
    struct text all = {advice, sizeof advice, strlen(advice)};
    if (!strstr(advice, change.data)) text_add(&all, "%s\n", change.data);
}

void chart_finish(void) {
    if (*advice) putchar('\n');
    for (char *rest = advice; rest && *rest;) chart_row("change", "%s", strsep(&rest, "\n"));
}

struct shown chart_shown(const char *name) {
    struct shown shown;
    struct text text = text_in(shown.text, sizeof shown.text);
    text_add_untrusted(&text, name, strlen(name));
    return shown;
}
