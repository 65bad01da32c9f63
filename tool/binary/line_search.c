#include "tool/binary/line_search.h"

#include "common/text.h"

#include <ctype.h>
#include <stdlib.h>
#include <strings.h>

// Takes ":24" off the end of the text, and returns the number. -1 if it has no such ending.
static long take_number(const char *text, size_t *length) {
    size_t end = *length;
    while (end && isspace((unsigned char)text[end - 1])) end--;
    size_t start = end;
    while (start && isdigit((unsigned char)text[start - 1])) start--;
    size_t colon = start;
    while (colon && text[colon - 1] == ' ') colon--;
    if (start == end || !colon || text[colon - 1] != ':') return -1;
    *length = colon - 1;
    return strtol(text + start, NULL, 10);
}

bool line_search_start(struct line_search *search, const char *place) {
    *search = (struct line_search){0};
    place += strspn(place, " \t");
    size_t length = strlen(place);
    while (length && (isspace((unsigned char)place[length - 1]) || place[length - 1] == ':')) length--;
    long last = take_number(place, &length);
    long before_column = take_number(place, &length);
    long line = before_column >= 0 ? before_column : last;
    while (length && place[length - 1] == ' ') length--;
    if (line < 1 || line > INT_MAX || !length || length >= sizeof search->typed) return false;
    memcpy(search->typed, place, length);
    search->line = (int)line;
    return true;
}

static bool ends_with_path(const char *path, const char *ending) {
    while (starts_with(ending, "./") || starts_with(ending, "../")) ending = strchr(ending, '/') + 1;
    size_t spare = strlen(path) - strlen(ending);
    return strlen(path) >= strlen(ending) && strcmp(path + spare, ending) == 0 &&
           (!spare || (path[spare - 1] == '/' && *ending != '/'));
}

static void set_path(char into[PATH_MAX], const char *path) {
    struct text copy = text_in(into, PATH_MAX);
    text_add(&copy, "%s", path);
}

// `folder` is where the compiler ran, or NULL.
static bool is_wanted(struct line_search *search, const char *folder, const char *name) {
    if (!name || strcasecmp(base_name(name), base_name(search->typed)) != 0) return false;
    TEXT(joined, PATH_MAX);
    if (folder && *name != '/') text_add(&joined, "%s/", folder);
    text_add(&joined, "%s", name);
    char real[PATH_MAX];
    char real_typed[PATH_MAX];
    const char *path = realpath(joined.data, real) ? real : joined.data;
    if (!ends_with_path(path, search->typed) && !ends_with_path(joined.data, search->typed) &&
        !(realpath(search->typed, real_typed) && strcmp(path, real_typed) == 0)) {
        set_path(search->look_alike, path);
        return false;
    }
    if (!*search->path) set_path(search->path, path);
    if (strcmp(search->path, path) != 0) set_path(search->rival, path);
    return true;
}

static void note_code(struct line_code *code, long wanted, long line, bool optimized) {
    code->has_file = true;
    code->optimized |= optimized;
    if (line >= wanted && line <= INT_MAX && (!code->nearest || line < code->nearest))
        code->nearest = (int)line;
}

static void search_table(struct line_search *search, struct line_code *code, Dwarf_Files *files,
                         Dwarf_Lines *lines, size_t count, bool optimized) {
    const char *const *folders = NULL;
    size_t folder_count = 0;
    dwarf_getsrcdirs(files, &folders, &folder_count);
    const char *judged = NULL;
    bool wanted = false;
    for (size_t i = 0; i < count; i++) {
        Dwarf_Line *row = dwarf_onesrcline(lines, i);
        const char *name = dwarf_linesrc(row, NULL, NULL);
        if (name != judged) wanted = is_wanted(search, folder_count ? folders[0] : NULL, name);
        judged = name;
        int line;
        bool begins; // Debuggers stop only where a statement begins.
        bool ends;
        if (wanted && dwarf_lineno(row, &line) == 0 && dwarf_linebeginstatement(row, &begins) == 0 &&
            dwarf_lineendsequence(row, &ends) == 0 && begins && !ends)
            note_code(code, search->line, line, optimized);
    }
}

void line_search_host_unit(struct line_search *search, Dwarf_Die *unit, bool optimized) {
    Dwarf_Files *files;
    Dwarf_Lines *lines;
    size_t count;
    if (dwarf_getsrcfiles(unit, &files, NULL) == 0 && dwarf_getsrclines(unit, &lines, &count) == 0)
        search_table(search, &search->host, files, lines, count, optimized);
}

void line_search_cubin(struct line_search *search, Elf *cubin, bool optimized) {
    Dwarf *dwarf = dwarf_begin_elf(cubin, DWARF_C_READ, NULL);
    Dwarf_CU *unit = NULL;
    Dwarf_Files *files;
    Dwarf_Lines *lines;
    size_t count;
    for (Dwarf_Off offset = 0;
         dwarf && dwarf_next_lines(dwarf, offset, &offset, &unit, &files, NULL, &lines, &count) == 0;)
        search_table(search, &search->device, files, lines, count, optimized);
    dwarf_end(dwarf);
}

// PTX numbers its files with `.file 1 "path"`, and marks code with `.loc 1 LINE COLUMN`.
void line_search_ptx(struct line_search *search, const char *ptx, bool optimized) {
    for (char *file = strstr(ptx, ".file"); file; file = strstr(file, ".file")) {
        long number = strtol(file + strlen(".file"), &file, 10);
        file += strspn(file, " \t\"");
        TEXT(name, PATH_MAX);
        text_add_bytes(&name, file, strcspn(file, "\"\n"));
        if (number < 1 || !is_wanted(search, NULL, name.data)) continue;
        for (char *mark = strstr(ptx, ".loc"); mark; mark = strstr(mark, ".loc"))
            if (strtol(mark + strlen(".loc"), &mark, 10) == number)
                note_code(&search->device, search->line, strtol(mark, NULL, 10), optimized);
    }
}
