// Looks for one source line in a program's line tables.
#pragma once

#include "common/common.h"

#include <elfutils/libdw.h>
#include <limits.h>

// What the host's tables, or the device's, hold of the line.
struct line_code {
    bool has_file;
    bool optimized; // Some of the file's code is.
    int nearest;    // The first line with code from the wanted one on, or 0.
};

struct line_search {
    char typed[PATH_MAX]; // The file, as the user named it.
    int line;
    struct line_code host, device;
    char path[PATH_MAX];       // The file that the tables know by that name, or "".
    char rival[PATH_MAX];      // A second such file, or "".
    char look_alike[PATH_MAX]; // A file that differs in folder or letter case, or "".
};

// Reads "file.cu:24", with or without a column after it. False if it is not of that form.
bool line_search_start(struct line_search *search, const char *place);

void line_search_host_unit(struct line_search *search, Dwarf_Die *unit, bool optimized);
void line_search_cubin(struct line_search *search, Elf *cubin, bool optimized);
void line_search_ptx(struct line_search *search, const char *ptx, bool optimized);
