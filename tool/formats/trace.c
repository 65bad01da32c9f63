#include "tool/formats/trace.h"

#include "common/range_map.h"
#include "tool/formats/marks.h"
#include "tool/formats/report_file.h"

#include <stdlib.h>
#include <unistd.h>

#define ENDING "\n]\n"
#define EMPTY_TRACE "[" ENDING

enum { TRACK_BITS = 9, TIME_DIGITS = 16 };

static double microseconds(uint64_t nanoseconds) { return (double)nanoseconds / 1000; }

// Takes `events`.
static void append(json_t *events) {
    char *text = json_dumps(events, JSON_COMPACT | JSON_EMBED | JSON_REAL_PRECISION(TIME_DIGITS));
    int file = report_file_lock(FILE_TIMELINE);
    if (file >= 0) {
        size_t size = (size_t)lseek(file, 0, SEEK_END);
        const char *lead = size == 0 ? "[" : size == strlen(EMPTY_TRACE) ? "" : ",";
        char *more = NULL;
        int length = asprintf(&more, "%s%s%s", lead, text && *text ? "\n" : "", text ? text : "");
        if (length < 0) abort();
        if (size == 0 || json_array_size(events))
            report_file_append(FILE_TIMELINE, file, more, (size_t)length, ENDING);
        free(more);
        close(file);
    }
    free(text);
    json_decref(events);
}

void trace_create(void) { append(json_array()); }

static json_t *new_event(const char *phase, const char *name, json_t *arguments) {
    return json_pack("{ss so si so}", "ph", phase, "name", json_of_text(name), "pid", job.process, "args",
                     arguments);
}

void trace_name_process(const char *program) {
    TEXT(name, 256);
    text_add(&name, "%s%s", job.label, base_name(program));
    append(
        json_pack("[o]", new_event("M", "process_name", json_pack("{so}", "name", json_of_text(name.data)))));
}

// A track is drawn as a thread, whose number must differ from those of the file's other processes.
static json_t *thread_of(const char *track, json_t *events) {
    static json_t *threads;
    if (!threads) threads = json_object();
    json_t *thread = json_object_get(threads, track);
    if (thread) return thread;
    thread = json_integer(((json_int_t)job.process << TRACK_BITS) + (json_int_t)json_object_size(threads));
    json_object_set_new_nocheck(threads, track, thread);
    json_t *naming = new_event("M", "thread_name", json_pack("{so}", "name", json_of_text(track)));
    json_object_set(naming, "tid", thread);
    json_array_append_new(events, naming);
    return thread;
}

// NULL for no stack. Its frames come only with the first event that has it.
static json_t *place_of(uint64_t stack, const char *frames) {
    static struct range_map places;
    struct known_place {
        struct range stack;
        json_t *text;
    } *known = range_map_find(&places, range_at(stack));
    if (!known && *frames && (known = malloc(sizeof *known))) {
        TEXT(place, PATH_MAX);
        marks_add_place(&place, frames_users(frames));
        *known = (struct known_place){range_at(stack), json_of_text(place.data)};
        range_map_insert(&places, known);
    }
    return known ? known->text : NULL;
}

static void add_event(json_t *events, struct wire_event header, const char *const strings[4]) {
    enum { TRACK, NAME, DETAIL, FRAMES };
    json_t *arguments = json_object();
    json_t *event = new_event(*strings[TRACK] ? "X" : "C", strings[NAME], arguments);
    json_object_set_new(event, "ts", json_real(microseconds(header.time)));
    if (*strings[TRACK]) {
        json_object_set_new(event, "dur", json_real(microseconds(header.value)));
        json_object_set(event, "tid", thread_of(strings[TRACK], events));
        json_object_set(arguments, "at", place_of(header.stack, strings[FRAMES]));
        if (*strings[DETAIL]) json_object_set_new(arguments, "detail", json_of_text(strings[DETAIL]));
    } else {
        json_object_set_new(arguments, "value", json_integer((json_int_t)smaller(header.value, INT64_MAX)));
    }
    json_array_append_new(events, event);
}

void trace_add_batch(const char *batch, size_t length) {
    json_t *events = json_array();
    for (const char *end = batch + length; batch + sizeof(struct wire_event) < end;) {
        struct wire_event header;
        const char *strings[4];
        memcpy(&header, batch, sizeof header);
        batch += sizeof header;
        FOR_EACH_ITEM (string, strings) {
            *string = batch;
            if (batch < end) batch += strlen(batch) + 1;
        }
        add_event(events, header, strings);
    }
    append(events);
}

void trace_add_finding(const json_t *finding) {
    TEXT(name, 128);
    text_add(&name, "%s[%s]", member_text(finding, "severity"), member_text(finding, "rule"));
    json_t *events = json_array();
    json_t *event = new_event(
        "i", name.data,
        json_pack("{ss ss}", "title", member_text(finding, "title"), "text", member_text(finding, "text")));
    json_object_update_new(event, json_pack("{sf ss sO}", "ts", microseconds(clock_now()), "s", "t", "tid",
                                            thread_of("findings", events)));
    json_array_append_new(events, event);
    append(events);
}
