// Reads the functions out of an ELF file's .symtab, which the loader never maps.
#pragma once

#include "common/common.h"

typedef void function_visitor(const char *name, uintptr_t address, size_t size, void *state);

// Visits each defined function of the 64-bit ELF file in `image`. Any bytes are safe to pass.
// False if there is no symbol table.
bool symbol_table_visit(const void *image, size_t size, function_visitor *visit, void *state);
