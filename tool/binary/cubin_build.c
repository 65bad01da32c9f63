#include "tool/binary/cubin_build.h"

#include "tool/binary/sections.h"

void cubin_add_options(struct text *options, Elf *cubin) {
    static const struct {
        const char *noted, *option;
    } kept[] = {
        {"-fmad false", "--fmad=false"},
        {"-O 0", "--opt-level=0"},
        {"-dlcm cg", "--def-load-cache=cg"},
        {"-dlcm cv", "--def-load-cache=cv"},
    };
    const Elf_Data *note = section_named(cubin, ".note.nv.tkinfo");
    FOR_EACH_ITEM (row, kept) {
        if (section_find(note, row->noted)) text_add(options, " %s", row->option);
    }
}

// A record of .nv.info. Only the sized format has a payload.
struct attribute {
    uint8_t format, kind;
    uint16_t size;
};

unsigned cubin_registers(Elf *cubin, const char *kernel) {
    enum { FORMAT_SIZED = 4, KIND_REGISTERS = 0x2f };
    Elf_Scn *table = section_next_named(cubin, NULL, ".symtab");
    Elf_Scn *section = section_next_named(cubin, NULL, ".nv.info");
    GElf_Shdr header;
    if (!section || !gelf_getshdr(table, &header)) return 0;
    const Elf_Data *info = elf_rawdata(section, NULL);
    struct attribute attribute;
    struct {
        int32_t symbol;
        uint32_t registers;
    } payload;
    for (size_t at = 0; at + sizeof attribute + sizeof payload <= info->d_size; at += sizeof attribute) {
        memcpy(&attribute, (char *)info->d_buf + at, sizeof attribute);
        if (attribute.format != FORMAT_SIZED) continue;
        memcpy(&payload, (char *)info->d_buf + at + sizeof attribute, sizeof payload);
        at += attribute.size;
        GElf_Sym symbol;
        const char *name =
            attribute.kind == KIND_REGISTERS && gelf_getsym(elf_getdata(table, NULL), payload.symbol, &symbol)
                ? elf_strptr(cubin, header.sh_link, symbol.st_name)
                : NULL;
        if (name && strcmp(name, kernel) == 0) return payload.registers;
    }
    return 0;
}
