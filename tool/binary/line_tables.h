// Joins the two line tables of a cubin that the driver has not relocated. One gives each instruction's line
// of PTX, and the other its line of source. Any bytes are safe to pass.
#pragma once

#include "common/common.h"

#include <elfutils/libdw.h>

// The row of the call that `row` was inlined into, or NULL.
Dwarf_Line *line_caller(Dwarf_Lines *table, Dwarf_Line *row);

// Valid during the visit.
struct joined_row {
    const char *ptx_section;
    size_t ptx_line; // From 1.
    Dwarf *dwarf;
    Dwarf_Lines *table;
    Dwarf_Line *source;
};

void line_tables_join(const char *cubin, size_t size,
                      void (*visit)(const struct joined_row *row, void *state), void *state);
