#include "real/frameworks.h"

#include "common/common.h"
#include "common/environment.h"
#include "common/options.h"

#include <stdatomic.h>

// JAX's "platform" allocator would not do: it maps whole pages, and never tells CUDA a tensor's size.
static const struct framework frameworks[] = {
    {FRAMEWORK_PYTORCH, "PyTorch", {"/libc10_cuda", "/libtorch_cuda"}, "PYTORCH_NO_CUDA_MEMORY_CACHING", "1"},
    {FRAMEWORK_JAX, "JAX", {"/xla_cuda_plugin", "/jaxlib/"}, "XLA_PYTHON_CLIENT_ALLOCATOR", "cuda_async"},
    {FRAMEWORK_CUPY, "CuPy", {"/cupy_backends/", "/cupy/"}},
};

const struct framework *framework_of(const char *path) {
    FOR_EACH_ITEM (framework, frameworks) {
        if (strstr(path, framework->libraries[0]) || strstr(path, framework->libraries[1])) return framework;
    }
    return NULL;
}

static atomic_bool any_seen, pool_seen, pytorch_hooked;
static atomic_bool has_blocks[FRAMEWORK_COUNT], has_tensors[FRAMEWORK_COUNT];

// A plain store would cost each tensor a memory barrier.
static void raise_flag(atomic_bool *flag) {
    if (!*flag) *flag = true;
}

void framework_note_pytorch_hooked(void) { pytorch_hooked = true; }

bool framework_keeps_pool(const struct framework *framework) {
    if (framework->variable && strcmp(variable_text(framework->variable), framework->value) == 0)
        return false;
    return !options.tensors || (framework->id == FRAMEWORK_PYTORCH && pytorch_hooked);
}

bool framework_note_allocation(const struct framework *framework, bool hides_no_tensors) {
    raise_flag(&any_seen);
    if (!framework_keeps_pool(framework) || (hides_no_tensors && options.tensors)) return false;
    raise_flag(&pool_seen);
    if (!hides_no_tensors) raise_flag(&has_blocks[framework->id]);
    return true;
}

void framework_note_tensor(enum framework_id id) { raise_flag(&has_tensors[id]); }

bool framework_seen(void) { return any_seen; }

bool framework_pool_seen(void) { return pool_seen; }

const char *framework_name_if_opaque(enum framework_id id) {
    return has_blocks[id] && !has_tensors[id] ? frameworks[id].name : NULL;
}

void frameworks_drop_pools(void) {
    variable_set(frameworks[FRAMEWORK_JAX].variable, frameworks[FRAMEWORK_JAX].value);
    variable_set("XLA_PYTHON_CLIENT_PREALLOCATE", "false");
}
