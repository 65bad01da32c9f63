#include "tool/binary/fatbin.h"

#include "common/range_map.h"
#include "fuzz.h"

#include <stdlib.h>

// A container with no entries. fuzz.mk has nvcc add real ones.
void make_seeds(void) { add_seed((uint32_t[]){0xba55ed50, 16 << 16, 0, 0}, 16); }

void try_input(const uint8_t *bytes, size_t size) {
    struct fatbin_reader section = {(const char *)bytes, size};
    for (struct fatbin_reader container; fatbin_next_container(&section, &container);) {
        for (struct fatbin_entry entry; fatbin_next_entry(&container, &entry);) {
            DEMAND(
                range_holds((struct range){(uintptr_t)bytes, size + 1}, (uintptr_t)entry.bytes + entry.size));
            char *code = fatbin_unpack(&entry);
            DEMAND(!code || code[entry.unpacked_size] == '\0');
            free(code);
        }
    }
}
