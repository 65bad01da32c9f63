#include "tool/formats/marks.h"

#include "common/layout.h"
#include "common/options.h"
#include "tool/binary/source.h"

#include <stdlib.h>
#include <sys/stat.h>

void marks_add_place(struct text *out, const struct frame *frame) {
    if (frame->path) {
        source_add_path(out, frame->path);
        text_add(out, ":%d", frame->line);
        return;
    }
    if (frame->function) text_add(out, "%s+0x%lx in ", frame->function, frame->offset);
    text_add_untrusted(out, frame->module, strlen(frame->module));
    if (!frame->function) text_add(out, "+0x%lx", frame->offset);
}

static void add_quote(struct text *out, const struct frame *frame) {
    text_add(out, "  --> ");
    marks_add_place(out, frame);
    if (frame->path && frame->function) text_add(out, " in %s", frame->function);
    struct stat source;
    if (frame->path && frame->built_at && stat(frame->path, &source) == 0 &&
        source.st_mtime > frame->built_at)
        text_add(out, " (this file is newer than the program)");
    text_add(out, "%s\n", frame->path ? "" : " (build with -g to see the line)");
    if (frame->path) source_add_quote(out, frame->path, frame->line);
}

// A line of an extension is followed by the line of Python that called it.
static void add_both(struct text *out, const char *addresses,
                     void (*add)(struct text *, const struct frame *), const char *between) {
    const struct frame *users = frames_users(addresses);
    const struct frame *script = frames_script(addresses);
    add(out, users);
    if (!script || script == users) return;
    text_add(out, "%s", between);
    add(out, script);
}

// A call is often made in a small wrapper, and its callers then hold the mistake.
void marks_add_callers(struct text *out, const char *addresses, bool color) {
    enum { MOST_CALLERS = 3 };
    const struct frame *frames[1 + MOST_CALLERS + 1];
    size_t count = frames_script(addresses) ? 0 : frames_of_user(addresses, frames, COUNT_OF(frames));
    size_t with_lines = 0;
    while (with_lines < count && frames[with_lines]->path) with_lines++;
    if (with_lines < 2) return;
    layout_add_label(out, "note", strlen("note"), color);
    text_add(out, "%s was called", frames[0]->function ? frames[0]->function : "it");
    for (size_t i = 1; i < smaller(with_lines, 1 + MOST_CALLERS); i++) {
        text_add(out, "%s from ", i > 1 ? "," : "");
        marks_add_place(out, frames[i]);
        if (frames[i]->function) text_add(out, " in %s", frames[i]->function);
    }
    text_add(out, "%s\n", with_lines > 1 + MOST_CALLERS ? ", ..." : "");
}

struct frame marks_line(char *payload) {
    struct frame frame = {.line = (int)strtol(strsep(&payload, "\t"), NULL, 10)};
    frame.function = strsep(&payload, "\t");
    frame.path = payload ? payload : "";
    return frame;
}

void marks_expand(enum mark kind, const char *payload, size_t length, struct text *out) {
    char *text = strndup(payload, length);
    if (!text) return;
    switch (kind) {
    case MARK_PLACE: add_both(out, text, marks_add_place, " from "); break;
    case MARK_QUOTE: add_both(out, text, add_quote, ""); break;
    case MARK_CALLERS: marks_add_callers(out, text, options.color == COLOR_ALWAYS); break;
    case MARK_DISPLAY_PATH: source_add_path(out, text); break;
    case MARK_LABEL: layout_add_label(out, text, length, options.color == COLOR_ALWAYS); break;
    case MARK_QUOTE_LINE: {
        struct frame frame = marks_line(text);
        source_add_quote(out, frame.path, frame.line);
    }
    }
    free(text);
}
