#include "tool/binary/dump.h"

#include "fuzz.h"
#include "unit/dump_image.h"

#include <fcntl.h>
#include <unistd.h>

void make_seeds(void) {
    static const struct fault faults[] = {{ILLEGAL_ADDRESS, ILLEGAL_ADDRESS, CALLEE, .active_lanes = 2},
                                          {ILLEGAL_ADDRESS, .pc = KERNEL + LOCAL_STORE, .warp_exited = true},
                                          {.pc = KERNEL, .active_lanes = 3, .at_trap = true}};
    FOR_EACH_ITEM (fault, faults) {
        struct elf_image image;
        dump_image_build(&image, *fault);
        add_seed(&image, image.size);
    }
}

void try_input(const uint8_t *bytes, size_t size) {
    (void)bytes, (void)size;
    struct fault_site site;
    int file = open(input_as_file(), O_RDONLY);
    dump_read(file, &site);
    close(file);
    DEMAND(!site.readable || *site.function);
    DEMAND(is_printable(site.function) && is_printable(site.kernel) && is_printable(site.path));
}
