#include "real/frameworks.h"

#include "common/common.h"
#include "common/environment.h"
#include "common/options.h"

#include <stdatomic.h>

// JAX's "platform" allocator would not do: it maps whole pages, and never tells CUDA a tensor's size.
static const struct framework frameworks[] = {
    {"PyTorch", {"/libc10_cuda", "/libtorch_cuda"}, "PYTORCH_NO_CUDA_MEMORY_CACHING", "1"},
    {"JAX", {"/xla_cuda_plugin", "/jaxlib/"}, "XLA_PYTHON_CLIENT_ALLOCATOR", "cuda_async"},
    {"CuPy", {"/cupy_backends/", "/cupy/"}},
};

const struct framework *framework_of(const char *path) {
    FOR_EACH_ITEM (framework, frameworks) {
        if (strstr(path, framework->libraries[0]) || strstr(path, framework->libraries[1])) return framework;
    }
    return NULL;
}

static atomic_bool any_seen, pool_seen;

bool framework_note_allocation(const struct framework *framework) {
    bool keeps_pool = !options.tensors && !(framework->variable && strcmp(variable_text(framework->variable),
                                                                          framework->value) == 0);
    if (!any_seen) any_seen = true;
    if (keeps_pool) pool_seen = true;
    return keeps_pool;
}

bool framework_seen(void) { return any_seen; }

bool framework_pool_seen(void) { return pool_seen; }

// What has no variable is done in Python, by drop_pools.py.
FROM_PYTHON int Py_IsInitialized(void);
FROM_PYTHON int PySys_AddAuditHook(int (*hook)(const char *event, void *arguments, void *unused),
                                   void *unused);
FROM_PYTHON void *Py_CompileString(const char *source, const char *path, int start);
FROM_PYTHON void *PyImport_ExecCodeModule(const char *name, void *code);
FROM_PYTHON void PyErr_Print(void);
extern const char drop_pools_source[];

// An audit hook is the one thing that can be set before Python starts. It is called with the GIL.
static int run_at_first_import(const char *event, void *arguments, void *unused) {
    enum { WHOLE_FILE = 257 };
    static bool done;
    (void)arguments, (void)unused;
    if (done || strcmp(event, "import") != 0 || !Py_IsInitialized()) return 0;
    done = true;
    void *code = Py_CompileString(drop_pools_source, "<cudaguard>", WHOLE_FILE);
    if (!code || !PyImport_ExecCodeModule("_cudaguard", code)) PyErr_Print();
    return 0;
}

void frameworks_drop_pools(void) {
    FOR_EACH_ITEM (framework, frameworks) {
        if (framework->variable) variable_set(framework->variable, framework->value);
    }
    variable_set("XLA_PYTHON_CLIENT_PREALLOCATE", "false");
    if (PySys_AddAuditHook) PySys_AddAuditHook(run_at_first_import, NULL);
}
