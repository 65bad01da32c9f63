#include "tool/binary/ptx_lines.h"

#include "tool/binary/line_tables.h"
#include "tool/binary/source.h"

#include <libiberty/hashtab.h>
#include <libiberty/libiberty.h>
#include <libiberty/objalloc.h>
#include <stdio.h>
#include <stdlib.h>

enum { DEEPEST_INLINING = 256 };

struct location {
    struct source_frame frame; // With no function, it is in the PTX function itself.
    const struct location *caller;
};

struct ptx_lines {
    struct objalloc *memory;
    size_t count;
    struct line_info {
        const struct location *location;
        const char *function;
        bool blank;
    } * of_line;
};

static void *take(struct ptx_lines *lines, size_t bytes) {
    void *taken = _objalloc_alloc(lines->memory, bytes);
    if (!taken) xmalloc_failed(bytes);
    return memset(taken, 0, bytes);
}

static char *keep(struct ptx_lines *lines, const char *text, size_t length) {
    return memcpy(take(lines, length + 1), text, length);
}

// ---- From .loc directives ----

// A string of the .debug_str section, by its label; or the latest .loc at a position, by its three numbers.
struct named {
    const char *name;
    const void *value;
};

static hashval_t hash_named(const void *entry) {
    return htab_hash_string(((const struct named *)entry)->name);
}

static int equal_named(const void *left, const void *right) {
    return strcmp(((const struct named *)left)->name, ((const struct named *)right)->name) == 0;
}

struct unit_reader {
    struct ptx_lines *lines;
    htab_t names;
};

static const void *look_up(const struct unit_reader *reader, const char *name) {
    const struct named *found = htab_find(reader->names, &(struct named){name});
    return found ? found->value : NULL;
}

static void define(struct unit_reader *reader, const char *name, const void *value) {
    struct named **slot = (struct named **)htab_find_slot(reader->names, &(struct named){name}, INSERT);
    if (!*slot) {
        *slot = take(reader->lines, sizeof **slot);
        (*slot)->name = keep(reader->lines, name, strlen(name));
    }
    (*slot)->value = value;
}

// .file 1 "path"
static void read_file(struct unit_reader *reader, const char *rest) {
    char *path;
    TEXT(number, 32);
    text_add(&number, "%lu", strtoul(rest, &path, 10));
    path += strspn(path, " \t\"");
    define(reader, number.data, keep(reader->lines, path, strcspn(path, "\"\n")));
}

// A label, and then its text as numbers: `.b8 95,90,0` on one line or more.
static void read_string(struct unit_reader *reader, const char *line) {
    TEXT(label, 128);
    TEXT(string, 4096);
    text_add_bytes(&label, line, strcspn(line, ":\n"));
    line = ptx_next_line(line);
    for (const char *rest; (rest = ptx_line_directive(line, ".b8")); line = ptx_next_line(line)) {
        char *end = (char *)rest - 1;
        do {
            char byte = (char)strtoul(end + 1, &end, 10);
            text_add_bytes(&string, &byte, 1);
        } while (*end == ',');
    }
    define(reader, label.data, keep(reader->lines, string.data, strlen(string.data)));
}

struct position {
    char file[24], whole[72];
    unsigned line;
};

static struct position read_position(const char *text) {
    char *end;
    unsigned long file = strtoul(text, &end, 10);
    struct position position = {.line = (unsigned)strtoul(end, &end, 10)};
    (void)snprintf(position.file, sizeof position.file, "%lu", file);
    (void)snprintf(position.whole, sizeof position.whole, "%lu %u %lu", file, position.line,
                   strtoul(end, NULL, 10));
    return position;
}

static const char *after(const char *line, const char *word) {
    const char *found = memmem(line, strcspn(line, "\n"), word, strlen(word));
    return found ? found + strlen(word) : NULL;
}

// .loc FILE LINE COLUMN, function_name LABEL, inlined_at FILE LINE COLUMN
static const struct location *read_loc(struct unit_reader *reader, const char *rest) {
    struct position position = read_position(rest);
    struct location *location = take(reader->lines, sizeof *location);
    location->frame = (struct source_frame){look_up(reader, position.file), NULL, position.line};
    const char *name = after(rest, "function_name ");
    const char *caller = after(rest, "inlined_at ");
    if (name && caller && *name == '$') {
        TEXT(label, 128);
        text_add_bytes(&label, name, strcspn(name, " ,+\n"));
        location->frame.function = look_up(reader, label.data);
        location->caller = look_up(reader, read_position(caller).whole);
    }
    define(reader, position.whole, location);
    return location;
}

// Returns the text that follows the unit.
static const char *read_directives(struct ptx_lines *lines, const char *text, size_t first, size_t end) {
    struct unit_reader reader = {lines, htab_create(256, hash_named, equal_named, NULL)};
    const char *line = text;
    const char *rest;
    for (size_t number = first; number < end; number++, line = ptx_next_line(line)) {
        if ((rest = ptx_line_directive(line, ".file"))) read_file(&reader, rest);
        if (starts_with(line, "$L__info_string")) read_string(&reader, line);
    }
    const struct location *current = NULL;
    line = text;
    for (size_t number = first; number < end; number++, line = ptx_next_line(line)) {
        if (lines->of_line[number].function != lines->of_line[number - 1].function) current = NULL;
        const struct location *given =
            (rest = ptx_line_directive(line, ".loc")) ? read_loc(&reader, rest) : NULL;
        if (given && given->frame.line) current = given; // Line 0 marks code that the compiler moved.
        lines->of_line[number].location = current;
    }
    htab_delete(reader.names);
    return line;
}

