#include "tool/binary/line_tables.h"

#include "tool/binary/sections.h"

#include <libiberty/libiberty.h>
#include <stdlib.h>

#define SOURCE_TABLE ".debug_line"
#define PTX_TABLE ".nv_debug_line_sass"

struct row {
    Dwarf_Addr address;
    size_t order;
    Dwarf_Lines *table;
    Dwarf_Line *line; // NULL at the end of a function.
};

struct table {
    char *bytes;
    Elf *elf;
    Dwarf *dwarf;
    struct row *rows;
    size_t count;
};

static size_t index_of(Dwarf_Lines *table, const Dwarf_Line *row) {
    uintptr_t first = (uintptr_t)dwarf_onesrcline(table, 0);
    return ((uintptr_t)row - first) / ((uintptr_t)dwarf_onesrcline(table, 1) - first);
}

// NVIDIA numbers the caller's row from the start of its function, and libdw from the start of the table.
Dwarf_Line *line_caller(Dwarf_Lines *table, Dwarf_Line *row) {
    const Dwarf_Line *counted_from_start = dwarf_linecontext(table, row);
    if (!counted_from_start) return NULL;
    size_t first = index_of(table, row);
    for (bool ends; first && dwarf_lineendsequence(dwarf_onesrcline(table, first - 1), &ends) == 0 && !ends;)
        first--;
    return dwarf_onesrcline(table, first + index_of(table, counted_from_start));
}

// Every function starts at address 0, so give each section of code 4 GiB of its own.
static void relocate(Elf *elf, Elf_Scn *relocations, Elf_Data *target) {
    GElf_Shdr header;
    if (!gelf_getshdr(relocations, &header)) return;
    Elf_Data *symbols = elf_getdata(elf_getscn(elf, header.sh_link), NULL);
    Elf_Data *entries = elf_getdata(relocations, NULL);
    bool has_addends = header.sh_type == SHT_RELA;
    GElf_Rela rela = {0};
    GElf_Rel rel;
    for (int i = 0; has_addends ? !!gelf_getrela(entries, i, &rela) : !!gelf_getrel(entries, i, &rel); i++) {
        if (!has_addends) rela = (GElf_Rela){rel.r_offset, rel.r_info, 0};
        GElf_Sym symbol;
        if (!gelf_getsym(symbols, (int)GELF_R_SYM(rela.r_info), &symbol) ||
            saturating_add(rela.r_offset, sizeof(uint64_t)) > target->d_size)
            continue;
        char *field = (char *)target->d_buf + rela.r_offset;
        uint64_t addend = has_addends ? (uint64_t)rela.r_addend : load_word(field);
        uint64_t address = symbol.st_value + addend;
        if (GELF_ST_TYPE(symbol.st_info) != STT_FUNC) continue;
        address += (uint64_t)symbol.st_shndx << 32;
        memcpy(field, &address, sizeof address);
    }
}

static void swap_names(Elf_Scn *first, Elf_Scn *second) {
    GElf_Shdr a;
    GElf_Shdr b;
    if (!gelf_getshdr(first, &a) || !gelf_getshdr(second, &b)) return;
    Elf64_Word name = a.sh_name;
    a.sh_name = b.sh_name;
    b.sh_name = name;
    gelf_update_shdr(first, &a);
    gelf_update_shdr(second, &b);
}

// libdw reads only the section called .debug_line.
static bool prepare(Elf *elf, const char *name) {
    Elf_Scn *wanted = section_next_named(elf, NULL, name);
    Elf_Scn *read_by_libdw = section_next_named(elf, NULL, SOURCE_TABLE);
    Elf_Data *data = elf_getdata(wanted, NULL);
    if (!data || !data->d_buf || !read_by_libdw) return false;
    GElf_Shdr header;
    for (Elf_Scn *section = NULL; (section = section_next_named(elf, section, ".rel"));)
        if (gelf_getshdr(section, &header) && header.sh_info == elf_ndxscn(wanted))
            relocate(elf, section, data);
    swap_names(wanted, read_by_libdw);
    return true;
}

static int compare_rows(const void *left, const void *right) {
    const struct row *a = left;
    const struct row *b = right;
    if (a->address != b->address) return a->address < b->address ? -1 : 1;
    return a->order < b->order ? -1 : 1;
}

static void read_rows(struct table *table) {
    Dwarf_CU *unit = NULL;
    Dwarf_Lines *lines;
    size_t count;
    for (Dwarf_Off offset = 0;
         dwarf_next_lines(table->dwarf, offset, &offset, &unit, NULL, NULL, &lines, &count) == 0;) {
        table->rows = XRESIZEVEC(struct row, table->rows, table->count + count);
        for (size_t i = 0; i < count; i++, table->count++) {
            struct row *row = &table->rows[table->count];
            *row = (struct row){0, table->count, lines, dwarf_onesrcline(lines, i)};
            bool ends = true;
            dwarf_lineaddr(row->line, &row->address);
            dwarf_lineendsequence(row->line, &ends);
            if (ends) row->line = NULL;
        }
    }
    if (table->count) qsort(table->rows, table->count, sizeof *table->rows, compare_rows);
}

static struct table open_table(const char *cubin, size_t size, const char *name) {
    struct table table = {xmemdup(cubin, size, size + 1)};
    table.elf = elf_memory(table.bytes, size);
    if (prepare(table.elf, name)) table.dwarf = dwarf_begin_elf(table.elf, DWARF_C_READ, NULL);
    if (table.dwarf) read_rows(&table);
    return table;
}

static void close_table(struct table *table) {
    free(table->rows);
    dwarf_end(table->dwarf);
    elf_end(table->elf);
    free(table->bytes);
}

static int line_number(const struct row *row) {
    int number = 0;
    if (row->line) dwarf_lineno(row->line, &number);
    return number;
}

void line_tables_join(const char *cubin, size_t size,
                      void (*visit)(const struct joined_row *row, void *state), void *state) {
    struct table source = open_table(cubin, size, SOURCE_TABLE);
    struct table ptx = open_table(cubin, size, PTX_TABLE);
    size_t passed = 0;
    for (size_t i = 0; i < ptx.count; i++) {
        const struct row *row = &ptx.rows[i];
        // Of several rows for one address, the last describes its instruction.
        if (i + 1 < ptx.count && row[1].address == row->address) continue;
        while (passed < source.count && source.rows[passed].address <= row->address) passed++;
        if (!passed || line_number(row) < 1 || line_number(&source.rows[passed - 1]) < 1) continue;
        const char *section = dwarf_linesrc(row->line, NULL, NULL);
        visit(&(struct joined_row){section ? section : "", (size_t)line_number(row), source.dwarf,
                                   source.rows[passed - 1].table, source.rows[passed - 1].line},
              state);
    }
    close_table(&ptx);
    close_table(&source);
}
