#include "tool/binary/fatbin.h"

#include "inputs.h"
#include "unit.h"

#include <lz4.h>
#include <zstd.h>

enum { MOST_ENTRIES = 4, LONGEST_CODE = 200 };

struct sample {
    char bytes[4096];
    size_t size, count;
    struct {
        struct target target;
        char code[LONGEST_CODE + 1];
    } entries[MOST_ENTRIES];
};

static void put(char *header, size_t offset, uint64_t value, size_t size) {
    memcpy(header + offset, &value, size);
}

// By offsets, so that a slip in the parser's structs shows.
static void add_entry(struct sample *sample) {
    static const char *const pieces[] = {".entry k", "\n", "aaaaaaaa", "ld.global"};
    static const char suffixes[] = {0, 'a', 'f'};
    size_t suffix = random_below(COUNT_OF(suffixes));
    size_t packing = random_below(3);
    struct target target = {random_below(2) ? CODE_PTX : CODE_CUBIN, 75 + (unsigned)random_below(50),
                            suffixes[suffix]};
    struct text code = text_in(sample->entries[sample->count].code, LONGEST_CODE);
    text_add(&code, "x");
    ADD_RANDOM_PIECES(&code, pieces, 20);
    sample->entries[sample->count++].target = target;

    char *header = sample->bytes + sample->size;
    size_t header_size = 64 + 8 * random_below(9);
    char *payload = header + header_size;
    size_t size = code.length;
    if (packing == PACKED_NOT) memcpy(payload, code.data, size);
    if (packing == PACKED_LZ4)
        size = (size_t)LZ4_compress_default(code.data, payload, (int)size, 2 * LONGEST_CODE);
    if (packing == PACKED_ZSTD) size = ZSTD_compress(payload, 2 * LONGEST_CODE, code.data, size, 1);
    memset(payload + size, 0, 2 * (size_t)LONGEST_CODE); // The packers leave scratch there.
    static const uint64_t packing_flags[] = {0, 0x2000, 0x8000};
    put(header, 0, target.kind, 2);
    put(header, 4, header_size, 4);
    put(header, 8, round_up(size, 8), 8);
    put(header, 16, packing ? size : 0, 4);
    put(header, 28, target.sm, 4);
    put(header, 40, 0x11 | packing_flags[packing] | suffix << 20, 8);
    put(header, 56, packing ? code.length : 0, 8);
    sample->size += header_size + round_up(size, 8);
}

static void make_sample(struct sample *sample) {
    memset(sample, 0, sizeof *sample);
    for (int containers = 0; containers < 2; containers++) {
        size_t start = sample->size += 8 * random_below(2);
        sample->size += 16;
        for (size_t left = 1 + random_below(MOST_ENTRIES / 2); left > 0; left--) add_entry(sample);
        put(sample->bytes + start, 0, 0xba55ed50, 4);
        put(sample->bytes + start, 6, 16, 2);
        put(sample->bytes + start, 8, sample->size - start - 16, 8);
    }
}

// Returns how many of the sample's entries came back as they went in.
static size_t read_back(const struct sample *sample, size_t size, bool *damaged) {
    const char *start = fenced(sample->bytes, size);
    struct fatbin_reader section = {start, size, false};
    size_t intact = 0;
    *damaged = false;
    for (struct fatbin_reader container; fatbin_next_container(&section, &container);) {
        for (struct fatbin_entry entry; fatbin_next_entry(&container, &entry);) {
            REQUIRE(entry.bytes >= start && entry.bytes + entry.size <= start + size);
            char *code = fatbin_unpack(&entry);
            const struct target *target = &sample->entries[intact % MOST_ENTRIES].target;
            intact += code && strcmp(code, sample->entries[intact % MOST_ENTRIES].code) == 0 &&
                      entry.target.kind == target->kind && entry.target.sm == target->sm &&
                      entry.target.suffix == target->suffix;
            free(code);
        }
        *damaged |= container.damaged;
    }
    *damaged |= section.damaged;
    return intact;
}

TEST(what_was_packed_is_read_back) {
    struct sample sample;
    bool damaged;
    for (int round = 0; round < ROUNDS; round++) {
        make_sample(&sample);
        REQUIRE(read_back(&sample, sample.size, &damaged) == sample.count && !damaged);
    }
}

TEST(a_container_that_is_cut_short_is_called_damaged) {
    struct sample sample;
    bool damaged;
    for (int round = 0; round < ROUNDS; round++) {
        make_sample(&sample);
        REQUIRE(read_back(&sample, sample.size - 1 - random_below(80), &damaged) < sample.count && damaged);
    }
}

TEST(corrupt_bytes_are_never_read_past) {
    struct sample sample;
    int noticed = 0;
    for (int round = 0; round < ROUNDS; round++) {
        bool damaged;
        make_sample(&sample);
        corrupt(sample.bytes, sample.size);
        read_back(&sample, sample.size, &damaged);
        noticed += damaged;
    }
    ck_assert_int_gt(noticed, ROUNDS / 20);
}

static const struct {
    struct target target;
    unsigned gpu;
    bool fits;
} pairs[] = {
    {{CODE_CUBIN, 80}, 89, true},
    {{CODE_CUBIN, 89}, 86, false},
    {{CODE_CUBIN, 80}, 90, false},
    {{CODE_PTX, 75}, 120, true},
    {{CODE_PTX, 90}, 89, false},
    {{CODE_PTX, 90, 'a'}, 90, true},
    {{CODE_PTX, 90, 'a'}, 100, false},
    {{CODE_CUBIN, 100, 'a'}, 103, false},
    {{CODE_PTX, 100, 'f'}, 103, true},
    {{CODE_PTX, 100, 'f'}, 120, false},
    {{8, 90}, 90, false},
};

TEST_EACH(targets_fit_as_cuda_documents, pairs) {
    ck_assert(target_fits(pairs[run].target, pairs[run].gpu) == pairs[run].fits);
}
