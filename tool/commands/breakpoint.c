#include "tool/commands/breakpoint.h"

#include "tool/base/files.h"
#include "tool/binary/scope.h"
#include "tool/binary/source.h"
#include "tool/commands/chart.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define ADVICE_DEVICE_DEBUG                                                                                  \
    "build with -G, in place of -lineinfo: cuda-gdb then has each line and variable of a kernel"
#define ADVICE_HOST_DEBUG "build with -O0: gdb then has each line and variable of the host's code"

struct source_line {
    const char *path; // NULL if the source cannot be read.
    struct line_scope is;
    time_t changed;
};

static struct source_line read_source(const char *path, int line) {
    struct source_line source = {0};
    struct stat status;
    const char *why;
    int file = file_open_regular(path, &status, &why);
    if (file < 0) return source;
    size_t size = smaller((size_t)status.st_size, LARGEST_SOURCE);
    char *text = calloc(1, size + 1);
    if (text && read(file, text, size) >= 0)
        source = (struct source_line){path, scope_of_line(text, line), status.st_mtime};
    free(text);
    close(file);
    return source;
}

static bool is_device_only(const struct source_line *source) {
    return source->is.scope == SCOPE_KERNEL || source->is.scope == SCOPE_DEVICE;
}

static const char *name_of_code(bool on_host, bool on_device, const struct source_line *source) {
    if (!on_device) return "is host code";
    if (!on_host) return "is device code";
    return source->path ? "is both host and device code"
                        : "is both host and device code, or else a kernel's first or last line";
}

// For a file that the line tables know nothing of.
static const char *explain_unknown_file(const struct line_search *search, const struct source_line *source,
                                        const struct host_code *host, const struct device_code *device) {
    bool lacks_lines = !host->debug_units || device->by_debug[DEBUG_NONE];
    if (source->path && lacks_lines) return NULL;
    if (*search->look_alike) return "is in a file that the program has no code from";
    if (source->path) return "is in a file that the program has no code from, or that was built without -g";
    return lacks_lines ? "is in no file that is here, or that the program has line information for"
                       : "is in no such file: it is not here, and the program has no code from it";
}

static const char *explain_device_line(const struct line_search *search, const struct device_code *device) {
    if (!search->device.has_file && !device->by_debug[DEBUG_NONE])
        return "is device code that is not in the program: nothing uses it, or it is in another library";
    if (search->device.has_file && !search->device.optimized)
        return "is in device code, but has no instructions even with -G: it has no effect, or is under an "
               "#if";
    chart_advise(ADVICE_DEVICE_DEBUG);
    return search->device.has_file ? "is in device code, but was optimized away or needs no instructions"
                                   : "is device code, and was built without -G or -lineinfo";
}

static const char *explain_host_line(const struct line_search *search) {
    if (!search->host.has_file) {
        chart_advise(ADVICE_HOST_LINES);
        return "looks like host code, and was built without -g";
    }
    if (!search->host.optimized)
        return "is in host code, but has no instructions: it has no effect, never runs, or is under an #if";
    chart_advise(ADVICE_HOST_DEBUG);
    return "is in host code, but was optimized away or needs no instructions";
}

static const char *explain_no_code(const struct line_search *search, const struct source_line *source,
                                   const struct host_code *host, const struct device_code *device) {
    const char *unknown = *search->path ? NULL : explain_unknown_file(search, source, host, device);
    if (unknown) return unknown;
    if (!source->path) return "has no code. The source is not here, so that is all that can be said";
    if (search->line > source->is.line_count) return "is past the end of the file";
    if (!source->is.has_tokens) return "has no code: it is blank, a comment or a directive";
    if (source->is.scope == SCOPE_NONE) return "has no code: it is outside any function";
    if (source->is.scope == SCOPE_HOST) return explain_host_line(search);
    if (source->is.scope == SCOPE_HOST_DEVICE && !device->modules) return explain_host_line(search);
    return explain_device_line(search, device);
}

static void show_gdb(const struct line_search *search, const struct source_line *source, bool on_host,
                     bool on_device) {
    int lands = search->host.nearest;
    if (on_host)
        chart_row("gdb", "stops there%s%s", on_device ? " when the host runs it" : "",
                  search->host.optimized ? ", but optimization may hide variables" : "");
    else if (lands == search->line && source->is.scope == SCOPE_KERNEL)
        chart_row("gdb", "stops only in the host's stub that launches this kernel, never on the GPU");
    else if (lands == search->line)
        chart_row("gdb", "stops only in code that nvcc generated");
    else if (on_device || is_device_only(source))
        chart_row("gdb", "cannot stop in device code%s%.0d",
                  lands ? "; it moves the breakpoint to the host's code at line " : "", lands);
    else
        chart_row("gdb", "cannot stop there%s%.0d", lands ? "; the next line with host code is " : "", lands);
}

static void show_cuda_gdb(const struct line_search *search, const struct source_line *source, bool on_host,
                          bool on_device) {
    int next = source->is.scope == SCOPE_HOST ? 0 : search->device.nearest;
    if (on_device && search->device.optimized) {
        chart_row("cuda-gdb", "stops there, but cannot show variables");
        chart_advise(ADVICE_DEVICE_DEBUG);
    } else if (on_device || on_host) {
        chart_row("cuda-gdb", "stops there");
    } else {
        chart_row("cuda-gdb", "cannot stop there%s%.0d", next ? "; the next line with device code is " : "",
                  next);
    }
    if (on_device) chart_row("", "if it never does, `cudaguard --audit` shows whether the kernel ran at all");
    TEXT(unused, PATH_MAX);
    if (!on_host && (on_device || is_device_only(source)) && !file_find_in_path("cuda-gdb", &unused))
        chart_advise("put cuda-gdb in PATH: it is part of the CUDA Toolkit");
}

bool breakpoint_judge(const struct line_search *search, const struct host_code *host,
                      const struct device_code *device, time_t built) {
    struct source_line source = read_source(search->path, search->line);
    if (!source.path) source = read_source(search->typed, search->line);
    bool stale = source.changed > built;
    // nvcc puts host code of its own on a kernel's first and last lines, and on line 1.
    bool generated =
        source.is.scope == SCOPE_KERNEL || (source.path && search->line == 1 && !source.is.scope);
    bool on_host = search->host.nearest == search->line && !generated;
    bool on_device = search->device.nearest == search->line;
    bool stoppable = on_host || on_device;

    TEXT(place, 2 * PATH_MAX);
    source_add_path(&place, *search->path ? search->path : search->typed);
    putchar('\n');
    chart_row("line", "%s:%d %s", place.data, search->line,
              stoppable ? name_of_code(on_host, on_device, &source)
                        : explain_no_code(search, &source, host, device));
    if (!*search->path && *search->look_alike) chart_row("", "did you mean %s?", SHOWN(search->look_alike));
    TEXT(quote, 1024);
    if (source.path) source_add_quote(&quote, source.path, search->line);
    printf("%s", quote.data);
    show_gdb(search, &source, on_host, on_device);
    show_cuda_gdb(search, &source, on_host, on_device);

    if (on_host && !on_device && source.is.scope == SCOPE_HOST_DEVICE &&
        device->by_debug[DEBUG_FULL] < device->modules)
        chart_advise(ADVICE_DEVICE_DEBUG);
    if (stale) chart_advise("build again: the source is newer than the program, so lines may have moved");
    return stoppable;
}
