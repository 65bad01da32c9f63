#include "state/kernels.h"

#include "base/arena.h"
#include "base/big_stack.h"
#include "base/host_memory.h"
#include "base/lock.h"
#include "common/options.h"
#include "real/driver.h"
#include "report/summary.h"
#include "state/kernel_origins.h"

#include <libiberty/demangle.h>
#include <stdlib.h>

// The demangler takes about 80 bytes of stack for each byte of a name.
enum { LONGEST_DEMANGLED = 100000, MOST_PARAMETERS = 8192, SHORT_NAME = 512 };

static struct range_map kernels;

static CUresult ask_name(CUfunction function, bool is_library_kernel, const char **name) {
    if (!DRIVER_HAS(cuFuncGetName)) {
        struct kernel_origin origin = kernel_origin_of(function);
        *name = origin.name;
        return origin.name && origin.is_library_kernel == is_library_kernel ? CUDA_SUCCESS
                                                                            : CUDA_ERROR_INVALID_HANDLE;
    }
    return is_library_kernel ? driver.cuKernelGetName(name, (CUkernel)function)
                             : driver.cuFuncGetName(name, function);
}

static CUresult ask_parameter(CUfunction function, bool is_library_kernel, size_t index,
                              struct parameter *parameter) {
    size_t offset = 0;
    size_t size = 0;
    CUresult result = is_library_kernel
                          ? driver.cuKernelGetParamInfo((CUkernel)function, index, &offset, &size)
                          : driver.cuFuncGetParamInfo(function, index, &offset, &size);
    *parameter = (struct parameter){.offset = (uint32_t)offset, .size = (uint32_t)size};
    return result;
}

static bool holds_one_of(const char *name, const char *list) {
    for (size_t length; *list; list += length + (list[length] == '|')) {
        list += strspn(list, " ");
        length = strcspn(list, "|");
        size_t trimmed = length;
        while (trimmed && list[trimmed - 1] == ' ') trimmed--;
        if (trimmed && memmem(name, strlen(name), list, trimmed)) return true;
    }
    return false;
}

// For libraries that were linked statically, where the caller's file name says nothing.
static bool named_like_nvidia_kernel(const char *name) {
    return holds_one_of(name,
                        "cublas|cudnn|cusparse|cusolver|cutlass|nvjet_|_xmma_|gemv2|gemvx|gemmk1|gemmSN_|"
                        "volta_|turing_|ampere_|hopper_");
}

static void read_types(struct kernel *kernel, const char *signature) {
    struct parameter_type *types = calloc(kernel->parameter_count + 1, sizeof *types);
    kernel->typed =
        types && signature_parameters(signature, types, kernel->parameter_count) == kernel->parameter_count;
    for (size_t i = 0; kernel->typed && i < kernel->parameter_count; i++)
        if (types[i].class != PARAMETER_POINTER || kernel->parameters[i].size == sizeof(void *))
            kernel->parameters[i].type = types[i];
    free(types);
}

static void read_signature(void *state) {
    struct kernel *kernel = state;
    char *demangled = strlen(kernel->mangled) > LONGEST_DEMANGLED
                          ? NULL
                          : cplus_demangle_v3(kernel->mangled, DMGL_PARAMS | DMGL_NO_RECURSE_LIMIT);
    const char *signature = demangled ? demangled : kernel->mangled;
    TEXT(name, SHORT_NAME);
    TEXT(brief, SHORT_NAME);
    signature_add_name(&name, signature);
    signature_add_brief(&brief, signature);
    kernel->name = arena_keep(name.data);
    kernel->brief = arena_keep(brief.data);
    kernel->selected = (!*options.kernel || holds_one_of(signature, options.kernel)) &&
                       !holds_one_of(signature, options.skip_kernel);
    kernel->breaks = holds_one_of(signature, options.breaks.kernel);
    kernel->from_nvidia = named_like_nvidia_kernel(name.data);
    kernel->from_framework = starts_with(name.data, "at::");
    kernel->from_thrust = starts_with(name.data, "thrust::") || starts_with(name.data, "cub::");
    kernel->hinted_format = signature_hinted_format(signature);
    if (demangled) read_types(kernel, demangled);
    free(demangled);
}

