#include "launcher/dump.h"

#include "elf_image.h"
#include "inputs.h"
#include "unit.h"

#include <unistd.h>

// Rows are written as 32-bit words, apart from the reader's structs, so that a slip in those shows.
enum { CUBINS = 7, CALLS = 8, SMS = 11, GRIDS = 12, BLOCKS = 13, WARPS = 14, LANES = 15 };
enum { KERNEL = 0x1000, CALLEE = 0x1100, OTHER_KERNEL = 0x2000, LOCAL_STORE = 0x50, IS_KERNEL = 0x10 };
enum { ILLEGAL_ADDRESS = 14, GRID_ID = 9 };

struct fault {
    uint32_t sm_exception, lane_exception, pc, active_lanes;
    bool at_trap, warp_exited;
};

static const struct fault ONE_THREAD = {ILLEGAL_ADDRESS, ILLEGAL_ADDRESS, KERNEL + 0x20, .active_lanes = 2};

static struct elf_image dump;

#define ADD_TABLE(table, parent, parent_row, rows)                                                           \
    elf_image_add(&dump,                                                                                     \
                  (Elf64_Shdr){.sh_type = SHT_LOUSER + (table),                                              \
                               .sh_link = (parent),                                                          \
                               .sh_info = (parent_row),                                                      \
                               .sh_entsize = sizeof *(rows)},                                                \
                  rows, sizeof(rows))

static void add_cubin(void) {
    static const struct elf_symbol functions[] = {{"_Z3sumPi", KERNEL, 0x200, STT_FUNC, IS_KERNEL},
                                                  {"$_Z3sumPi$_Z4stepi", CALLEE, 0x80, STT_FUNC},
                                                  {"other", OTHER_KERNEL, 0x100, STT_FUNC, IS_KERNEL}};
    struct elf_image cubin;
    const uint16_t code[0x30] = {[LOCAL_STORE / 2] = 0x7387}; // STL
    elf_image_start(&cubin);
    elf_image_add(&cubin, (Elf64_Shdr){.sh_type = SHT_PROGBITS, .sh_flags = SHF_EXECINSTR, .sh_addr = KERNEL},
                  code, sizeof code);
    elf_image_add_symbols(&cubin, functions, COUNT_OF(functions));
    elf_image_add(&dump, (Elf64_Shdr){.sh_type = SHT_LOUSER + CUBINS}, &cubin, cubin.size);
}

// The fault is in the second row of each table, and rows are longer than the reader knows.
static void build_dump(struct fault fault) {
    uint32_t sms[2][8] = {{0}, {1, 0, fault.sm_exception, fault.sm_exception != 0, fault.pc}};
    uint32_t grids[2][10] = {{1, [6] = OTHER_KERNEL}, {GRID_ID, [6] = KERNEL}};
    uint32_t blocks[2][8] = {{1}, {GRID_ID, 0, 4, 5, 6}};
    uint32_t warps[2][10] = {{0}, {fault.pc, 0, 1, 3, fault.active_lanes, fault.at_trap, !fault.at_trap}};
    uint32_t lanes[2][12] = {{fault.pc + 16, [4] = 0, 32, 2, 3, fault.lane_exception},
                             {fault.pc + 16, [4] = 1, 33, 2, 3, fault.lane_exception}};
    uint32_t calls[2][6] = {{[2] = CALLEE + 0x40}, {[2] = KERNEL + 0x40}};
    elf_image_start(&dump);
    add_cubin();
    ADD_TABLE(GRIDS, 0, 0, grids);
    uint32_t parent = ADD_TABLE(SMS, 0, 0, sms);
    if (fault.warp_exited) return;
    parent = ADD_TABLE(BLOCKS, parent, 1, blocks);
    parent = ADD_TABLE(WARPS, parent, 1, warps);
    parent = ADD_TABLE(LANES, parent, 1, lanes);
    if (fault.pc >= CALLEE) ADD_TABLE(CALLS, parent, 1, calls);
}

static struct fault_site read_bytes(size_t size) {
    struct fault_site site;
    int file = file_holding(&dump, size);
    dump_read(file, &site);
    close(file);
    return site;
}

static struct fault_site site_of(struct fault fault) {
    build_dump(fault);
    return read_bytes(dump.size);
}

TEST(a_thread_that_ran_alone_is_named) {
    struct fault_site site = site_of(ONE_THREAD);
    ck_assert(site.readable && site.knows_block && site.knows_thread);
    ck_assert_uint_eq(site.exception, ILLEGAL_ADDRESS);
    ck_assert(site.block[0] == 4 && site.block[1] == 5 && site.block[2] == 6);
    ck_assert(site.thread[0] == 33 && site.thread[1] == 2 && site.thread[2] == 3);
    ck_assert_str_eq(site.kernel, "_Z3sumPi");
    ck_assert_str_eq(site.function, "sum");
    ck_assert(site.offset == 0x20 && site.line == 0 && !site.in_callee);
}

TEST(of_several_threads_only_the_warp_is_known) {
    struct fault fault = ONE_THREAD;
    fault.active_lanes = 3;
    struct fault_site site = site_of(fault);
    ck_assert(site.knows_warp && !site.knows_thread);
    ck_assert_uint_eq(site.thread[0], 32);
}

TEST(an_exited_warp_leaves_only_its_instruction) {
    struct fault_site site =
        site_of((struct fault){ILLEGAL_ADDRESS, .pc = OTHER_KERNEL + 0x30, .warp_exited = true});
    ck_assert(site.readable && !site.knows_block && !site.knows_warp);
    ck_assert_str_eq(site.kernel, "other");
    ck_assert_uint_eq(site.offset, 0x30);
}

TEST(a_trap_has_a_place_and_no_exception) {
    struct fault_site site = site_of((struct fault){.pc = KERNEL + 0x40, .active_lanes = 2, .at_trap = true});
    ck_assert(site.readable && site.knows_thread && !site.exception);
    ck_assert_uint_eq(site.offset, 0x40);
}

TEST(a_device_function_is_named_apart_from_its_kernel) {
    struct fault fault = ONE_THREAD;
    fault.pc = CALLEE + 0x10;
    struct fault_site site = site_of(fault);
    ck_assert_str_eq(site.function, "step");
    ck_assert_str_eq(site.kernel, "_Z3sumPi");
    ck_assert(site.offset == 0x10 && site.in_callee);
}

TEST(the_instruction_tells_whether_the_stack_was_touched) {
    struct fault fault = ONE_THREAD;
    ck_assert(!site_of(fault).touches_stack);
    fault.pc = KERNEL + LOCAL_STORE;
    ck_assert(site_of(fault).touches_stack);
}

TEST(a_dump_without_a_fault_is_unreadable) {
    ck_assert(!site_of((struct fault){.pc = KERNEL, .active_lanes = 3}).readable);
    ck_assert(!read_bytes(0).readable);
}

TEST(a_corrupt_or_cut_dump_gives_printable_names) {
    for (int round = 0; round < ROUNDS; round++) {
        struct fault fault = ONE_THREAD;
        fault.pc = CALLEE;
        build_dump(fault);
        corrupt(&dump, dump.size);
        struct fault_site site = read_bytes(round % 4 ? dump.size : random_below(dump.size));
        REQUIRE(!site.readable || *site.function);
        REQUIRE(!has_control_characters(site.function) && !has_control_characters(site.kernel));
    }
}
