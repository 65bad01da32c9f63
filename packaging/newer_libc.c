// The functions that the library calls, but that the oldest supported glibc lacks. They are hidden, so
// the program never sees them. If the link names an undefined function of libc, it belongs here.
#include "real/loader.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <link.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

// Under a name of our own, since what the headers declare differs between versions.
#define SUPPLY(result, name, ...)                                                                            \
    result own_##name(__VA_ARGS__) __asm__(#name);                                                           \
    result own_##name(__VA_ARGS__)

SUPPLY(pid_t, gettid, void) { return (pid_t)syscall(SYS_gettid); }

SUPPLY(int, memfd_create, const char *name, unsigned flags) {
    return (int)syscall(SYS_memfd_create, name, flags);
}

SUPPLY(void *, reallocarray, void *old, size_t count, size_t size) {
    size_t bytes;
    if (!__builtin_mul_overflow(count, size, &bytes)) return realloc(old, bytes);
    errno = ENOMEM;
    return NULL;
}

// These headers rename the parsers to forms that also take "0b", which we can do without.
#if __GLIBC_PREREQ(2, 38)
#define PLAIN_PARSER(result, name)                                                                           \
    result plain_##name(const char *, char **, int) __asm__(#name);                                          \
    SUPPLY(result, __isoc23_##name, const char *text, char **end, int base) {                                \
        return plain_##name(text, end, base);                                                                \
    }
PLAIN_PARSER(long, strtol)
PLAIN_PARSER(long long, strtoll)
PLAIN_PARSER(unsigned long, strtoul)
PLAIN_PARSER(unsigned long long, strtoull)

int plain_vsscanf(const char *, const char *, va_list) __asm__("__isoc99_vsscanf");
SUPPLY(int, __isoc23_sscanf, const char *text, const char *format, ...) {
    va_list outputs;
    va_start(outputs, format);
    int count = plain_vsscanf(text, format, outputs);
    va_end(outputs);
    return count;
}
#endif

// A libgcc that was built for this glibc finds unwinding tables with _dl_find_object.
#if __GLIBC_PREREQ(2, 35)
static __typeof__(_dl_find_object) *real_find_object;

__attribute__((constructor)) static void resolve_find_object(void) {
    real_find_object = find_symbol(RTLD_NEXT, "_dl_find_object");
}

struct table_search {
    uintptr_t address;
    void *table;
};

static int search_object(struct dl_phdr_info *object, size_t size, void *state) {
    (void)size;
    struct table_search *search = state;
    int holds_address = 0;
    search->table = NULL;
    for (const Elf64_Phdr *part = object->dlpi_phdr; part < object->dlpi_phdr + object->dlpi_phnum; part++) {
        uintptr_t start = object->dlpi_addr + part->p_vaddr;
        if (part->p_type == PT_LOAD && search->address - start < part->p_memsz) holds_address = 1;
        if (part->p_type == PT_GNU_EH_FRAME) search->table = (void *)start;
    }
    return holds_address;
}

// The real one is better where there is one: it takes no lock, and we unwind in signal handlers.
SUPPLY(int, _dl_find_object, void *address, struct dl_find_object *found) {
    if (real_find_object) return real_find_object(address, found);
    struct table_search search = {(uintptr_t)address, NULL};
    if (!dl_iterate_phdr(search_object, &search)) return -1;
    *found = (struct dl_find_object){.dlfo_eh_frame = search.table};
    return 0;
}
#endif
