#include "tool/helper/publish.h"

#include "common/options.h"
#include "tool/base/console.h"
#include "tool/formats/entry.h"
#include "tool/formats/report_file.h"
#include "tool/formats/sarif.h"
#include "tool/formats/suppressions.h"
#include "tool/formats/trace.h"

#include <stdlib.h>
#include <unistd.h>

enum { MOST_LISTED_UNUSED = 20 };

static struct suppressions suppressions;
static json_int_t finding_count;

static bool load_suppressions(void) {
    const struct job_file *file = &job.files[FILE_SUPPRESSIONS];
    TEXT(problem, 1024);
    suppressions_clear(&suppressions);
    if (!file->use || suppressions_load(&suppressions, file->path, &problem)) return true;
    console_line("cannot use suppressions %s: %s", file->path, problem.data);
    return false;
}

static void start_empty(enum job_file_kind kind) {
    if (!report_file_empty(kind)) return;
    if (kind == FILE_SARIF) sarif_add(NULL);
    if (kind == FILE_TIMELINE) trace_create();
}

void publish_prepare(bool usable[FILE_KIND_COUNT]) {
    usable[FILE_LOG] = true;
    usable[FILE_SUPPRESSIONS] = load_suppressions();
    for (enum job_file_kind kind = FILE_JSON; kind <= FILE_TIMELINE; kind++) {
        if (job.files[kind].use == USE_CLAIMED) start_empty(kind);
        usable[kind] = job.files[kind].use != USE_NONE;
    }
}

static void write_line(const json_t *entry) {
    int file = report_file_lock(FILE_JSON);
    if (file < 0) return;
    char *object = json_dumps(entry, JSON_COMPACT);
    char *line = NULL;
    int length = object ? asprintf(&line, "%s\n", object) : -1;
    if (length < 0) abort();
    report_file_append(FILE_JSON, file, line, (size_t)length, "");
    free(line);
    free(object);
    close(file);
}

static void write_to_sarif(json_t *entry) {
    json_t *entries = json_pack("[O]", entry);
    sarif_add(entries);
    json_decref(entries);
}

// Frees `members`.
static void write_entry(const char *type, json_t *members, bool to_sarif) {
    json_t *entry = entry_new(type);
    json_object_update_new(entry, members);
    write_line(entry);
    if (to_sarif) write_to_sarif(entry);
    json_decref(entry);
}

void publish_start(void) {
    load_suppressions();
    for (enum job_file_kind kind = FILE_JSON; kind <= FILE_TIMELINE; kind++)
        if (job_starts_own_file(kind)) start_empty(kind);
    job.follows_exec = true; // A second start comes only after an exec() that failed.
    char program[PATH_MAX] = "";
    TEXT(link, 32);
    text_add(&link, "/proc/%d/exe", job.process);
    (void)!readlink(link.data, program, sizeof program - 1);
    write_entry("start",
                json_pack("{so so ss sI}", "rank_count",
                          job.rank_count ? json_integer(job.rank_count) : json_null(), "program",
                          json_of_text(program), "cudaguard", CUDAGUARD_VERSION, "time",
                          (json_int_t)time(NULL)),
                true);
    trace_name_process(program);
}

struct suppression_result publish_finding(json_t *finding) {
    struct suppression_result result = {.suppressed = suppressions_match(&suppressions, finding)};
    if (result.suppressed || ++finding_count > MOST_KEPT) return result;
    struct text suggestion = text_in(result.suppression, sizeof result.suppression);
    if (options.gen_suppressions) suppression_suggest(&suggestion, finding);
    json_object_set_new(finding, "pid", json_integer(job.process));
    json_object_set_new(finding, "time", json_integer(time(NULL)));
    write_line(finding);
    if (finding_count <= MOST_PRINTED) write_to_sarif(finding);
    trace_add_finding(finding);
    return result;
}

void publish_note(const char *note) {
    write_entry("note", json_pack("{so}", "note", json_of_text(note)), false);
}

void publish_list_unused(void) {
    size_t unused = 0;
    for (size_t i = 0; i < suppressions.count; i++)
        if (!suppressions.items[i].used && ++unused <= MOST_LISTED_UNUSED)
            console_line("suppression not used by this process, on line %zu: %s", suppressions.items[i].line,
                         suppressions.items[i].text);
    if (unused > MOST_LISTED_UNUSED)
        console_line("and %zu more unused suppressions", unused - MOST_LISTED_UNUSED);
}

void publish_summary(const struct totals *totals, char *caveats) {
    json_t *lines = json_array();
    for (const char *line; (line = strsep(&caveats, "\n"));)
        if (*line) json_array_append_new(lines, json_of_text(line));
    json_t *unused = json_array();
    for (size_t i = 0; i < suppressions.count; i++)
        if (!suppressions.items[i].used)
            json_array_append_new(unused, json_pack("{sI so}", "line", (json_int_t)suppressions.items[i].line,
                                                    "text", json_of_text(suppressions.items[i].text)));
    write_entry("summary",
                json_pack("{sb sI sI sI sI sI so so}", "incomplete", totals->incomplete, "errors",
                          totals->errors, "warnings", totals->warnings, "suppressed", totals->suppressed,
                          "launches", totals->launches, "allocations", totals->allocations, "caveats", lines,
                          "unused_suppressions", unused),
                true);
}
