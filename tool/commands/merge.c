#include "tool/commands/merge.h"

#include "common/layout.h"
#include "common/options.h"
#include "tool/base/console.h"
#include "tool/commands/run.h"
#include "tool/formats/entry.h"
#include "tool/formats/entry_file.h"
#include "tool/formats/report_file.h"
#include "tool/formats/sarif.h"

#include <stdlib.h>
#include <unistd.h>

#define USAGE                                                                                                \
    "usage: cudaguard report [--sarif=FILE] [--ranks=N] [--exitcode=N] [--fail_on=warning] [--color=WHEN] "  \
    "FILE...\n"

enum { EXIT_INCOMPLETE = 1, MOST_LINES_OF_A_KIND = 24, LINE_BYTES = 1024 };

// The objects keep their members in the order of arrival.
static struct {
    json_t *processes; // By author: its summary, or else its first entry.
    json_t *gaps;      // Lines about what the files have lost.
    json_t *findings;  // By identity: its first entry, which gains "ranks" and "authors".
    json_t *for_sarif;
    json_int_t rank_count;
    bool incomplete;
} merged;

static int compare_numbers(const void *a, const void *b) {
    return (*(const json_int_t *)a > *(const json_int_t *)b) -
           (*(const json_int_t *)a < *(const json_int_t *)b);
}

// Sorts an array of ranks and drops its repeats, and adds it as "rank 2" or "ranks 0-3, 7".
static void add_ranks(struct text *text, json_t *ranks) {
    size_t count = json_array_size(ranks);
    json_int_t *sorted = calloc(count, sizeof *sorted);
    if (!sorted) abort();
    for (size_t i = 0; i < count; i++) sorted[i] = json_integer_value(json_array_get(ranks, i));
    qsort(sorted, count, sizeof *sorted, compare_numbers);
    json_array_clear(ranks);
    text_add(text, sorted[0] == sorted[count - 1] ? "rank" : "ranks");
    for (size_t first = 0, next = 0; first < count; first = next) {
        while (++next < count && sorted[next] <= sorted[next - 1] + 1) continue;
        text_add(text, "%s %lld", first ? "," : "", sorted[first]);
        if (sorted[next - 1] > sorted[first]) text_add(text, "-%lld", sorted[next - 1]);
        for (json_int_t rank = sorted[first]; rank <= sorted[next - 1]; rank++)
            json_array_append_new(ranks, json_integer(rank));
    }
    free(sorted);
}

static void collect_rank(json_t *ranks, const json_t *entry) {
    json_t *rank = json_object_get(entry, "rank");
    if (json_is_integer(rank)) json_array_append(ranks, rank);
}

// Titles hold sizes and launch numbers, which differ between ranks that make the same mistake.
static char *identity_of(const json_t *finding) {
    json_t *parts = json_pack("[sss]", member_text(finding, "rule"), member_text(finding, "severity"),
                              member_text(finding, "kernel"));
    size_t index;
    json_t *place;
    json_array_foreach(json_object_get(finding, "places"), index, place) {
        if (!member_is(place, "role", "related")) json_array_append(parts, place);
    }
    char *identity = json_dumps(parts, JSON_SORT_KEYS);
    json_decref(parts);
    return identity;
}

static void merge_finding(json_t *entry, const char *author) {
    char *identity = identity_of(entry);
    json_t *finding = json_object_get(merged.findings, identity);
    if (!finding) {
        json_object_set(merged.findings, identity, finding = entry);
        json_object_update_new(finding, json_pack("{s[] s{}}", "ranks", "authors"));
    }
    free(identity);
    collect_rank(json_object_get(finding, "ranks"), entry);
    json_object_set_new_nocheck(json_object_get(finding, "authors"), author, json_true());
}

// Process numbers are used again, above all in containers, and exec() keeps its own.
static void keep_earlier_process(const char *author) {
    json_t *earlier = json_object_get(merged.processes, author);
    TEXT(key, 300);
    text_add(&key, "%s, %zu", author, json_object_size(merged.processes));
    if (earlier) json_object_set_nocheck(merged.processes, key.data, earlier);
}

static void merge_entry(json_t *entry) {
    TEXT(author, 256);
    entry_add_author(&author, entry);
    const json_t *last = json_object_get(merged.processes, author.data);
    bool is_start = member_is(entry, "type", "start");
    if (member_is(entry, "type", "gap")) json_array_append(merged.gaps, entry);
    if (member_is(entry, "type", "finding")) {
        merge_finding(entry, author.data);
        if (!last) json_object_set_nocheck(merged.processes, author.data, entry);
    }
    if (!is_start && !member_is(entry, "type", "summary")) return;
    if (is_start || member_is(last, "type", "summary")) keep_earlier_process(author.data);
    json_object_set_nocheck(merged.processes, author.data, entry);
    json_array_append(merged.for_sarif, entry);
}

