#include "elf_image.h"

#include "unit.h"

void elf_image_start(struct elf_image *image) {
    *image = (struct elf_image){
        .header = {{ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
                   .e_type = ET_EXEC,
                   .e_version = EV_CURRENT,
                   .e_shoff = offsetof(struct elf_image, sections),
                   .e_ehsize = sizeof(Elf64_Ehdr),
                   .e_shentsize = sizeof(Elf64_Shdr),
                   .e_shnum = 1},
        .size = offsetof(struct elf_image, contents)};
}

uint32_t elf_image_add(struct elf_image *image, Elf64_Shdr header, const void *contents, size_t size) {
    header.sh_offset = round_up(image->size, sizeof(uint64_t));
    header.sh_size = size;
    image->size = header.sh_offset + size;
    REQUIRE(image->size <= offsetof(struct elf_image, size) &&
            image->header.e_shnum < COUNT_OF(image->sections));
    memcpy((char *)image + header.sh_offset, contents, size);
    image->sections[image->header.e_shnum] = header;
    return image->header.e_shnum++;
}

uint32_t elf_image_add_symbols(struct elf_image *image, const struct elf_symbol *symbols, size_t count) {
    Elf64_Sym table[8] = {{0}};
    REQUIRE(count < COUNT_OF(table));
    TEXT(names, 256);
    for (size_t i = 0; i < count; i++) {
        text_add_bytes(&names, "", 1);
        table[i + 1] = (Elf64_Sym){.st_name = (Elf64_Word)names.length,
                                   .st_info = symbols[i].type,
                                   .st_other = symbols[i].other,
                                   .st_shndx = symbols[i].undefined ? SHN_UNDEF : SHN_ABS,
                                   .st_value = symbols[i].address,
                                   .st_size = symbols[i].size};
        text_add(&names, "%s", symbols[i].name);
    }
    uint32_t strings =
        elf_image_add(image, (Elf64_Shdr){.sh_type = SHT_STRTAB}, names.data, names.length + 1);
    Elf64_Shdr header = {.sh_type = SHT_SYMTAB, .sh_link = strings, .sh_entsize = sizeof *table};
    return elf_image_add(image, header, table, (count + 1) * sizeof *table);
}
