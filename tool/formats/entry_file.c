#include "tool/formats/entry_file.h"

#include "tool/formats/entry.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>

void entry_add_author(struct text *author, const json_t *entry) {
    text_add(author, "process %lld on %s", member_number(entry, "pid"), member_text(entry, "host"));
    if (json_is_integer(json_object_get(entry, "rank")))
        text_add(author, " (rank %lld)", member_number(entry, "rank"));
}

// What is wrong with the entry, or NULL.
static const char *fault_in(const json_t *entry) {
    json_int_t rank = member_number(entry, "rank");
    json_int_t count = member_number(entry, "rank_count");
    if (member_number(entry, "version") < 1 || !*member_text(entry, "type"))
        return "is not from cudaguard's json option";
    if (member_number(entry, "version") > ENTRY_VERSION) return "is from a newer cudaguard";
    if (rank < 0 || rank >= MOST_RANKS || count < 0 || count > MOST_RANKS) return "has a rank out of range";
    return NULL;
}

static void keep(json_t *entry, json_t *entries, json_t *last_findings) {
    TEXT(author, 256);
    entry_add_author(&author, entry);
    if (member_is(entry, "type", "finding")) json_object_set_nocheck(last_findings, author.data, entry);
    json_t *finding = json_object_get(last_findings, author.data);
    if (!member_is(entry, "type", "note"))
        json_array_append(entries, entry);
    else if (finding)
        entry_add_note(finding, member_text(entry, "note"));
}

static json_t *gap_at(const char *path, size_t number) {
    TEXT(text, PATH_MAX);
    text_add(&text, "line %zu of %s is cut short, and may have held a finding", number, path);
    return json_pack("{ss so}", "type", "gap", "text", json_of_text(text.data));
}

bool entry_file_read(const char *path, json_t *entries, struct text *problem) {
    FILE *file = fopen(path, "re");
    json_t *last_findings = json_object();
    char *line = NULL;
    size_t capacity = 0;
    const char *fault = NULL;
    ssize_t length;
    for (size_t number = 1; file && !fault && (length = getline(&line, &capacity, file)) > 0; number++) {
        if (strspn(line, " \t\r\n") == (size_t)length) continue;
        json_t *entry = json_loadb(line, (size_t)length, 0, NULL);
        bool cut_short = !entry && *line == '{' && line[length - 1] != '\n';
        fault = cut_short ? NULL : fault_in(entry);
        if (cut_short) json_array_append_new(entries, gap_at(path, number));
        if (fault) text_add(problem, "line %zu %s", number, fault);
        if (entry && !fault) keep(entry, entries, last_findings);
        json_decref(entry);
    }
    if (!file || (!fault && !feof(file))) text_add(problem, "%s", fault = strerror(errno));
    if (file) (void)fclose(file);
    free(line);
    json_decref(last_findings);
    return !fault;
}
