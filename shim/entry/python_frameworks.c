#include "entry/python_frameworks.h"

#include "common/options.h"
#include "hooks/hooks.h"
#include "real/frameworks.h"

IF_LOADED int Py_IsInitialized(void);
IF_LOADED int Py_AddPendingCall(int (*function)(void *unused), void *unused);
IF_LOADED int PySys_AddAuditHook(int (*hook)(const char *event, void *arguments, void *unused), void *unused);
IF_LOADED void *Py_CompileString(const char *source, const char *path, int start);
IF_LOADED void *PyImport_AddModule(const char *name);
IF_LOADED int PyModule_AddIntConstant(void *module, const char *name, long value);
IF_LOADED void *PyImport_ExecCodeModule(const char *name, void *code);
IF_LOADED void PyErr_Print(void);
extern const char framework_script_source[];

#define MODULE_NAME "_cudaguard"

static void array_made(uintptr_t address, size_t size, size_t padding) {
    if (address && size)
        hooks_tensor_made(FRAMEWORK_CUPY, (struct range){address, size}, padding, RETURN_SLOT());
}

static void array_freed(uintptr_t address) { hooks_tensor_freed(address, RETURN_SLOT()); }

// Once, with the GIL.
static int run_script(void *unused) {
    enum { WHOLE_FILE = 257 };
    static bool done;
    (void)unused;
    if (done) return 0;
    done = true;
    void *module = PyImport_AddModule(MODULE_NAME);
    void *code = module ? Py_CompileString(framework_script_source, "<cudaguard>", WHOLE_FILE) : NULL;
    if (!code || PyModule_AddIntConstant(module, "GUARDS_TENSORS", options.tensors) ||
        PyModule_AddIntConstant(module, "ARRAY_MADE", (long)array_made) ||
        PyModule_AddIntConstant(module, "ARRAY_FREED", (long)array_freed) ||
        PyModule_AddIntConstant(module, "LEAVE_GUARD", (long)hooks_leave_guard) ||
        !PyImport_ExecCodeModule(MODULE_NAME, code))
        PyErr_Print();
    return 0;
}

static int run_at_first_import(const char *event, void *arguments, void *unused) {
    (void)arguments;
    return strcmp(event, "import") == 0 && Py_IsInitialized() ? run_script(unused) : 0;
}

// An audit hook is the one thing that can be set before Python starts.
void python_frameworks_start(void) {
    if (!options.tensors) return;
    frameworks_drop_pools();
    if (PySys_AddAuditHook) PySys_AddAuditHook(run_at_first_import, NULL);
}

// The loader's lock is held here, so the script waits for the interpreter's next instruction.
void python_frameworks_cupy_loads(void) {
    static bool asked;
    if (!asked && Py_AddPendingCall && Py_IsInitialized()) asked = Py_AddPendingCall(run_script, NULL) == 0;
}
