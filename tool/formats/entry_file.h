// Reads a file that the option json wrote.
#pragma once

#include "tool/base/json_text.h"

enum { MOST_RANKS = 1 << 20 };

// Appends the file's entries to the array, with each note joined to its finding. A last line that is
// cut short becomes an entry of type "gap", whose "text" says so. False if the file cannot be used, and
// `problem` then says why.
bool entry_file_read(const char *path, json_t *entries, struct text *problem);

// Tells the process that wrote an entry from all others.
void entry_add_author(struct text *author, const json_t *entry);