static void note_unknown_arguments(void) {
    summary_caveat("not checked: the arguments of some kernels, which neither their modules nor a driver "
                   "before CUDA 12.4 describe");
}

static struct kernel *new_kernel(size_t parameter_count) {
    struct kernel *kernel = arena_take(sizeof *kernel + parameter_count * sizeof(struct parameter));
    if (kernel) kernel->parameter_count = parameter_count;
    return kernel;
}

static struct kernel *lay_out_by_driver(CUfunction function, bool is_library_kernel) {
    size_t count = 0;
    struct parameter parameter;
    CUresult answer = CUDA_SUCCESS;
    while (count < MOST_PARAMETERS &&
           !(answer = ask_parameter(function, is_library_kernel, count, &parameter)))
        count++;
    // The question may load the kernel, which fails without memory or after a fault. The list is then not
    // known to end here, and a library's kernel would keep it beyond a reset.
    bool failed = answer == CUDA_ERROR_OUT_OF_MEMORY || status_is_fatal((int)answer);
    struct kernel *kernel = failed ? NULL : new_kernel(count);
    for (size_t i = 0; kernel && i < count; i++)
        ask_parameter(function, is_library_kernel, i, &kernel->parameters[i]);
    return kernel;
}

static struct kernel *lay_out_by_image(CUfunction function) {
    struct kernel_origin origin = kernel_origin_of(function);
    struct parameter_layout *layout = malloc(sizeof *layout);
    bool known = layout && kernel_origin_layout(&origin, layout);
    struct kernel *kernel = new_kernel(known ? layout->count : 0);
    for (size_t i = 0; kernel && known && i < layout->count; i++)
        kernel->parameters[i] = (struct parameter){layout->places[i].offset, layout->places[i].size};
    free(layout);
    if (kernel) kernel->layout_is_unknown = !known;
    if (kernel) kernel->laid_out_from = modules_find(origin.owner).module;
    if (!known) note_unknown_arguments();
    return kernel;
}

static struct kernel *describe(CUfunction function) {
    const char *mangled = NULL;
    if (!host_readable((uintptr_t)function)) return NULL;
    bool is_library_kernel = ask_name(function, false, &mangled) != CUDA_SUCCESS;
    if (is_library_kernel && ask_name(function, true, &mangled) != CUDA_SUCCESS) {
        if (!DRIVER_HAS(cuFuncGetName)) note_unknown_arguments();
        return NULL;
    }
    struct kernel *kernel = modules_keep_every_image() ? lay_out_by_image(function)
                                                       : lay_out_by_driver(function, is_library_kernel);
    if (!kernel) return NULL;
    kernel->key = range_at((uintptr_t)function);
    kernel->is_library_kernel = is_library_kernel;
    kernel->mangled = arena_keep(mangled);
    for (size_t i = 0; i < kernel->parameter_count; i++)
        kernel->parameter_bytes =
            larger(kernel->parameter_bytes, kernel->parameters[i].offset + kernel->parameters[i].size);
    return run_on_big_stack(read_signature, kernel) ? kernel : NULL;
}

struct kernel *kernel_named(const char *mangled) {
    struct kernel *kernel = arena_take(sizeof *kernel);
    if (kernel) kernel->mangled = arena_keep(mangled);
    return kernel && run_on_big_stack(read_signature, kernel) ? kernel : NULL;
}

bool kernel_is_followed(const struct kernel *kernel) {
    if (kernel->from_framework && kernel->is_library_kernel) return true; // PyTorch never unloads its own.
    const _Atomic bool *ended = kernel->handle_ended;
    return ended && !*ended;
}

