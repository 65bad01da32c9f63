// Faults whose dump takes seconds to collect. They need $STAND_IN_DUMPS and $STAND_IN_DELAYS.
#include "kernel_image.h"
#include "scenario.h"
#include "stand_in/endings.h"

#include <dlfcn.h>
#include <elf.h>
#include <signal.h>
#include <string.h>

enum { CODE_ADDRESS = 0x70000000, SMS = 50, ASSERTION = 12, ILLEGAL_ADDRESS = 14 };

static void *kept;

// As the driver does, it leaves a copy of the cubin in the heap, with the kernel at its real address.
static void relocate(const char *kernel_name) {
    char *relocated = kept = malloc(sizeof kernel_image);
    const Elf64_Ehdr *header = memcpy(relocated, kernel_image, sizeof kernel_image);
    Elf64_Shdr *sections = (Elf64_Shdr *)(relocated + header->e_shoff);
    const Elf64_Shdr *table = sections;
    while (table->sh_type != SHT_SYMTAB) table++;
    Elf64_Sym *symbol = (Elf64_Sym *)(relocated + table->sh_offset);
    while (strcmp(relocated + sections[table->sh_link].sh_offset + symbol->st_name, kernel_name) != 0)
        symbol++;
    symbol->st_value = sections[symbol->st_shndx].sh_addr = CODE_ADDRESS;
}

static void fault_slowly(unsigned blocks, int faulting_sm) {
    stand_in_stall(60000);
    if (faulting_sm == 0) FILL(block, 1, COUNT); // Only the code's name tells the two apart.
    LAUNCH(POKE_KERNEL, blocks, 1024, &block, &(long){1L << 40});
    relocate(POKE_KERNEL);
    void (*collect_dump)(int, int, int, unsigned long) =
        dlsym(dlopen("libcudadebugger.so", RTLD_NOW), "collect_dump");
    collect_dump(SMS, faulting_sm, getenv("ASSERTS") ? ASSERTION : ILLEGAL_ADDRESS, CODE_ADDRESS + 0x30);
    (void)fputs("collected\n", stderr);
    if (getenv("STOPPED")) (void)raise(SIGTERM);
    stand_in_begin_dump();
    stand_in_stall(0);
    printf("%d\n", cuCtxSynchronize());
}

SCENARIO(slow_dump) { fault_slowly(1000, 0); }

SCENARIO(slow_dump_of_last_sm) { fault_slowly(1000, SMS - 1); }

SCENARIO(slow_dump_of_small_grid) { fault_slowly(1, 0); }
