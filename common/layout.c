#include "common/layout.h"

#include "common/job.h"
#include "common/options.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

void layout_settle_color(int file) {
    const char *no_color = getenv("NO_COLOR");
    if (options.color == COLOR_AUTO)
        options.color = isatty(file) && !(no_color && *no_color) ? COLOR_ALWAYS : COLOR_NEVER;
}

void layout_add_prefix(struct text *line) { text_add(line, "%s: %s", job.prefix, job.label); }

void layout_add_headline(struct text *line, const char *severity, const char *rule) {
    bool in_color = options.color == COLOR_ALWAYS;
    const char *color = strcmp(severity, "error") == 0 ? "\033[1;31m" : "\033[1;33m";
    text_add(line, "%s: %s%s[%s]%s: %s", job.prefix, in_color ? color : "", severity, rule,
             in_color ? "\033[0m" : "", job.label);
}

void layout_add_label(struct text *line, const char *label, size_t length, bool in_color) {
    text_add(line, in_color ? "   = \033[1m%.*s\033[0m: " : "   = %.*s: ", (int)length, label);
}

void layout_add_totals(struct text *line, const struct totals *totals) {
    if (totals->incomplete && !totals->errors)
        text_add(line, "no verdict, as the check is incomplete");
    else
        text_add(line, "%lu error%s", totals->errors, plural(totals->errors, "s"));
    text_add(line, ", %lu warning%s", totals->warnings, plural(totals->warnings, "s"));
    if (totals->suppressed) text_add(line, ", %lu suppressed", totals->suppressed);
    text_add(line, "; %lu launch%s, %lu allocation%s", totals->launches, plural(totals->launches, "es"),
             totals->allocations, plural(totals->allocations, "s"));
}

void layout_add_refusal(struct text *line, const char *option, const char *path, int error) {
    layout_add_prefix(line);
    text_add(line, "cannot write %s ", option);
    text_add_untrusted(line, path, strlen(path));
    text_add(line, ": %s",
             error == ELOOP    ? "it is a symbolic link"
             : error == ESPIPE ? "it is not a regular file"
                               : strerror(error));
}

static void turn_to_spare(struct outlet *outlet) {
    TEXT(notice, PATH_MAX);
    layout_add_refusal(&notice, "log_file", job.files[FILE_LOG].path, errno);
    text_add(&notice, "; using standard error\n");
    write_fully(outlet->spare, notice.data, notice.length);
    *outlet = (struct outlet){outlet->spare, -1};
}

void outlet_write(struct outlet *outlet, const char *lines, size_t length) {
    while (length > 0) {
        // A pipe keeps only PIPE_BUF bytes together.
        const char *last_break = length > PIPE_BUF ? memrchr(lines, '\n', PIPE_BUF) : NULL;
        size_t part = last_break ? (size_t)(last_break + 1 - lines) : length;
        if (!write_fully(outlet->file, lines, part) && outlet->spare >= 0) {
            turn_to_spare(outlet);
            continue;
        }
        lines += part;
        length -= part;
    }
}