static void show_finding(json_t *finding, struct totals *totals) {
    json_t *ranks = json_object_get(finding, "ranks");
    json_t *authors = json_object_get(finding, "authors");
    TEXT(note, LINE_BYTES);
    text_add(&note, "seen in ");
    if (json_array_size(ranks))
        add_ranks(&note, ranks);
    else if (json_object_size(authors) == 1)
        text_add(&note, "%s", json_object_iter_key(json_object_iter(authors)));
    else
        text_add(&note, "%zu processes", json_object_size(authors));
    entry_add_note(finding, note.data);
    entry_print(finding, "");
    json_object_del(finding, "rank");
    json_array_append(merged.for_sarif, finding);
    ++*(member_is(finding, "severity", "error") ? &totals->errors : &totals->warnings);
}

PRINTF_LIKE(1) static void show_gap(const char *format, ...) {
    TEXT(gap, 2 * LINE_BYTES);
    va_list arguments;
    va_start(arguments, format);
    text_add_list(&gap, format, arguments);
    va_end(arguments);
    console_line("%s", gap.data);
    json_array_append_new(merged.for_sarif,
                          json_pack("{ss so}", "type", "gap", "text", json_of_text(gap.data)));
    merged.incomplete = true;
}

static void show_gap_of_ranks(json_t *ranks, const char *what) {
    TEXT(list, LINE_BYTES);
    if (json_array_size(ranks)) add_ranks(&list, ranks);
    if (list.length) show_gap("%s %s", list.data, what);
    json_decref(ranks);
}

static void show_gaps(void) {
    static bool present[MOST_RANKS];
    json_t *unfinished = json_array();
    size_t index;
    json_t *gap;
    json_array_foreach(merged.gaps, index, gap) { show_gap("%s", member_text(gap, "text")); }
    const char *key;
    json_t *last;
    json_object_foreach(merged.processes, key, last) {
        TEXT(author, 256);
        entry_add_author(&author, last);
        bool ranked = json_is_integer(json_object_get(last, "rank"));
        present[member_number(last, "rank")] |= ranked;
        if (json_is_true(json_object_get(last, "incomplete")))
            show_gap("%s was not fully checked", author.data);
        if (member_is(last, "type", "summary")) continue;
        collect_rank(unfinished, last);
        if (!ranked) show_gap("%s ended without a summary: killed, or still running", author.data);
    }
    show_gap_of_ranks(unfinished, "ended without a summary: killed, or still running");
    json_t *missing = json_array();
    for (json_int_t rank = 0; rank < merged.rank_count; rank++)
        if (!present[rank]) json_array_append_new(missing, json_integer(rank));
    show_gap_of_ranks(missing, "missing: no file was given, or no CUDA call was made");
    if (!json_object_size(merged.processes)) show_gap("these files hold no process that used CUDA");
}

// Counts the summaries that have each line in the array `member`, and shows those that `least` have.
static void show_shared_lines(const char *member, const char *lead, json_int_t least) {
    json_t *counts = json_object();
    const char *key;
    json_t *value;
    json_object_foreach(merged.processes, key, value) {
        size_t index;
        json_t *item;
        json_array_foreach(json_object_get(value, member), index, item) {
            TEXT(line, LINE_BYTES);
            if (json_is_object(item)) text_add(&line, "line %lld: ", member_number(item, "line"));
            text_add(&line, "%s", json_is_string(item) ? json_string_value(item) : member_text(item, "text"));
            json_object_set_new_nocheck(counts, line.data,
                                        json_integer(member_number(counts, line.data) + 1));
        }
    }
    size_t shown = 0;
    json_object_foreach(counts, key, value) {
        if (json_integer_value(value) >= least && ++shown <= MOST_LINES_OF_A_KIND)
            console_line("%s%s", lead, key);
    }
    if (shown > MOST_LINES_OF_A_KIND) console_line("and %zu more such lines", shown - MOST_LINES_OF_A_KIND);
    json_decref(counts);
}

