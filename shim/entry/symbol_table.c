#include "entry/symbol_table.h"

#include <elf.h>

struct file {
    const char *bytes;
    size_t size;
};

static bool holds(struct file file, size_t offset, size_t length) {
    return offset <= file.size && length <= file.size - offset;
}

static bool read_section(struct file file, const Elf64_Ehdr *header, size_t index, Elf64_Shdr *section) {
    size_t offset = saturating_add(header->e_shoff, index * sizeof *section);
    if (index >= header->e_shnum || !holds(file, offset, sizeof *section)) return false;
    memcpy(section, file.bytes + offset, sizeof *section);
    return holds(file, section->sh_offset, section->sh_size);
}

bool symbol_table_visit(const void *image, size_t size, function_visitor *visit, void *state) {
    struct file file = {image, size};
    Elf64_Ehdr header;
    if (!holds(file, 0, sizeof header)) return false;
    memcpy(&header, image, sizeof header);
    if (memcmp(header.e_ident, ELFMAG, SELFMAG) != 0 || header.e_ident[EI_CLASS] != ELFCLASS64) return false;

    Elf64_Shdr symbols;
    Elf64_Shdr names;
    size_t index = header.e_shnum;
    while (index > 0 && !(read_section(file, &header, index - 1, &symbols) && symbols.sh_type == SHT_SYMTAB))
        index--;
    if (index == 0 || !read_section(file, &header, symbols.sh_link, &names) || names.sh_size == 0 ||
        file.bytes[names.sh_offset + names.sh_size - 1] != '\0')
        return false;

    for (size_t i = 0; i < symbols.sh_size / sizeof(Elf64_Sym); i++) {
        Elf64_Sym symbol;
        memcpy(&symbol, file.bytes + symbols.sh_offset + i * sizeof symbol, sizeof symbol);
        if (ELF64_ST_TYPE(symbol.st_info) == STT_FUNC && symbol.st_shndx != SHN_UNDEF &&
            symbol.st_name < names.sh_size)
            visit(file.bytes + names.sh_offset + symbol.st_name, symbol.st_value, symbol.st_size, state);
    }
    return true;
}
