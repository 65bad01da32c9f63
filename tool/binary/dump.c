#include "tool/binary/dump.h"

#include "common/early_dump.h"
#include "tool/binary/cubin.h"

#include <gelf.h>

// Section types and row layouts, as described by cuda-gdb's cudacoredump.h. Rows grow at the end
// from one driver to the next. A section's link is its parent's table, and its info the row there.
enum table { CUBINS = 7, CALLS = 8, SMS = 11, GRIDS = 12, BLOCKS = 13, WARPS = 14, LANES = 15 };

struct sm_row {
    uint32_t id, padding, exception, has_error_pc;
    uint64_t error_pc;
};
struct grid_row {
    uint64_t id, context, function, entry;
};
struct block_row {
    uint64_t grid;
    uint32_t index[3];
};
struct warp_row {
    uint64_t error_pc;
    uint32_t id, valid_lanes, active_lanes, at_trap, has_error_pc;
};
struct lane_row {
    uint64_t pc, offset;
    uint32_t id, thread[3], exception, call_depth;
};
struct call_row {
    uint64_t offset, return_pc;
};

struct section {
    size_t index;
    GElf_Shdr header;
    size_t rows;
};

struct dump {
    Elf *elf;
    const char *bytes;
    size_t size, section_count;
    struct fault_site *site;
    uint64_t pcs[MOST_FAULT_PCS]; // The faulting instruction, then the calls that led to it.
    size_t pc_count;
    uint64_t kernel_entry;
};

static bool open_section(const struct dump *dump, size_t index, enum table table, struct section *section) {
    GElf_Shdr *header = &section->header;
    section->index = index;
    if (!gelf_getshdr(elf_getscn(dump->elf, index), header) || header->sh_type != SHT_LOUSER + table ||
        header->sh_offset > dump->size || header->sh_size > dump->size - header->sh_offset)
        return false;
    section->rows = header->sh_entsize ? header->sh_size / header->sh_entsize : 0;
    return true;
}

// Steps `section`, which starts zeroed, to the next one of its table.
static bool next_section(const struct dump *dump, enum table table, struct section *section) {
    for (size_t index = section->index + 1; index < dump->section_count; index++)
        if (open_section(dump, index, table, section)) return true;
    return false;
}

static bool read_row(const struct dump *dump, const struct section *section, size_t index, void *row,
                     size_t size) {
    memset(row, 0, size);
    if (index >= section->rows) return false;
    memcpy(row, dump->bytes + section->header.sh_offset + index * section->header.sh_entsize,
           smaller(size, section->header.sh_entsize));
    return true;
}

static bool find_child(const struct dump *dump, enum table table, const struct section *parent, size_t row,
                       struct section *child) {
    for (*child = *parent; next_section(dump, table, child);)
        if (child->header.sh_link == parent->index && child->header.sh_info == row) return true;
    return false;
}

static void read_calls(struct dump *dump, const struct section *lanes, size_t lane) {
    struct section calls;
    struct call_row call;
    if (!find_child(dump, CALLS, lanes, lane, &calls)) return;
    for (size_t i = 0; dump->pc_count < COUNT_OF(dump->pcs) && read_row(dump, &calls, i, &call, sizeof call);
         i++)
        dump->pcs[dump->pc_count++] = call.return_pc - INSTRUCTION_BYTES;
}

static void read_block(struct dump *dump, const struct section *warps) {
    struct section blocks;
    struct block_row block;
    struct grid_row grid;
    if (!open_section(dump, warps->header.sh_link, BLOCKS, &blocks) ||
        !read_row(dump, &blocks, warps->header.sh_info, &block, sizeof block))
        return;
    dump->site->knows_block = true;
    dump->site->grid = block.grid;
    memcpy(dump->site->block, block.index, sizeof block.index);
    for (struct section grids = {0}; next_section(dump, GRIDS, &grids);)
        for (size_t i = 0; read_row(dump, &grids, i, &grid, sizeof grid); i++)
            if (grid.id == block.grid) dump->kernel_entry = grid.entry;
}

