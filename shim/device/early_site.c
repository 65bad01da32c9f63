// Only a relocated cubin says which code lies at an address. The driver has made those for its dump by now,
// so we look for them in the heap.
#include "device/early_site.h"

#include "base/host_memory.h"
#include "report/output.h"

#include <elf.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/uio.h>
#include <unistd.h>

#define LONGEST_SEARCH (SECOND / 2)
#define CHUNK MIB
#define LARGEST_CUBIN (256 * MIB)

struct search {
    const struct early_dump *fault;
    uint32_t missing; // A bit for each address that no cubin so far holds.
    int file;
    uint64_t deadline;
    bool in_main_heap;
    char *chunk;
};

// Through the kernel, because another thread may unmap what we are reading.
static size_t read_memory(void *into, uintptr_t from, size_t size) {
    ssize_t bytes =
        process_vm_readv(getpid(), &(struct iovec){into, size}, 1, &(struct iovec){(void *)from, size}, 1, 0);
    return bytes > 0 ? (size_t)bytes : 0;
}

static void keep_cubin(struct search *search, uintptr_t start, uint64_t size) {
    char *copy = size <= LARGEST_CUBIN ? malloc(sizeof size + size) : NULL;
    if (copy && read_memory(copy + sizeof size, start, size) == size &&
        write(search->file, memcpy(copy, &size, sizeof size), sizeof size + size) < 0)
        search->deadline = 0;
    free(copy);
}

static void consider(struct search *search, uintptr_t start) {
    Elf64_Ehdr header;
    if (read_memory(&header, start, sizeof header) != sizeof header || header.e_machine != EM_CUDA) return;
    size_t bytes = header.e_shnum * sizeof(Elf64_Shdr);
    Elf64_Shdr *sections = malloc(bytes + 1);
    size_t count =
        sections && read_memory(sections, start + header.e_shoff, bytes) == bytes ? header.e_shnum : 0;
    uint64_t size = larger(header.e_shoff + bytes, header.e_phoff + header.e_phnum * sizeof(Elf64_Phdr));
    uint32_t held = 0;
    for (const Elf64_Shdr *section = sections; section < sections + count; section++) {
        for (size_t i = 0; i < search->fault->pc_count && (section->sh_flags & SHF_EXECINSTR); i++)
            held |= (uint32_t)(search->fault->pcs[i] - section->sh_addr < section->sh_size) << i;
        if (section->sh_type == SHT_PROGBITS) size = larger(size, section->sh_offset + section->sh_size);
    }
    free(sections);
    if (held & search->missing) keep_cubin(search, start, size);
    search->missing &= ~held;
}

static bool goes_on(const struct search *search) { return search->missing && clock_now() < search->deadline; }

static bool search_mapping(const struct host_mapping *mapping, void *state) {
    struct search *search = state;
    if (!mapping->writable || mapping->shared ||
        strcmp(mapping->name, search->in_main_heap ? "[heap]" : "") != 0)
        return true;
    for (uintptr_t at = mapping->range.start; at < range_end(mapping->range) && goes_on(search);
         at += CHUNK) {
        const char *end =
            search->chunk + read_memory(search->chunk, at, smaller(CHUNK, range_end(mapping->range) - at));
        for (const char *next = search->chunk; (next = memmem(next, (size_t)(end - next), ELFMAG, SELFMAG));
             next++)
            consider(search, at + (size_t)(next - search->chunk));
    }
    return goes_on(search);
}

bool early_site_find(const struct early_dump *fault, struct fault_site *site) {
    struct search search = {fault, (1U << fault->pc_count) - 1,
                            memfd_create("cudaguard-early-dump", MFD_CLOEXEC), clock_now() + LONGEST_SEARCH,
                            .chunk = malloc(CHUNK)};
    bool found = search.chunk && write(search.file, fault, sizeof *fault) == sizeof *fault;
    // The newest mappings come first, and those are the likeliest.
    if (found) host_visit_mappings(search_mapping, &search);
    search.in_main_heap = true;
    if (found) host_visit_mappings(search_mapping, &search);
    TEXT(path, 64);
    text_add(&path, "/proc/%d/fd/%d", getpid(), search.file);
    found = found && output_ask_dump(path.data, site) && *site->kernel;
    if (search.file >= 0) close(search.file);
    free(search.chunk);
    return found;
}
