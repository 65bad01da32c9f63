#include "tool/binary/host_code.h"

#include "common/text.h"
#include "tool/binary/sections.h"

#include <dwarf.h>
#include <elfutils/libdwfl.h>
#include <stdlib.h>

static bool could_hold_users_kernels(const char *library) {
    static const char *const prefixes[] = {"libcu",  "libnv",   "libnccl",   "libc.",
                                           "libm.",  "libdl.",  "librt.",    "libpthread",
                                           "libgcc", "libgomp", "libstdc++", "ld-"};
    FOR_EACH_ITEM (prefix, prefixes) {
        if (starts_with(library, *prefix)) return false;
    }
    return true;
}

static void note_library(struct host_code *code, const char *name) {
    if (starts_with(name, "libcudart")) {
        struct text shown = text_in(code->cudart_name, sizeof code->cudart_name);
        text_add_untrusted(&shown, name, strlen(name));
        const char *version = strstr(name, ".so.");
        code->cudart_cuda = version ? 100 * (unsigned)strtoul(version + strlen(".so."), NULL, 10) : 0;
    }
    code->links_driver |= starts_with(name, "libcuda.so");
    if (!could_hold_users_kernels(name)) return;
    struct text list = {code->libraries, sizeof code->libraries, strlen(code->libraries)};
    text_add(&list, "%s", list.length ? ", " : "");
    text_add_untrusted(&list, name, strlen(name));
}

static void note_symbol(struct host_code *code, const char *name, bool defined) {
    // The library can hook a static cudart only if it finds this one.
    if (defined && strcmp(name, "cudaGetErrorName") == 0) code->cudart = CUDART_STATIC;
    if (!defined && !code->cudart && starts_with(name, "__cudaRegister")) code->cudart = CUDART_BORROWED;
}

static void read_table(Elf *elf, Elf_Scn *section, struct host_code *code) {
    GElf_Shdr header;
    if (!gelf_getshdr(section, &header)) return;
    bool has_symbols = header.sh_type == SHT_SYMTAB || header.sh_type == SHT_DYNSYM;
    Elf_Data *data = has_symbols || header.sh_type == SHT_DYNAMIC ? elf_getdata(section, NULL) : NULL;
    GElf_Sym symbol;
    for (int i = 0; has_symbols && gelf_getsym(data, i, &symbol); i++) {
        const char *name = elf_strptr(elf, header.sh_link, symbol.st_name);
        if (name) note_symbol(code, name, symbol.st_shndx != SHN_UNDEF);
    }
    GElf_Dyn row;
    for (int i = 0; !has_symbols && gelf_getdyn(data, i, &row); i++) {
        const char *name = row.d_tag == DT_NEEDED ? elf_strptr(elf, header.sh_link, row.d_un.d_val) : NULL;
        if (name) note_library(code, name);
    }
}

// GCC records its flags. The last -O counts.
static bool is_optimized(Dwarf_Die *unit) {
    Dwarf_Attribute attribute;
    const char *flag = dwarf_formstring(dwarf_attr(unit, DW_AT_producer, &attribute));
    bool optimized = false;
    for (; flag && (flag = strstr(flag, " -O")); flag++) optimized = !starts_with(flag, " -O0");
    return optimized;
}

// nvcc compiles a stub of its own into every program.
static bool is_users(Dwarf_Die *unit) {
    const char *name = dwarf_diename(unit);
    return !name || strcmp(base_name(name), "link.stub") != 0;
}

// Through libdwfl, which also finds debug information that was moved to a file of its own.
static void read_debug_units(const char *path, struct line_search *search, struct host_code *code) {
    static const Dwfl_Callbacks callbacks = {dwfl_build_id_find_elf, dwfl_standard_find_debuginfo,
                                             dwfl_offline_section_address, NULL};
    unsetenv("DEBUGINFOD_URLS"); // Or libdw would ask a server about every program built without -g.
    Dwfl *session = dwfl_begin(&callbacks);
    if (!session) return;
    Dwfl_Module *module = dwfl_report_offline(session, "", path, -1);
    dwfl_report_end(session, NULL, NULL);
    Dwarf_Addr bias;
    for (Dwarf_Die *unit = NULL; module && (unit = dwfl_module_nextcu(module, unit, &bias));) {
        if (!is_users(unit)) continue;
        bool optimized = is_optimized(unit);
        code->debug_units++;
        code->optimized_units += optimized;
        if (search) line_search_host_unit(search, unit, optimized);
    }
    dwfl_end(session);
}

void host_code_survey(Elf *elf, const char *path, struct line_search *search, struct host_code *code) {
    *code = (struct host_code){0};
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) read_table(elf, section, code);
    if (*code->cudart_name) code->cudart = CUDART_SHARED;
    // Stripping leaves cudart's strings: the names of its errors, and the driver that it opens.
    const Elf_Data *strings = section_named(elf, ".rodata");
    if (!code->cudart && section_find(strings, "cudaErrorCudartUnloading") &&
        section_find(strings, "libcuda.so.1"))
        code->cudart = CUDART_STRIPPED;
    read_debug_units(path, search, code);
}
