// An ELF file's sections by name.
#pragma once

#include "common/common.h"

#include <gelf.h>

// The first section whose name starts with `prefix` and whose bytes are in the file, or NULL.
const Elf_Data *section_named(Elf *elf, const char *prefix);
// The same, among those after `section`, which is NULL to begin.
Elf_Scn *section_next_named(Elf *elf, Elf_Scn *section, const char *prefix);

// "" if it has none.
const char *section_name(Elf *elf, Elf_Scn *section);

// Just past the first `text` in that section, or NULL.
const char *section_find(const Elf_Data *section, const char *text);
