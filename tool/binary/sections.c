#include "tool/binary/sections.h"

const char *section_name(Elf *elf, Elf_Scn *section) {
    size_t names;
    GElf_Shdr header;
    const char *name = elf_getshdrstrndx(elf, &names) == 0 && gelf_getshdr(section, &header)
                           ? elf_strptr(elf, names, header.sh_name)
                           : NULL;
    return name ? name : "";
}

Elf_Scn *section_next_named(Elf *elf, Elf_Scn *section, const char *prefix) {
    while ((section = elf_nextscn(elf, section))) {
        const Elf_Data *data =
            starts_with(section_name(elf, section), prefix) ? elf_rawdata(section, NULL) : NULL;
        if (data && data->d_buf) break;
    }
    return section;
}

const Elf_Data *section_named(Elf *elf, const char *prefix) {
    Elf_Scn *section = section_next_named(elf, NULL, prefix);
    return section ? elf_rawdata(section, NULL) : NULL;
}

const char *section_find(const Elf_Data *section, const char *text) {
    const char *found = section ? memmem(section->d_buf, section->d_size, text, strlen(text)) : NULL;
    return found ? found + strlen(text) : NULL;
}