// Where we do not follow its module, a handle can change its meaning unseen.
// Two modules can even hold kernels of one name, with different parameters.
static bool still_describes(const struct kernel *kernel, CUfunction function) {
    if (kernel_is_followed(kernel)) return true;
    const char *mangled;
    if (ask_name(function, kernel->is_library_kernel, &mangled) != CUDA_SUCCESS) return false;
    if (strcmp(mangled, kernel->mangled) != 0) return false;
    if (modules_keep_every_image())
        return kernel->laid_out_from == modules_find(kernel_origin_of(function).owner).module;
    if (kernel->typed || kernel->parameter_count == 0) return true;
    struct parameter last;
    return ask_parameter(function, kernel->is_library_kernel, kernel->parameter_count - 1, &last) ==
               CUDA_SUCCESS &&
           last.offset + last.size == kernel->parameter_bytes;
}

static struct kernel *remembered(CUfunction function) {
    HOLD(LOCK_KERNELS);
    return range_map_find(&kernels, range_at((uintptr_t)function));
}

struct kernel *kernel_of(CUfunction function) {
    static struct kernel *_Atomic recent[1024];
    struct kernel *_Atomic *slot = &recent[hash_word(0, (uintptr_t)function) % COUNT_OF(recent)];
    struct kernel *kernel = *slot;
    if (!kernel || kernel->key.start != (uintptr_t)function) *slot = kernel = remembered(function);
    if (kernel && still_describes(kernel, function)) return kernel;
    *slot = NULL;
    const struct kernel *stale = kernel;
    kernel = describe(function);
    if (!kernel) return NULL;
    HOLD(LOCK_KERNELS);
    struct kernel *rival = range_map_find(&kernels, kernel->key); // Another thread may have been quicker.
    if (rival && rival != stale && strcmp(rival->mangled, kernel->mangled) == 0 &&
        rival->parameter_bytes == kernel->parameter_bytes)
        return rival;
    range_map_remove(&kernels, kernel);
    range_map_insert(&kernels, kernel);
    return kernel;
}

int kernel_attribute(const struct kernel *kernel, CUfunction_attribute attribute, CUdevice device) {
    int value = -1;
    CUresult result =
        kernel->is_library_kernel
            ? driver.cuKernelGetAttribute(&value, attribute, (CUkernel)kernel->key.start, device)
            : driver.cuFuncGetAttribute(&value, attribute, (CUfunction)kernel->key.start);
    return result == CUDA_SUCCESS ? value : -1;
}

CUlibrary kernel_library(CUkernel kernel) {
    CUlibrary library = NULL;
    if (kernel_origins_are_needed()) return (CUlibrary)kernel_origin_of((CUfunction)kernel).owner;
    return driver.cuKernelGetLibrary(&library, kernel) == CUDA_SUCCESS ? library : NULL;
}

static uintptr_t ask_owner(const struct kernel *kernel) {
    CUlibrary library = NULL;
    CUmodule module = NULL;
    if (kernel->is_library_kernel)
        library = kernel_library((CUkernel)kernel->key.start);
    else
        driver.cuFuncGetModule(&module, (CUfunction)kernel->key.start);
    return library ? (uintptr_t)library : (uintptr_t)module;
}

struct module *module_of_kernel(struct kernel *kernel) {
    struct module *module = kernel->module;
    if (module && !module->unloaded) return module;
    // The handle now stands for a kernel of the same name in another module.
    if (module) kernel->facts = (struct kernel_facts){0};
    static struct module unseen = {UNCHECKED_IMAGE_UNSEEN};
    struct loaded_module owner = modules_find(ask_owner(kernel));
    module = owner.module;
    kernel->context = context_memory_owner(owner.context);
    // A library's CUfunction ends with its context, and the library does not.
    kernel->handle_ended =
        module && (kernel->is_library_kernel || module->context) ? &module->unloaded : NULL;
    if (!module) module = &unseen;
    kernel->module = module;
    return module;
}

bool kernel_is_foreign(struct kernel *kernel, const struct context *context) {
    if (kernel->is_library_kernel || !contexts_newest()->next) return false;
    module_of_kernel(kernel);
    const struct context *own = kernel->context;
    return own && !own->ended && own != context_memory_owner(context);
}