// True if there was any error, since a process counts more findings than it keeps.
static bool show_all(void) {
    struct totals totals = {0};
    json_int_t summaries = 0;
    bool counted_error = false;
    const char *key;
    json_t *entry;
    json_object_foreach(merged.findings, key, entry) { show_finding(entry, &totals); }
    json_object_foreach(merged.processes, key, entry) {
        summaries += member_is(entry, "type", "summary");
        counted_error |= member_number(entry, "errors") > 0;
        totals.suppressed += (uint64_t)member_number(entry, "suppressed");
        totals.launches += (uint64_t)member_number(entry, "launches");
        totals.allocations += (uint64_t)member_number(entry, "allocations");
    }
    show_shared_lines("caveats", "", 1);
    show_shared_lines("unused_suppressions", "suppression not used by any process, on ", summaries);
    show_gaps();
    totals.incomplete = merged.incomplete;
    TEXT(line, 256);
    layout_add_totals(&line, &totals);
    size_t processes = json_object_size(merged.processes);
    console_line("%s; %zu process%s", line.data, processes, plural(processes, "es"));
    return findings_fail_run(totals.errors, totals.warnings) || counted_error;
}

static bool is_our_option(const char *flag) {
    return starts_with(flag, "--sarif=") || starts_with(flag, "--exitcode=") ||
           starts_with(flag, "--fail_on=") || starts_with(flag, "--fail-on=") ||
           starts_with(flag, "--color=");
}

// CUDAGUARD_OPTIONS is not read: the job's exitcode=0 must not apply here. Returns 0 or a status.
static int read_flags(char **arguments) {
    TEXT(settings, OPTIONS_LIMIT + 1);
    for (; *arguments; arguments++) {
        const char *flag = *arguments;
        if (starts_with(flag, "--ranks=")) {
            char *end;
            merged.rank_count = strtoll(strchr(flag, '=') + 1, &end, 10);
            if (*end || merged.rank_count < 1 || merged.rank_count > MOST_RANKS)
                return complain(EXIT_BAD_OPTIONS, "", flag, "it must be a whole number from 1 to 1048576");
        } else if (is_our_option(flag)) {
            text_add(&settings, "%s,", flag + 2);
        } else if (*flag == '-') {
            int status = complain(EXIT_BAD_OPTIONS, "report has no option ", flag, "");
            (void)fputs(USAGE, stderr);
            return status;
        }
    }
    TEXT(problem, 512);
    return options_parse(settings.data, &options, &problem) == OPTIONS_READ
               ? 0
               : complain(EXIT_BAD_OPTIONS, problem.data, "", "");
}

static int read_files(char **arguments, json_t *entries) {
    size_t count = 0;
    for (; *arguments; arguments++) {
        TEXT(problem, 256);
        if (**arguments == '-') continue;
        if (!entry_file_read(*arguments, entries, &problem))
            return complain(EXIT_BAD_OPTIONS, "cannot read ", *arguments, problem.data);
        count++;
    }
    if (!count) (void)fputs(USAGE, stderr);
    return count ? 0 : EXIT_BAD_OPTIONS;
}

static bool write_sarif(void) {
    struct job_file *file = &job.files[FILE_SARIF];
    struct text path = text_in(file->path, sizeof file->path);
    text_add(&path, "%s", options.sarif);
    file->use = USE_CLAIMED;
    if (report_file_empty(FILE_SARIF)) sarif_add(merged.for_sarif);
    return file->use != USE_NONE;
}

int merge_reports(char **arguments) {
    if (*arguments && is_help_flag(*arguments)) return fputs(USAGE, stdout) < 0;
    json_t *entries = json_array();
    int refusal = read_flags(arguments);
    if (refusal || (refusal = read_files(arguments, entries))) return refusal;
    job = (struct job){.rank = NO_RANK, .prefix = "cudaguard"};
    layout_settle_color(STDERR_FILENO);
    merged.processes = json_object();
    merged.findings = json_object();
    merged.gaps = json_array();
    merged.for_sarif = json_array();

    bool count_given = merged.rank_count > 0;
    size_t index;
    json_t *entry;
    json_array_foreach(entries, index, entry) {
        merge_entry(entry);
        // Where the launcher gave no count, every rank below the highest is expected.
        size_t implied =
            json_is_integer(json_object_get(entry, "rank")) ? (size_t)member_number(entry, "rank") + 1 : 0;
        size_t count = larger(implied, (size_t)member_number(entry, "rank_count"));
        if (!count_given) merged.rank_count = (json_int_t)larger(count, (size_t)merged.rank_count);
    }
    bool fails = show_all();
    if (*options.sarif && !write_sarif()) return EXIT_BAD_OPTIONS;
    return fails && options.exitcode ? (int)options.exitcode : merged.incomplete ? EXIT_INCOMPLETE : 0;
}
