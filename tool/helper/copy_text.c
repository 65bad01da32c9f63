#include "tool/helper/copy_text.h"

#include <libiberty/libiberty.h>
#include <stdio.h>
#include <stdlib.h>

struct files {
    const char *paths[256];
    size_t count;
};

// From 1, or 0 for a path that PTX cannot hold.
static size_t file_number(struct files *files, const char *path) {
    for (size_t i = 0; i < files->count; i++)
        if (strcmp(files->paths[i], path) == 0) return i + 1;
    for (const char *letter = path; *letter; letter++)
        if (*letter < ' ' || *letter > '~' || *letter == '"' || *letter == '\\') return 0;
    if (files->count == COUNT_OF(files->paths)) return 0;
    files->paths[files->count++] = path;
    return files->count;
}

static void write_loc(FILE *out, const char *rest, const struct ptx_lines *lines, struct files *files) {
    char *ptx_line;
    (void)strtoul(rest, &ptx_line, 10);
    struct source_frame frame;
    size_t file =
        ptx_lines_frames(lines, strtoul(ptx_line, NULL, 10), &frame, 1) ? file_number(files, frame.path) : 0;
    if (file) (void)fprintf(out, ".loc %zu %u 0\n", file, frame.line);
}

// A compiler often writes its newest version without using anything that is new in it.
static void write_version(FILE *out, const char *rest, unsigned driver_cuda) {
    char *dot;
    unsigned major = (unsigned)strtoul(rest, &dot, 10);
    unsigned minor = *dot == '.' ? (unsigned)strtoul(dot + 1, NULL, 10) % 100 : 0;
    while (minor && cuda_for_ptx(major, minor) > driver_cuda) minor--;
    (void)fprintf(out, ".version %u.%u\n", major, minor);
}

char *copy_text_finish(const char *ptx, const struct ptx_lines *lines, unsigned driver_cuda) {
    char *finished;
    size_t length;
    FILE *out = open_memstream(&finished, &length);
    if (!out) xmalloc_failed(BUFSIZ);
    struct files files = {0};
    for (const char *line = ptx, *rest; *line; line = ptx_next_line(line)) {
        if ((rest = ptx_line_directive(line, ".loc")))
            write_loc(out, rest, lines, &files);
        else if ((rest = ptx_line_directive(line, ".version")))
            write_version(out, rest, driver_cuda);
        else if (!ptx_line_directive(line, ".file"))
            (void)fwrite(line, 1, (size_t)(ptx_next_line(line) - line), out);
    }
    for (size_t i = 0; i < files.count; i++) (void)fprintf(out, "\n.file %zu \"%s\"", i + 1, files.paths[i]);
    if (fputc('\n', out) == EOF || fclose(out) != 0) xmalloc_failed(length);
    return finished;
}
