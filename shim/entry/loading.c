// What happens as the library and later objects are loaded.
#include "device/dump.h"
#include "device/dump_progress.h"
#include "entry/library_imports.h"
#include "entry/newer_calls.h"
#include "entry/process.h"
#include "entry/python_frameworks.h"
#include "entry/pytorch_pool.h"
#include "entry/static_runtime.h"
#include "real/objects.h"
#include "state/process_state.h"

#include <sys/auxv.h>

__attribute__((constructor)) static void on_library_loaded(void) {
    process_start();
    static_runtime_hook(getauxval(AT_PHDR));
    library_imports_hook(getauxval(AT_PHDR));
}

static void follow_debugger(uintptr_t address) {
    dump_announce();
    if (!dump_progress_stream()) return;
    library_imports_replace(address, "stderr", dump_progress_stream());
    library_imports_replace(address, "getenv", dump_progress_getenv);
}

// Every object's _init() calls this if it exists, just before the object's constructors. That tells
// us of each dlopen() without wrapping it, which would change the caller's search path.
EXPORTED void on_object_loaded(void) __asm__("__gmon_start__");

void on_object_loaded(void) {
    uintptr_t caller = (uintptr_t)__builtin_return_address(0);
    static_runtime_hook(caller);
    library_imports_hook(caller);
    const char *path = object_path_at(caller);
    if (dump_enabled() && starts_with(base_name(path), "libcudadebugger")) follow_debugger(caller);
    if (starts_with(base_name(path), "libtorch_cuda.so")) pytorch_pool_hook();
    const struct framework *framework = framework_of(path);
    if (framework && framework->id == FRAMEWORK_CUPY) python_frameworks_cupy_loads();
    if (process_state.driver_started) newer_calls_look_at_imports(path);
}
