#include "tool/binary/sections.h"

const Elf_Data *section_named(Elf *elf, const char *prefix) {
    size_t names;
    if (elf_getshdrstrndx(elf, &names) != 0) return NULL;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        GElf_Shdr header;
        const char *name = gelf_getshdr(section, &header) ? elf_strptr(elf, names, header.sh_name) : NULL;
        const Elf_Data *data = name && starts_with(name, prefix) ? elf_rawdata(section, NULL) : NULL;
        if (data && data->d_buf) return data;
    }
    return NULL;
}

const char *section_find(const Elf_Data *section, const char *text) {
    const char *found = section ? memmem(section->d_buf, section->d_size, text, strlen(text)) : NULL;
    return found ? found + strlen(text) : NULL;
}
