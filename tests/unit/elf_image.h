// Builds small ELF files in memory.
#pragma once

#include "common/common.h"

#include <elf.h>

// The struct itself is the file, up to `size` bytes.
struct elf_image {
    Elf64_Ehdr header;
    Elf64_Shdr sections[12];
    char contents[2048];
    size_t size;
};

void elf_image_start(struct elf_image *image);

// Returns the section's index. `header` needs no offset or size.
uint32_t elf_image_add(struct elf_image *image, Elf64_Shdr header, const void *contents, size_t size);

struct elf_symbol {
    const char *name;
    uint64_t address, size;
    unsigned char type, other;
    bool undefined;
};

// Adds a string table, and then a symbol table. Returns the index of the latter.
uint32_t elf_image_add_symbols(struct elf_image *image, const struct elf_symbol *symbols, size_t count);
