#include "entry/symbol_table.h"

#include "common/range_map.h"
#include "fuzz.h"
#include "unit/elf_image.h"

void make_seeds(void) {
    static const struct elf_symbol symbols[] = {{"cudaMalloc", 0x1000, 16, STT_FUNC},
                                                {"main", 0x3000, 32, STT_FUNC}};
    struct elf_image image;
    elf_image_start(&image);
    elf_image_add_symbols(&image, symbols, COUNT_OF(symbols));
    add_seed(&image, image.size);
}

static void check_name(const char *name, uintptr_t address, size_t size, void *image) {
    (void)address, (void)size;
    DEMAND(range_holds(*(const struct range *)image, (uintptr_t)name + strlen(name)));
}

void try_input(const uint8_t *bytes, size_t size) {
    symbol_table_visit(bytes, size, check_name, &(struct range){(uintptr_t)bytes, size});
}
