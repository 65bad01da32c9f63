#include "entry/library_imports.h"

#include "entry/libc_imports.h"
#include "entry/library_binding.h"
#include "real/objects.h"

#include <sys/mman.h>

struct imports {
    uintptr_t address;
    struct dl_phdr_info object;
    const ElfW(Sym) * symbols;
    const char *names;
    struct range of_data, of_calls; // The two tables of relocations.
    const char *replaced;           // NULL to hook the libraries' functions.
    void *replacement;
    bool wraps_libc;
};

static const ElfW(Phdr) *
    segment_holding(const struct dl_phdr_info *object, uint32_t type, uintptr_t address) {
    for (const ElfW(Phdr) *segment = object->dlpi_phdr; segment < object->dlpi_phdr + object->dlpi_phnum;
         segment++)
        if (segment->p_type == type &&
            range_holds((struct range){object->dlpi_addr + segment->p_vaddr, segment->p_memsz}, address))
            return segment;
    return NULL;
}

static int take_if_holds(struct dl_phdr_info *object, size_t size, void *state) {
    (void)size;
    struct imports *imports = state;
    if (!segment_holding(object, PT_LOAD, imports->address)) return 0;
    imports->object =
        (struct dl_phdr_info){object->dlpi_addr, object->dlpi_name, object->dlpi_phdr, object->dlpi_phnum};
    return 1;
}

static void read_tables(struct imports *imports) {
    size_t relative = 0;
    for (const ElfW(Dyn) *entry = dynamic_section(&imports->object); entry && entry->d_tag; entry++) {
        uintptr_t address = dynamic_address(&imports->object, entry);
        if (entry->d_tag == DT_SYMTAB) imports->symbols = (const ElfW(Sym) *)address;
        if (entry->d_tag == DT_STRTAB) imports->names = (const char *)address;
        if (entry->d_tag == DT_RELA) imports->of_data.start = address;
        if (entry->d_tag == DT_RELASZ) imports->of_data.size = entry->d_un.d_val;
        if (entry->d_tag == DT_JMPREL) imports->of_calls.start = address;
        if (entry->d_tag == DT_PLTRELSZ) imports->of_calls.size = entry->d_un.d_val;
        if (entry->d_tag == DT_RELACOUNT) relative = entry->d_un.d_val * sizeof(ElfW(Rela));
    }
    // These come first, are by far the most, and name no symbol.
    relative = smaller(relative, imports->of_data.size);
    imports->of_data = (struct range){imports->of_data.start + relative, imports->of_data.size - relative};
}

// The loader has made the whole pages of the RELRO segment read-only.
static void write_slot(const struct dl_phdr_info *object, void **slot, void *value) {
    uintptr_t page = round_down((uintptr_t)slot, HOST_PAGE);
    bool is_protected = segment_holding(object, PT_GNU_RELRO, page + HOST_PAGE - 1) != NULL;
    if (is_protected && mprotect((void *)page, HOST_PAGE, PROT_READ | PROT_WRITE) != 0) return;
    *slot = value;
    if (is_protected) mprotect((void *)page, HOST_PAGE, PROT_READ);
}

static bool is_writable(const struct imports *imports, void **slot) {
    const ElfW(Phdr) *home = segment_holding(&imports->object, PT_LOAD, (uintptr_t)slot);
    return home && (home->p_flags & PF_W) && (uintptr_t)slot % sizeof *slot == 0;
}

// The loader will fill such a slot at the first call.
static bool is_lazy(const struct imports *imports, void **slot, size_t type) {
    return type == R_X86_64_JUMP_SLOT && segment_holding(&imports->object, PT_LOAD, (uintptr_t)*slot);
}

static void hook_library_call(const struct imports *imports, const struct library_function *function,
                              void **slot, size_t type) {
    const struct object *importer = object_at(imports->address);
    if (!is_writable(imports, slot) || !importer || importer->from_nvidia) return;
    void *thunk =
        is_lazy(imports, slot, type) ? library_bind_lazily(function, slot) : library_bind(function, *slot);
    if (thunk != *slot) write_slot(&imports->object, slot, thunk);
}

static void hook_libc_call(const struct imports *imports, const ElfW(Sym) * symbol, void **slot,
                           size_t type) {
    // A symbol with a value stands for the function in the whole process, so its wrapper would call itself.
    if (symbol->st_value) return;
    void *wrapped;
    void *wrapper = libc_import_wrapper(imports->names + symbol->st_name, &imports->object, &wrapped);
    if (wrapper && is_writable(imports, slot) && (is_lazy(imports, slot, type) || *slot == wrapped))
        write_slot(&imports->object, slot, wrapper);
}

static void hook_import(const struct imports *imports, const ElfW(Rela) * relocation) {
    size_t type = ELF64_R_TYPE(relocation->r_info);
    if ((type != R_X86_64_JUMP_SLOT && type != R_X86_64_GLOB_DAT && type != R_X86_64_64) ||
        relocation->r_addend)
        return;
    // An object that defines the name is the library itself, or has linked it statically.
    const ElfW(Sym) *symbol = &imports->symbols[ELF64_R_SYM(relocation->r_info)];
    void **slot = (void **)(imports->object.dlpi_addr + relocation->r_offset);
    if (imports->replaced) {
        if (strcmp(imports->names + symbol->st_name, imports->replaced) == 0)
            write_slot(&imports->object, slot, imports->replacement);
        return;
    }
    if (symbol->st_shndx != SHN_UNDEF) return;
    const struct library_function *function = library_function_named(imports->names + symbol->st_name);
    if (function)
        hook_library_call(imports, function, slot, type);
    else if (imports->wraps_libc)
        hook_libc_call(imports, symbol, slot, type);
}

static void hook_table(const struct imports *imports, struct range table) {
    for (size_t i = 0; i < table.size / sizeof(ElfW(Rela)); i++)
        hook_import(imports, (const ElfW(Rela) *)table.start + i);
}

static void hook_tables(struct imports imports) {
    if (!dl_iterate_phdr(take_if_holds, &imports)) return;
    read_tables(&imports);
    if (!imports.symbols || !imports.names) return;
    imports.wraps_libc = libc_imports_are_wrapped_in(imports.object.dlpi_name);
    hook_table(&imports, imports.of_data);
    hook_table(&imports, imports.of_calls);
}

void library_imports_hook(uintptr_t address) { hook_tables((struct imports){address}); }

void library_imports_replace(uintptr_t address, const char *name, void *replacement) {
    hook_tables((struct imports){address, .replaced = name, .replacement = replacement});
}
