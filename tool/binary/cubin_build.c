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

// Moves past the next sized record of this kind that has room for `payload`, and reads it.
static bool next_record(const Elf_Data *info, size_t *at, uint8_t kind, void *payload, size_t size) {
    enum { FORMAT_SIZED = 4 };
    for (struct attribute attribute; *at + sizeof attribute + size <= info->d_size;) {
        const char *record = (const char *)info->d_buf + *at;
        memcpy(&attribute, record, sizeof attribute);
        *at += sizeof attribute + (attribute.format == FORMAT_SIZED ? attribute.size : 0U);
        if (attribute.format != FORMAT_SIZED || attribute.kind != kind) continue;
        memcpy(payload, record + sizeof attribute, size);
        return true;
    }
    return false;
}

unsigned cubin_registers(Elf *cubin, const char *kernel) {
    enum { KIND_REGISTERS = 0x2f };
    Elf_Scn *table = section_next_named(cubin, NULL, ".symtab");
    const Elf_Data *info = section_named(cubin, ".nv.info");
    GElf_Shdr header;
    if (!info || !gelf_getshdr(table, &header)) return 0;
    struct {
        int32_t symbol;
        uint32_t registers;
    } payload;
    for (size_t at = 0; next_record(info, &at, KIND_REGISTERS, &payload, sizeof payload);) {
        GElf_Sym symbol;
        const char *name = gelf_getsym(elf_getdata(table, NULL), payload.symbol, &symbol)
                               ? elf_strptr(cubin, header.sh_link, symbol.st_name)
                               : NULL;
        if (name && strcmp(name, kernel) == 0) return payload.registers;
    }
    return 0;
}

static const Elf_Data *info_of_kernel(Elf *cubin, const char *kernel) {
    static const char prefix[] = ".nv.info.";
    for (Elf_Scn *section = NULL; (section = section_next_named(cubin, section, prefix));)
        if (strcmp(section_name(cubin, section) + strlen(prefix), kernel) == 0)
            return elf_rawdata(section, NULL);
    return NULL;
}

void cubin_parameters(Elf *cubin, const char *kernel, struct parameter_layout *layout) {
    // The second kind is for kernels with more than 4 KiB of parameters.
    static const struct {
        uint8_t kind;
        uint32_t size_shift;
    } forms[] = {{0x17, 18}, {0x45, 0}};
    struct {
        uint32_t unused;
        uint16_t ordinal, offset;
        uint32_t size_and_flags;
    } payload;
    const Elf_Data *info = info_of_kernel(cubin, kernel);
    *layout = (struct parameter_layout){0};
    if (!info) return;
    FOR_EACH_ITEM (form, forms) {
        for (size_t at = 0; next_record(info, &at, form->kind, &payload, sizeof payload);) {
            if (payload.ordinal >= COUNT_OF(layout->places)) return;
            layout->places[payload.ordinal] = (struct parameter_place){
                payload.offset, (uint16_t)(payload.size_and_flags >> form->size_shift)};
            layout->count = (uint32_t)larger(layout->count, payload.ordinal + 1U);
        }
    }
    for (size_t i = 0; i < layout->count; i++)
        if (!layout->places[i].size) return;
    layout->known = true;
}
