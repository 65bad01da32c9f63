#include "entry/symbol_table.h"

#include "elf_image.h"
#include "inputs.h"
#include "unit.h"

static struct elf_image image;
static Elf64_Shdr *table;
static char listing[4096];

static void build_image(void) {
    static const struct elf_symbol symbols[] = {{"cudaMalloc", 0x1000, 16, STT_FUNC},
                                                {"variable", 0x2000, 4, STT_OBJECT},
                                                {"imported", 0, 0, STT_FUNC, .undefined = true},
                                                {"main", 0x3000, 32, STT_FUNC}};
    elf_image_start(&image);
    table = &image.sections[elf_image_add_symbols(&image, symbols, COUNT_OF(symbols))];
}

static void list_function(const char *name, uintptr_t address, size_t size, void *text) {
    text_add(text, "%s %lx %zu;", name, address, size);
}

static bool visit(size_t size) {
    struct text text = text_in(listing, sizeof listing);
    return symbol_table_visit(fenced(&image, size), size, list_function, &text);
}

TEST(only_defined_functions_are_visited) {
    build_image();
    ck_assert(visit(image.size));
    ck_assert_str_eq(listing, "cudaMalloc 1000 16;main 3000 32;");
}

TEST(a_stripped_file_has_no_table) {
    build_image();
    table->sh_type = SHT_DYNSYM;
    ck_assert(!visit(image.size));
}

TEST(other_kinds_of_file_are_refused) {
    build_image();
    image.header.e_ident[EI_CLASS] = ELFCLASS32;
    ck_assert(!visit(image.size));
    build_image();
    image.header.e_ident[EI_MAG0] = '#';
    ck_assert(!visit(image.size));
}

TEST(names_must_end) {
    build_image();
    image.sections[table->sh_link].sh_size--;
    ck_assert(!visit(image.size));
}

TEST(a_file_cut_anywhere_is_refused) {
    build_image();
    for (size_t size = 0; size < image.size; size++) REQUIRE(!visit(size) && !*listing);
}

TEST(a_corrupt_file_is_never_read_past_its_end) {
    for (int round = 0; round < 10 * ROUNDS; round++) {
        build_image();
        corrupt(&image, round % 2 ? image.size : offsetof(struct elf_image, sections[3]));
        REQUIRE(visit(image.size) || !*listing);
    }
}
