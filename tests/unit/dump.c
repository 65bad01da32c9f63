#include "tool/binary/dump.h"

#include "common/early_dump.h"
#include "dump_image.h"
#include "inputs.h"
#include "unit.h"

#include <unistd.h>

static const struct fault ONE_THREAD = {ILLEGAL_ADDRESS, ILLEGAL_ADDRESS, KERNEL + 0x20, .active_lanes = 2};

static struct elf_image dump;

static struct fault_site read_bytes(size_t size) {
    struct fault_site site;
    int file = file_holding(&dump, size);
    dump_read(file, &site);
    close(file);
    return site;
}

static struct fault_site site_of(struct fault fault) {
    dump_image_build(&dump, fault);
    return read_bytes(dump.size);
}

TEST(a_thread_that_ran_alone_is_named) {
    struct fault_site site = site_of(ONE_THREAD);
    ck_assert(site.readable && site.knows_block && site.knows_thread && site.grid == 9);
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
        dump_image_build(&dump, fault);
        corrupt(&dump, dump.size);
        struct fault_site site = read_bytes(round % 4 ? dump.size : random_below(dump.size));
        REQUIRE(!site.readable || *site.function);
        REQUIRE(!has_control_characters(site.function) && !has_control_characters(site.kernel));
    }
}

static struct early_file {
    struct early_dump header;
    uint64_t cubin_size;
    struct elf_image cubin;
} early;

static void build_early_dump(void) {
    dump_image_build(&dump, ONE_THREAD);
    const Elf64_Shdr *cubin = &dump.sections[1];
    early = (struct early_file){{EARLY_DUMP_MAGIC, ILLEGAL_ADDRESS, 2, {CALLEE + 0x10, KERNEL + 0x30}},
                                cubin->sh_size};
    memcpy(&early.cubin, (const char *)&dump + cubin->sh_offset, cubin->sh_size);
}

static struct fault_site read_early(size_t size) {
    struct fault_site site;
    int file = file_holding(&early, size);
    dump_read(file, &site);
    close(file);
    return site;
}

TEST(an_early_dump_has_the_place_but_no_block) {
    build_early_dump();
    struct fault_site site = read_early(offsetof(struct early_file, cubin) + early.cubin_size);
    ck_assert(site.readable && site.in_callee && !site.knows_block && site.offset == 0x10);
    ck_assert_uint_eq(site.exception, ILLEGAL_ADDRESS);
    ck_assert_str_eq(site.kernel, "_Z3sumPi");
    ck_assert_str_eq(site.function, "step");
}

TEST(an_early_dump_without_its_cubin_still_names_a_place) {
    build_early_dump();
    struct fault_site site = read_early(offsetof(struct early_file, cubin_size));
    ck_assert(site.readable);
    ck_assert_str_eq(site.function, "device code");
}

TEST(a_corrupt_or_cut_early_dump_gives_printable_names) {
    for (int round = 0; round < ROUNDS; round++) {
        build_early_dump();
        size_t size = offsetof(struct early_file, cubin) + early.cubin_size;
        corrupt(&early, size);
        struct fault_site site = read_early(round % 4 ? size : random_below(size));
        REQUIRE(!has_control_characters(site.function) && !has_control_characters(site.kernel));
    }
}
