#include "tool/formats/entry.h"

#include "common/job.h"
#include "common/layout.h"
#include "tool/base/console.h"
#include "tool/formats/marks.h"

#include <stdlib.h>
#include <unistd.h>

json_t *entry_new(const char *type) {
    char host[HOST_NAME_MAX + 1] = "";
    gethostname(host, sizeof host - 1);
    return json_pack("{si ss so si so}", "version", ENTRY_VERSION, "type", type, "host", json_of_text(host),
                     "pid", job.process, "rank", job.rank == NO_RANK ? json_null() : json_integer(job.rank));
}

static void set_known(json_t *object, const char *name, const char *text) {
    if (text && *text) json_object_set_new(object, name, json_of_text(text));
}

static json_t *describe_frame(const struct frame *frame) {
    char real[PATH_MAX];
    json_t *description = json_object();
    if (frame->path) {
        set_known(description, "file", realpath(frame->path, real) ? real : frame->path);
        json_object_set_new(description, "line", json_integer(frame->line));
    }
    set_known(description, "function", frame->function);
    set_known(description, "library", frame->module);
    if (!frame->path) json_object_set_new(description, "offset", json_integer((json_int_t)frame->offset));
    return description;
}

static void add_frame(const struct frame *frame, void *stack) {
    json_array_append_new(stack, describe_frame(frame));
}

static void add_place(json_t *finding, const char *role, const struct frame *frame) {
    json_t *places = json_object_get(finding, "places");
    json_t *place = describe_frame(frame);
    size_t index;
    json_t *earlier;
    json_array_foreach(places, index, earlier) {
        json_object_set(place, "role", json_object_get(earlier, "role"));
        if (!json_equal(place, earlier)) continue;
        json_decref(place);
        return;
    }
    json_object_set_new(place, "role", json_string(role));
    json_array_append_new(places, place);
}

// An expander has no argument of its own to carry these.
static json_t *current_finding;
static const char *current_role; // Of a MARK_PLACE.

static void expand_and_collect(enum mark kind, const char *payload, size_t length, struct text *out) {
    if (kind == MARK_LABEL) {
        layout_add_label(out, payload, length, false);
        return;
    }
    char *text = strndup(payload, length);
    if (!text) abort();
    if (kind == MARK_CALLERS)
        marks_add_callers(out, text, false);
    else
        marks_expand(kind, payload, length, out);
    if (kind == MARK_QUOTE || (kind == MARK_PLACE && current_role))
        add_place(current_finding, kind == MARK_QUOTE ? "host" : current_role, frames_users(text));
    if (kind == MARK_QUOTE_LINE) {
        struct frame frame = marks_line(text);
        // Only hunt quotes a line without knowing its function, and that line is a launch.
        add_place(current_finding, frame.function && *frame.function ? "device" : "host", &frame);
    }
    free(text);
}

static json_t *expand(const char *marked, const char *role) {
    TEXT(text, WIRE_LIMIT);
    current_role = role;
    wire_expand(marked, &text, expand_and_collect);
    return json_of_text(text.data);
}

static json_t *remarks_in(const char *text, const char *label) {
    TEXT(start, 32);
    layout_add_label(&start, label, strlen(label), false);
    json_t *remarks = json_array();
    for (size_t length; *text; text += length + (text[length] != '\0')) {
        length = strcspn(text, "\n");
        if (starts_with(text, start.data))
            json_array_append_new(remarks, json_stringn(text + start.length, length - start.length));
    }
    return remarks;
}

static json_t *stack_of(const char *site) {
    json_t *stack = json_array();
    char *frames = *site ? strndup(site + 2, strcspn(site + 2, MARK_CLOSE)) : NULL;
    if (frames) frames_visit(frames, add_frame, stack);
    free(frames);
    return stack;
}

json_t *entry_of_finding(const struct finding_text *finding) {
    json_t *entry = current_finding = entry_new("finding");
    json_object_update_new(
        entry, json_pack("{ss ss sn so s[]}", "rule", finding->rule, "severity", finding->severity, "title",
                         "kernel", json_of_text(*finding->kernel ? finding->kernel : NULL), "places"));
    // In three passes, so that the place that the arrow points to comes first, and the call next.
    json_t *text = expand(finding->body, NULL);
    json_decref(expand(finding->site, "host"));
    json_decref(expand(finding->body, "related"));
    json_object_set_new(entry, "title", expand(finding->title, "related"));
    json_object_set_new(entry, "help", remarks_in(json_string_value(text), "help"));
    json_object_set_new(entry, "notes", remarks_in(json_string_value(text), "note"));
    json_object_set_new(entry, "text", text);
    json_object_set_new(entry, "stack", stack_of(finding->site));
    return entry;
}

void entry_add_note(json_t *finding, const char *note) {
    json_t *words = json_of_text(note);
    TEXT(label, 32);
    layout_add_label(&label, "note", strlen("note"), false);
    json_object_set_new(
        finding, "text",
        json_sprintf("%s%s%s\n", member_text(finding, "text"), label.data, json_string_value(words)));
    json_array_append_new(json_object_get(finding, "notes"), words);
}

static const char *printable(struct text *storage, const char *text) {
    text_add_untrusted(storage, text, strlen(text));
    return storage->data;
}

void entry_print(const json_t *finding, const char *suppression) {
    TEXT(rule, 128);
    TEXT(lines, WIRE_LIMIT);
    layout_add_headline(&lines, member_is(finding, "severity", "error") ? "error" : "warning",
                        printable(&rule, member_text(finding, "rule")));
    printable(&lines, member_text(finding, "title"));
    text_add(&lines, "\n");
    for (const char *line = member_text(finding, "text"); *line; line += *line == '\n') {
        size_t length = strcspn(line, "\n");
        text_add_untrusted(&lines, line, length);
        text_add(&lines, "\n");
        line += length;
    }
    if (*suppression) {
        layout_add_label(&lines, SUPPRESSION_LABEL, strlen(SUPPRESSION_LABEL), false);
        text_add(&lines, "%s\n", suppression);
    }
    console_write(&lines);
}
