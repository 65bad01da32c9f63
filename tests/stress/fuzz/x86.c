#include "base/x86.h"

#include "fuzz.h"

#include <sys/mman.h>

void make_seeds(void) {
    static const char prologue[] =
        "\xf3\x0f\x1e\xfa\x55\x48\x89\xe5\x41\x57\x48\x81\xec\x88\x00\x00\x00\x90\x90\x90";
    static const char after_call[] = "\xeb\x02\x90\x90\x48\x8b\x7c\x24\x08\x85\xc0\x75\x01\xc3\x31\xc0\xc3";
    add_seed(prologue, sizeof prologue);
    add_seed(after_call, sizeof after_call);
}

// Code that ends where memory ends, with nothing else within a jump's reach.
static uintptr_t place_alone(const uint8_t *code, size_t size) {
    static char *page;
    if (!page) {
        page = (char *)mmap(NULL, 8 * GIB, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0) +
               4 * GIB;
        DEMAND(mprotect(page, HOST_PAGE, PROT_READ | PROT_WRITE) == 0);
    }
    memset(page, 0, HOST_PAGE);
    return (uintptr_t)memcpy(page + HOST_PAGE - size, code, size);
}

void try_input(const uint8_t *bytes, size_t size) {
    if (size > HOST_PAGE) return;
    for (size_t at = 0; at + X86_LONGEST_INSTRUCTION <= size; at++) {
        uint8_t code[X86_LONGEST_INSTRUCTION];
        struct x86_instruction instruction;
        if (x86_decode(memcpy(code, bytes + at, sizeof code), &instruction))
            DEMAND(instruction.length > 0 && instruction.length <= sizeof code);
    }
    size_t moved = size >= X86_JUMP_LENGTH + X86_LONGEST_INSTRUCTION ? x86_movable_prologue(bytes) : 0;
    DEMAND(moved == 0 || (moved >= X86_JUMP_LENGTH && moved < X86_JUMP_LENGTH + X86_LONGEST_INSTRUCTION));
    uintptr_t code = place_alone(bytes, size);
    DEMAND(x86_result_use((uintptr_t[]){code, code + size / 2}, 2) <= RESULT_UNKNOWN);
}