// The whole warp is marked when one lane faults, so a thread is known only if it was running alone.
static bool read_lanes(struct dump *dump, const struct section *lanes, bool accept_trap) {
    struct section warps;
    struct warp_row warp;
    struct lane_row lane;
    if (!open_section(dump, lanes->header.sh_link, WARPS, &warps) ||
        !read_row(dump, &warps, lanes->header.sh_info, &warp, sizeof warp))
        return false;
    for (size_t i = 0; read_row(dump, lanes, i, &lane, sizeof lane); i++) {
        bool active = lane.id < 32 && (warp.active_lanes >> lane.id & 1);
        if (!active || !(lane.exception || (accept_trap && warp.at_trap))) continue;
        dump->site->exception = lane.exception;
        dump->site->knows_warp = true;
        dump->site->knows_thread = __builtin_popcount(warp.active_lanes) == 1;
        memcpy(dump->site->thread, lane.thread, sizeof lane.thread);
        if (warp.has_error_pc || !dump->pcs[0])
            dump->pcs[0] = warp.has_error_pc ? warp.error_pc : lane.pc - INSTRUCTION_BYTES;
        read_calls(dump, lanes, i);
        read_block(dump, &warps);
        return true;
    }
    return false;
}

static bool find_lane(struct dump *dump, bool accept_trap) {
    for (struct section lanes = {0}; next_section(dump, LANES, &lanes);)
        if (read_lanes(dump, &lanes, accept_trap)) return true;
    return false;
}

// This is all that is left of a warp that stored and then exited.
static void read_sms(struct dump *dump) {
    struct sm_row sm;
    for (struct section sms = {0}; next_section(dump, SMS, &sms);) {
        for (size_t i = 0; read_row(dump, &sms, i, &sm, sizeof sm); i++) {
            if (!sm.exception || dump->pcs[0]) continue;
            dump->site->exception = sm.exception;
            if (sm.has_error_pc) dump->pcs[0] = sm.error_pc;
        }
    }
}

static void read_code(const struct dump *dump) {
    for (struct section image = {0}; next_section(dump, CUBINS, &image);)
        cubin_describe(dump->bytes + image.header.sh_offset, image.header.sh_size, dump->pcs, dump->pc_count,
                       dump->kernel_entry ? dump->kernel_entry : dump->pcs[0], dump->site);
}

static void read_early_dump(const struct dump *dump) {
    struct early_dump early;
    if (dump->size < sizeof early) return;
    memcpy(&early, dump->bytes, sizeof early);
    if (early.magic != EARLY_DUMP_MAGIC || !early.pc_count || early.pc_count > MOST_FAULT_PCS) return;
    dump->site->readable = true;
    dump->site->exception = early.exception;
    for (size_t at = sizeof early, size; dump->size - at >= sizeof(uint64_t); at += size) {
        size = load_word(dump->bytes + at);
        at += sizeof(uint64_t);
        if (size > dump->size - at) return;
        cubin_describe(dump->bytes + at, size, early.pcs, early.pc_count, early.pcs[early.pc_count - 1],
                       dump->site);
    }
}

void dump_read(int file, struct fault_site *site) {
    *site = (struct fault_site){0};
    elf_version(EV_CURRENT);
    struct dump dump = {elf_begin(file, ELF_C_READ_MMAP, NULL), .site = site, .pc_count = 1};
    dump.bytes = dump.elf ? elf_rawfile(dump.elf, &dump.size) : NULL;
    if (dump.bytes && elf_kind(dump.elf) == ELF_K_NONE) {
        read_early_dump(&dump);
    } else if (dump.bytes && elf_getshdrnum(dump.elf, &dump.section_count) == 0) {
        read_sms(&dump);
        if (!find_lane(&dump, false) && !site->exception) find_lane(&dump, true);
        site->readable = site->exception || dump.pcs[0];
        if (dump.pcs[0]) read_code(&dump);
    }
    if (site->readable && !*site->function)
        strcpy(site->function, "device code"); // NOLINT(clang-analyzer-security.insecureAPI.strcpy)
    elf_end(dump.elf);
}
