// libdw tries to load libdebuginfod. In a static program that would bring in a second libc, perhaps of
// another version, so the program's dlopen finds nothing.
#include <stddef.h>

void *refuse_to_load(const char *path, int flags) __asm__("__wrap_dlopen");

void *refuse_to_load(const char *path, int flags) {
    (void)path;
    (void)flags;
    return NULL;
}
