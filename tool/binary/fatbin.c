#include "tool/binary/fatbin.h"

#include <lz4.h>
#include <stdlib.h>
#include <zstd.h>

#define LARGEST_UNPACKED GIB
enum { FLAG_LZ4 = 0x2000, FLAG_ZSTD = 0x8000, FLAG_ONE_ARCHITECTURE = 0x100000, FLAG_FAMILY = 0x200000 };

// NVIDIA does not document this. It is what nvcc 13 writes.
struct entry_header {
    uint16_t kind, version;
    uint32_t header_size;
    uint64_t size;
    uint32_t packed_size, options_offset;
    uint16_t code_minor, code_major;
    uint32_t sm, name_offset, name_size;
    uint64_t flags, reserved, unpacked_size;
};

static bool give_up(struct fatbin_reader *reader) {
    reader->damaged = true;
    reader->left = 0;
    return false;
}

// Steps over a header and its payload, and returns the payload. NULL if they do not fit.
static const char *take(struct fatbin_reader *reader, size_t header_size, size_t size) {
    if (saturating_add(header_size, size) > reader->left) return NULL;
    reader->next += header_size + size;
    reader->left -= header_size + size;
    return reader->next - size;
}

bool fatbin_next_container(struct fatbin_reader *section, struct fatbin_reader *container) {
    while (section->left && !*section->next) take(section, 1, 0); // The linker's padding.
    if (!section->left) return false;
    struct fatbin_header header;
    if (section->left < sizeof header) return give_up(section);
    memcpy(&header, section->next, sizeof header);
    if (header.magic != FATBIN_MAGIC || header.header_size < sizeof header) return give_up(section);
    *container = (struct fatbin_reader){take(section, header.header_size, header.size), header.size, false};
    return container->next || give_up(section);
}

// PTX 7.0 came with CUDA 11.0, and they have kept in step, except that CUDA 12.6 brought no new PTX.
unsigned cuda_for_ptx(unsigned major, unsigned minor) {
    return (major + 4) * 100 + minor + (major == 8 && minor >= 6);
}

bool fatbin_next_entry(struct fatbin_reader *container, struct fatbin_entry *entry) {
    if (!container->left) return false;
    struct entry_header header;
    if (container->left < sizeof header) return give_up(container);
    memcpy(&header, container->next, sizeof header);
    *entry = (struct fatbin_entry){.target = {header.kind, header.sm},
                                   .bytes = take(container, header.header_size, header.size),
                                   .size = header.size,
                                   .unpacked_size = header.size};
    if (header.header_size < sizeof header || !entry->bytes) return give_up(container);
    if (header.flags & FLAG_ONE_ARCHITECTURE) entry->target.suffix = 'a';
    if (header.flags & FLAG_FAMILY) entry->target.suffix = 'f';
    if (header.kind == CODE_PTX) entry->ptx_cuda = cuda_for_ptx(header.code_major, header.code_minor);
    if (header.flags & (FLAG_LZ4 | FLAG_ZSTD)) {
        entry->packing = header.flags & FLAG_ZSTD ? PACKED_ZSTD : PACKED_LZ4;
        entry->size = smaller(header.packed_size, header.size);
        entry->unpacked_size = header.unpacked_size;
    }
    return true;
}

char *fatbin_unpack(const struct fatbin_entry *entry) {
    size_t size = entry->unpacked_size;
    char *bytes = larger(size, entry->size) <= LARGEST_UNPACKED ? malloc(size + 1) : NULL;
    if (!bytes) return NULL;
    size_t made = size;
    switch (entry->packing) {
    case PACKED_NOT: memcpy(bytes, entry->bytes, size); break;
    case PACKED_LZ4:
        made = (size_t)LZ4_decompress_safe(entry->bytes, bytes, (int)entry->size, (int)size);
        break;
    case PACKED_ZSTD: made = ZSTD_decompress(bytes, size, entry->bytes, entry->size); break;
    }
    bytes[size] = '\0';
    if (made == size) return bytes;
    free(bytes);
    return NULL;
}

bool target_fits(struct target target, unsigned gpu_sm) {
    if (!is_loadable(target)) return false;
    if (target.suffix == 'a') return gpu_sm == target.sm;
    bool bound_to_major = target.kind == CODE_CUBIN || target.suffix == 'f';
    return gpu_sm >= target.sm && (!bound_to_major || gpu_sm / 10 == target.sm / 10);
}

// Machine code before PTX, then the newest, then the most specific.
static uint64_t rank(struct target target) {
    return (uint64_t)target.kind << 40 | (uint64_t)target.sm << 2 |
           (target.suffix == 'a' ? 2U : target.suffix == 'f');
}

struct fatbin_entry fatbin_entry_for(struct fatbin_reader container, unsigned gpu_sm) {
    struct fatbin_entry best = {0};
    for (struct fatbin_entry entry; fatbin_next_entry(&container, &entry);)
        if (target_fits(entry.target, gpu_sm) && rank(entry.target) > rank(best.target)) best = entry;
    return best;
}

struct fatbin_entry fatbin_source_of(struct fatbin_reader container, struct target cubin) {
    cubin.kind = CODE_PTX;
    for (struct fatbin_entry entry; fatbin_next_entry(&container, &entry);)
        if (rank(entry.target) == rank(cubin)) return entry;
    return (struct fatbin_entry){0};
}

void target_add_name(struct text *out, struct target target) {
    const char *prefix = target.kind == CODE_PTX ? "compute" : "sm";
    text_add(out, "%s_%u%.1s", prefix, target.sm, &target.suffix);
}
