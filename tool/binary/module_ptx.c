#include "tool/binary/module_ptx.h"

#include "tool/binary/sections.h"

#include <libiberty/libiberty.h>
#include <stdlib.h>

// A cubin keeps its PTX with a NUL for each line break.
static void add_unit(struct module_ptx *module, const char *text, size_t length, const char *section) {
    module->units = XRESIZEVEC(struct ptx_unit, module->units, module->unit_count + 1);
    module->units[module->unit_count++] = (struct ptx_unit){module->line_count + 1, section};
    module->text = xrealloc(module->text, module->length + length + 2);
    char *end = module->text + module->length;
    for (size_t i = 0; i <= length; i++) {
        end[i] = (char)(i < length && text[i] ? text[i] : '\n');
        module->line_count += end[i] == '\n';
    }
    module->length += length + 1;
    module->text[module->length] = '\0';
}

static void add_entry(struct module_ptx *module, const struct fatbin_entry *entry) {
    char *text = fatbin_unpack(entry);
    module->damaged |= !text;
    if (text) add_unit(module, text, strlen(text), NULL);
    free(text);
}

static void take_cubin(struct module_ptx *module, char *bytes, size_t size, bool runs) {
    elf_version(EV_CURRENT);
    module->cubin_bytes = bytes;
    module->cubin_size = size;
    module->cubin = bytes ? elf_memory(bytes, size) : NULL;
    module->cubin_runs = runs;
    module->damaged |= runs && elf_kind(module->cubin) != ELF_K_ELF;
}

static void add_embedded_units(struct module_ptx *module) {
    for (Elf_Scn *section = NULL; (section = section_next_named(module->cubin, section, PTX_SECTION));) {
        const Elf_Data *data = elf_rawdata(section, NULL);
        add_unit(module, data->d_buf, data->d_size, section_name(module->cubin, section));
    }
}

// `linked` is the cubin that runs, or NULL if the driver has to link the parts anew.
static void add_parts(struct module_ptx *module, struct fatbin_reader parts, const struct target *linked,
                      unsigned gpu_sm) {
    for (struct fatbin_reader container; fatbin_next_container(&parts, &container);) {
        struct fatbin_entry entry = fatbin_entry_for(container, gpu_sm);
        if (linked || entry.target.kind == CODE_CUBIN)
            entry = fatbin_source_of(container, linked ? *linked : entry.target);
        if (entry.bytes) add_entry(module, &entry);
    }
}

static void take_any_cubin(struct module_ptx *module, struct fatbin_reader container) {
    for (struct fatbin_entry entry; !module->cubin_bytes && fatbin_next_entry(&container, &entry);)
        if (entry.target.kind == CODE_CUBIN)
            take_cubin(module, fatbin_unpack(&entry), entry.unpacked_size, false);
}

static void open_fatbin(struct module_ptx *module, struct fatbin_reader rest, unsigned gpu_sm) {
    struct fatbin_reader container;
    if (!fatbin_next_container(&rest, &container)) {
        module->damaged = true;
        return;
    }
    struct fatbin_entry code = fatbin_entry_for(container, gpu_sm);
    bool is_cubin = code.target.kind == CODE_CUBIN;
    if (!is_cubin) take_any_cubin(module, container);
    struct fatbin_entry source = is_cubin ? fatbin_source_of(container, code.target) : code;
    if (source.bytes) add_entry(module, &source);
    if (!module->text && is_cubin) add_embedded_units(module);
    if (!module->text) add_parts(module, rest, is_cubin ? &code.target : NULL, gpu_sm);
}

static bool is_cubin_image(const char *image, size_t size) {
    return size >= SELFMAG && memcmp(image, ELFMAG, SELFMAG) == 0;
}

static bool is_fatbin_image(const char *image, size_t size) {
    return size >= sizeof(uint64_t) && (uint32_t)load_word(image) == FATBIN_MAGIC;
}

void module_ptx_open_cubin(struct module_ptx *module, const char *image, size_t size, unsigned gpu_sm) {
    struct fatbin_reader container;
    *module = (struct module_ptx){0};
    if (is_cubin_image(image, size)) take_cubin(module, xmemdup(image, size, size + 1), size, true);
    if (!is_fatbin_image(image, size) ||
        !fatbin_next_container(&(struct fatbin_reader){image, size, false}, &container))
        return;
    struct fatbin_entry code = fatbin_entry_for(container, gpu_sm);
    if (code.target.kind == CODE_CUBIN) take_cubin(module, fatbin_unpack(&code), code.unpacked_size, true);
}

void module_ptx_open(struct module_ptx *module, const char *image, size_t size, unsigned gpu_sm) {
    module_ptx_open_cubin(module, image, size, gpu_sm);
    if (is_cubin_image(image, size))
        add_embedded_units(module);
    else if (is_fatbin_image(image, size))
        open_fatbin(module, (struct fatbin_reader){image, size, false}, gpu_sm);
    else
        add_unit(module, image, strnlen(image, size), NULL);
}

void module_ptx_close(struct module_ptx *module) {
    elf_end(module->cubin);
    free(module->cubin_bytes);
    free(module->units);
    free(module->text);
}

const char *ptx_line_directive(const char *line, const char *directive) {
    line += strspn(line, " \t");
    if (!starts_with(line, directive)) return NULL;
    line += strlen(directive);
    return *line && strchr(" \t(", *line) ? line : NULL;
}

const char *ptx_line_function(const char *line, bool kernels_only, size_t *length) {
    static const char *const linkages[] = {".visible", ".weak"};
    FOR_EACH_ITEM (linkage, linkages) {
        const char *rest = ptx_line_directive(line, *linkage);
        if (rest) line = rest;
    }
    const char *name = ptx_line_directive(line, ".entry");
    if (!name && !kernels_only) name = ptx_line_directive(line, ".func");
    if (!name) return NULL;
    name += strspn(name, " \t");
    if (*name == '(') name += strcspn(name, ")\n"); // The function's result.
    name += strspn(name, ") \t");
    *length = strcspn(name, " \t\r\n(;{");
    return *length ? name : NULL;
}
