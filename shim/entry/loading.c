// What happens as the library and later objects are loaded.
#include "device/dump.h"
#include "entry/process.h"
#include "entry/static_runtime.h"
#include "real/objects.h"

#include <sys/auxv.h>

__attribute__((constructor)) static void on_library_loaded(void) {
    process_start();
    static_runtime_hook(getauxval(AT_PHDR));
}

// Every object's _init() calls this if it exists, just before the object's constructors. That tells
// us of each dlopen() without wrapping it, which would change the caller's search path.
EXPORTED void on_object_loaded(void) __asm__("__gmon_start__");

void on_object_loaded(void) {
    uintptr_t caller = (uintptr_t)__builtin_return_address(0);
    static_runtime_hook(caller);
    const struct object *object = dump_enabled() ? object_at(caller) : NULL;
    if (object) dump_note_library(object->path);
}