// ---- From a cubin's line tables ----

struct joining {
    struct ptx_lines *lines;
    const struct module_ptx *module;
};

static const char *keep_string(struct ptx_lines *lines, const char *text) {
    return text ? keep(lines, text, strlen(text)) : NULL;
}

static const struct location *location_of_row(struct ptx_lines *lines, Dwarf_Lines *table, Dwarf_Line *row,
                                              Dwarf *dwarf) {
    const struct location *innermost = NULL;
    const struct location **link = &innermost;
    for (size_t depth = 0; row && depth < DEEPEST_INLINING; depth++, row = line_caller(table, row)) {
        const char *path = dwarf_linesrc(row, NULL, NULL);
        int line = 0;
        dwarf_lineno(row, &line);
        if (innermost && (!path || source_is_library(path))) continue;
        struct location *location = take(lines, sizeof *location);
        location->frame = (struct source_frame){
            keep_string(lines, path), keep_string(lines, dwarf_linefunctionname(dwarf, row)), (unsigned)line};
        *link = location;
        link = &location->caller;
    }
    return innermost;
}

static void join_row(const struct joined_row *row, void *state) {
    const struct joining *joining = state;
    const struct module_ptx *module = joining->module;
    const struct ptx_unit *unit = module->units;
    while (module->unit_count > 1 && strcmp(unit->section, base_name(row->ptx_section)) != 0)
        if (++unit == module->units + module->unit_count) return;
    size_t number = unit->first_line + row->ptx_line - 1;
    if (number > joining->lines->count || joining->lines->of_line[number].location) return;
    joining->lines->of_line[number].location =
        location_of_row(joining->lines, row->table, row->source, row->dwarf);
}

static void borrow(struct line_info *line, const struct line_info *neighbour, bool across_blanks) {
    if (!line->location && line->function == neighbour->function && (across_blanks || !line->blank))
        line->location = neighbour->location;
}

// A line that the compiler merged into another has no code. Lines with no blank between them share a .loc.
static void fill_gaps(struct ptx_lines *lines) {
    struct line_info *line = lines->of_line;
    for (size_t i = 1; i <= lines->count; i++) borrow(&line[i], &line[i - 1], false);
    for (size_t i = lines->count; i-- > 1;) borrow(&line[i], &line[i + 1], false);
    for (size_t i = 1; i <= lines->count; i++) borrow(&line[i], &line[i - 1], true);
}

// ---- Both ----

static void read_functions(struct ptx_lines *lines, const char *line) {
    const char *function = "";
    for (size_t number = 1; number <= lines->count; number++, line = ptx_next_line(line)) {
        size_t length;
        const char *name = ptx_line_function(line, false, &length);
        if (name) function = keep(lines, name, length);
        lines->of_line[number] = (struct line_info){NULL, function, *line == '\n'};
    }
}

struct ptx_lines *ptx_lines_open(const struct module_ptx *module) {
    struct ptx_lines *lines = XNEW(struct ptx_lines);
    *lines = (struct ptx_lines){objalloc_create(), module->line_count,
                                XCNEWVEC(struct line_info, module->line_count + 1)};
    if (!lines->memory) xmalloc_failed(HOST_PAGE);
    read_functions(lines, module->text);
    if (module->unit_count && module->units->section) {
        line_tables_join(module->cubin_bytes, module->cubin_size, join_row, &(struct joining){lines, module});
        fill_gaps(lines);
        return lines;
    }
    const char *text = module->text;
    for (size_t i = 0; i < module->unit_count; i++)
        text =
            read_directives(lines, text, module->units[i].first_line,
                            i + 1 < module->unit_count ? module->units[i + 1].first_line : lines->count + 1);
    return lines;
}

void ptx_lines_close(struct ptx_lines *lines) {
    objalloc_free(lines->memory);
    free(lines->of_line);
    free(lines);
}

static struct source_frame frame_of(const struct location *location, const struct line_info *line) {
    struct source_frame frame = location->frame;
    if (!frame.function) frame.function = line->function;
    return frame;
}

size_t ptx_lines_frames(const struct ptx_lines *lines, size_t ptx_line, struct source_frame *frames,
                        size_t capacity) {
    const struct line_info *line = &lines->of_line[ptx_line <= lines->count ? ptx_line : 0];
    const struct location *location = line->location;
    size_t count = 0;
    for (size_t depth = 0; location && count < capacity && depth < DEEPEST_INLINING;
         depth++, location = location->caller)
        if (location->frame.path && location->frame.line && !source_is_library(location->frame.path))
            frames[count++] = frame_of(location, line);
    if (!count && line->location && line->location->frame.path)
        frames[count++] = frame_of(line->location, line);
    return count;
}
