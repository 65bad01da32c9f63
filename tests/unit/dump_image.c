#include "dump_image.h"

// Rows are written as 32-bit words, apart from the reader's structs, so that a slip in those shows.
enum { CUBINS = 7, CALLS = 8, SMS = 11, GRIDS = 12, BLOCKS = 13, WARPS = 14, LANES = 15 };
enum { IS_KERNEL = 0x10, GRID_ID = 9 };

#define ADD_TABLE(table, parent, parent_row, rows)                                                           \
    elf_image_add(dump,                                                                                      \
                  (Elf64_Shdr){.sh_type = SHT_LOUSER + (table),                                              \
                               .sh_link = (parent),                                                          \
                               .sh_info = (parent_row),                                                      \
                               .sh_entsize = sizeof *(rows)},                                                \
                  rows, sizeof(rows))

static void add_cubin(struct elf_image *dump) {
    static const struct elf_symbol functions[] = {{"_Z3sumPi", KERNEL, 0x200, STT_FUNC, IS_KERNEL},
                                                  {"$_Z3sumPi$_Z4stepi", CALLEE, 0x80, STT_FUNC},
                                                  {"other", OTHER_KERNEL, 0x100, STT_FUNC, IS_KERNEL}};
    struct elf_image cubin;
    const uint16_t code[0x30] = {[LOCAL_STORE / 2] = 0x7387}; // STL
    elf_image_start(&cubin);
    elf_image_add(&cubin, (Elf64_Shdr){.sh_type = SHT_PROGBITS, .sh_flags = SHF_EXECINSTR, .sh_addr = KERNEL},
                  code, sizeof code);
    elf_image_add_symbols(&cubin, functions, COUNT_OF(functions));
    elf_image_add(dump, (Elf64_Shdr){.sh_type = SHT_LOUSER + CUBINS}, &cubin, cubin.size);
}

// The fault is in the second row of each table, and rows are longer than the reader knows.
void dump_image_build(struct elf_image *dump, struct fault fault) {
    uint32_t sms[2][8] = {{0}, {1, 0, fault.sm_exception, fault.sm_exception != 0, fault.pc}};
    uint32_t grids[2][10] = {{1, [6] = OTHER_KERNEL}, {GRID_ID, [6] = KERNEL}};
    uint32_t blocks[2][8] = {{1}, {GRID_ID, 0, 4, 5, 6}};
    uint32_t warps[2][10] = {{0}, {fault.pc, 0, 1, 3, fault.active_lanes, fault.at_trap, !fault.at_trap}};
    uint32_t lanes[2][12] = {{fault.pc + 16, [4] = 0, 32, 2, 3, fault.lane_exception},
                             {fault.pc + 16, [4] = 1, 33, 2, 3, fault.lane_exception}};
    uint32_t calls[2][6] = {{[2] = CALLEE + 0x40}, {[2] = KERNEL + 0x40}};
    elf_image_start(dump);
    add_cubin(dump);
    ADD_TABLE(GRIDS, 0, 0, grids);
    uint32_t parent = ADD_TABLE(SMS, 0, 0, sms);
    if (fault.warp_exited) return;
    parent = ADD_TABLE(BLOCKS, parent, 1, blocks);
    parent = ADD_TABLE(WARPS, parent, 1, warps);
    parent = ADD_TABLE(LANES, parent, 1, lanes);
    if (fault.pc >= CALLEE) ADD_TABLE(CALLS, parent, 1, calls);
}
