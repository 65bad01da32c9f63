#include "tool/base/console.h"

#include "common/layout.h"

#include <limits.h>
#include <unistd.h>

static struct outlet outlet = {STDERR_FILENO, -1};

void console_use_log(int log) { outlet = (struct outlet){log, STDERR_FILENO}; }

void console_write(const struct text *lines) { outlet_write(&outlet, lines->data, lines->length); }

void console_line(const char *format, ...) {
    TEXT(words, PIPE_BUF);
    va_list arguments;
    va_start(arguments, format);
    text_add_list(&words, format, arguments);
    va_end(arguments);
    TEXT(line, 5 * PIPE_BUF);
    layout_add_prefix(&line);
    text_add_untrusted(&line, words.data, words.length);
    text_add(&line, "\n");
    console_write(&line);
}
