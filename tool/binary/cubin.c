#include "tool/binary/cubin.h"

#include "tool/binary/frames.h"
#include "tool/binary/line_tables.h"
#include "tool/binary/source.h"

#include <elfutils/libdw.h>
#include <gelf.h>
#include <stdlib.h>

enum { SYMBOL_IS_KERNEL = 0x10, DEEPEST_INLINING = 64 };

// The smallest function that holds `pc`: a device function's code can lie within its kernel's.
static const char *function_at(Elf *elf, uint64_t pc, bool kernel, uint64_t *offset) {
    const char *name = NULL;
    uint64_t smallest = UINT64_MAX;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        GElf_Shdr header;
        GElf_Sym symbol;
        Elf_Data *data = gelf_getshdr(section, &header) && header.sh_type == SHT_SYMTAB
                             ? elf_getdata(section, NULL)
                             : NULL;
        for (int i = 0; data && gelf_getsym(data, i, &symbol); i++) {
            if (GELF_ST_TYPE(symbol.st_info) != STT_FUNC || pc - symbol.st_value >= symbol.st_size ||
                symbol.st_size >= smallest || (kernel && !(symbol.st_other & SYMBOL_IS_KERNEL)))
                continue;
            smallest = symbol.st_size;
            name = elf_strptr(elf, header.sh_link, symbol.st_name);
            *offset = pc - symbol.st_value;
        }
    }
    return name;
}

// Since Volta an instruction's low nine bits are its opcode. These two load and store local memory.
static bool touches_stack(Elf *elf, uint64_t pc) {
    enum { OPCODE_BITS = 0x1ff, LOAD_LOCAL = 0x183, STORE_LOCAL = 0x187 };
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        GElf_Shdr header;
        if (!gelf_getshdr(section, &header) || !(header.sh_flags & SHF_EXECINSTR) ||
            pc - header.sh_addr >= header.sh_size)
            continue;
        const Elf_Data *code = elf_rawdata(section, NULL);
        if (!code || !code->d_buf || saturating_add(pc - header.sh_addr, sizeof pc) > code->d_size)
            return false;
        uint64_t opcode = load_word((const char *)code->d_buf + (pc - header.sh_addr)) & OPCODE_BITS;
        return opcode == LOAD_LOCAL || opcode == STORE_LOCAL;
    }
    return false;
}

// -lineinfo gives line tables with no compilation units, so they are read directly.
static Dwarf_Line *line_at(Dwarf *dwarf, uint64_t pc, Dwarf_Lines **table) {
    Dwarf_CU *unit = NULL;
    size_t count;
    for (Dwarf_Off offset = 0;
         dwarf && dwarf_next_lines(dwarf, offset, &offset, &unit, NULL, NULL, table, &count) == 0;) {
        Dwarf_Line *found = NULL;
        Dwarf_Addr address;
        bool ends;
        for (size_t i = 0; i < count; i++) {
            Dwarf_Line *line = dwarf_onesrcline(*table, i);
            if (dwarf_lineaddr(line, &address) != 0 || address > pc) break;
            found = dwarf_lineendsequence(line, &ends) == 0 && !ends ? line : NULL;
        }
        if (found) return found;
    }
    return NULL;
}

static bool is_users(Dwarf_Line *line) {
    const char *path = dwarf_linesrc(line, NULL, NULL);
    return path && !source_is_library(path);
}

// From a line of atomicAdd's header, say, out to the line that called it.
static Dwarf_Line *users_line(Dwarf_Lines *table, Dwarf_Line *line) {
    for (int depth = 0; line && depth < DEEPEST_INLINING; depth++, line = line_caller(table, line))
        if (is_users(line)) return line;
    return NULL;
}

static void copy_text(char *into, size_t capacity, const char *text) {
    struct text out = text_in(into, capacity);
    if (text) text_add_untrusted(&out, text, strlen(text));
}

static void set_place(struct fault_site *site, const char *symbol, uint64_t offset, Dwarf_Line *line) {
    // A function that was not inlined is named "$kernel$function".
    char *name = readable_name(strrchr(symbol, '$') ? strrchr(symbol, '$') + 1 : symbol);
    copy_text(site->function, sizeof site->function, name);
    free(name);
    site->offset = offset;
    int number = 0;
    if (line) dwarf_lineno(line, &number);
    site->line = (uint32_t)number;
    copy_text(site->path, sizeof site->path, line ? dwarf_linesrc(line, NULL, NULL) : NULL);
}

static void describe_place(Elf *elf, const uint64_t *pcs, size_t count, struct fault_site *site) {
    Dwarf *dwarf = NULL;
    for (size_t i = 0; i < count && !(site->line && !source_is_library(site->path)); i++) {
        uint64_t offset = 0;
        const char *symbol = function_at(elf, pcs[i], false, &offset);
        if (!symbol) continue;
        if (i == 0) {
            site->touches_stack = touches_stack(elf, pcs[0]);
            site->in_callee = symbol != function_at(elf, pcs[0], true, &(uint64_t){0});
        }
        if (!dwarf) dwarf = dwarf_begin_elf(elf, DWARF_C_READ, NULL);
        Dwarf_Lines *table = NULL;
        Dwarf_Line *line = line_at(dwarf, pcs[i], &table);
        Dwarf_Line *users = users_line(table, line);
        if (users || (i == 0 && !*site->function)) set_place(site, symbol, offset, users ? users : line);
    }
    dwarf_end(dwarf);
}

void cubin_describe(const char *image, size_t size, const uint64_t *pcs, size_t count, uint64_t kernel_pc,
                    struct fault_site *site) {
    // libelf wants aligned memory that it may write to.
    char *copy = malloc(size + 1);
    Elf *elf = copy ? elf_memory(memcpy(copy, image, size), size) : NULL;
    uint64_t offset;
    const char *kernel = elf ? function_at(elf, kernel_pc, true, &offset) : NULL;
    if (kernel) copy_text(site->kernel, sizeof site->kernel, kernel);
    if (elf) describe_place(elf, pcs, count, site);
    elf_end(elf);
    free(copy);
}
