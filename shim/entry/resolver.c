// The driver's way in: programs get its functions from dlsym() and cuGetProcAddress().
// A wrapper is chosen by the address that the real look-up gives, never by guessing from a name,
// so a call that is newer than our table never gets the wrapper of an older one.
#include "common/environment.h"
#include "entry/exports.h"
#include "entry/library_binding.h"
#include "entry/newer_calls.h"
#include "entry/runtime_compilers.h"
#include "entry/wrapper.h"
#include "real/driver.h"
#include "real/loader.h"
#include "real/program_code.h"

#include <dlfcn.h>

EXPORTED CUresult wrap_resolver(const char *name, void **function, int version,
                                cuuint64_t flags) __asm__("cuGetProcAddress");
EXPORTED CUresult wrap_resolver_v2(const char *name, void **function, int version, cuuint64_t flags,
                                   CUdriverProcAddressQueryResult *outcome) __asm__("cuGetProcAddress_v2");

static struct resolver {
    const char *symbol;
    void *wrapper;
    void *_Atomic real;
} resolvers[] = {{"cuGetProcAddress", (void *)wrap_resolver, NULL},
                 {"cuGetProcAddress_v2", (void *)wrap_resolver_v2, NULL}};

static void *real_resolver(struct resolver *resolver) {
    if (!resolver->real) resolver->real = driver_symbol(resolver->symbol);
    return resolver->real;
}

static void *wrapper_for(void *function, const char *name) {
    if (!function || !driver_handle()) return function;
    for (enum call_id id = 0; id < CALL_COUNT; id++)
        if (call_table[id].layer == LAYER_DRIVER && driver_entry(id) == function)
            return (void *)call_wrappers[id];
    FOR_EACH_ITEM (resolver, resolvers) {
        if (real_resolver(resolver) == function) return resolver->wrapper;
    }
    return newer_call_wrapper(function, name);
}

static CUresult substitute(CUresult result, const char *name, void **function) {
    if (result == CUDA_SUCCESS && function) *function = wrapper_for(*function, name);
    return result;
}

CUresult wrap_resolver(const char *name, void **function, int version, cuuint64_t flags) {
    if (name) program_note_look_up(name, *RETURN_SLOT());
    __typeof__(cuGetProcAddress) *real = real_resolver(&resolvers[0]);
    return real ? substitute(real(name, function, version, flags), name, function) : CUDA_ERROR_NOT_FOUND;
}

CUresult wrap_resolver_v2(const char *name, void **function, int version, cuuint64_t flags,
                          CUdriverProcAddressQueryResult *outcome) {
    if (name) program_note_look_up(name, *RETURN_SLOT());
    __typeof__(cuGetProcAddress_v2) *real = real_resolver(&resolvers[1]);
    return real ? substitute(real(name, function, version, flags, outcome), name, function)
                : CUDA_ERROR_NOT_FOUND;
}

// No libc here: a sanitizer's runtime looks libc's functions up through us before they work.
static bool continues_with_capital(const char *name, const char *prefix) {
    while (*prefix && *name == *prefix) name++, prefix++;
    return !*prefix && *name >= 'A' && *name <= 'Z';
}

static bool is_ours(const void *function) {
    const struct object *owner = function ? object_at((uintptr_t)function) : NULL;
    return owner && owner == object_at((uintptr_t)wrap_resolver);
}

// Under WSL the driver looks up its own functions, and would recurse through ours.
static bool is_driver(uintptr_t caller) {
    const struct object *object = object_at(caller);
    return object && starts_with(base_name(object->path), "libcuda.");
}

static bool exists_without_us(const char *name, bool of_driver, uintptr_t caller) {
    if (of_driver) return driver_symbol(name) != NULL;
    const struct runtime_copy *copy = runtime_for_caller(caller);
    return copy && find_symbol(copy->handle, name);
}

struct resolution {
    void *answer;
    dlsym_function *next; // If set, there is no answer, and this gets the call as it was made.
};

static struct resolution resolve_compiler(void *handle, const char *name, uintptr_t caller) {
    void *found = find_symbol(handle, name);
    if (is_ours(found)) {
        void *real = find_for_caller(caller, name, NULL);
        return (struct resolution){
            real ? runtime_compiler_wrapper(name, real, caller) : real_dlsym()(RTLD_NEXT, name), NULL};
    }
    void *wrapper = runtime_compiler_wrapper(name, found, caller);
    return wrapper == found ? (struct resolution){NULL, real_dlsym()} : (struct resolution){wrapper, NULL};
}

static struct resolution resolve_library(void *handle, const char *name,
                                         const struct library_function *function, uintptr_t caller) {
    const struct object *asker = object_at(caller);
    void *found = asker && asker->from_nvidia ? NULL : find_symbol(handle, name);
    void *thunk = found ? library_bind(function, found) : NULL;
    return thunk == found ? (struct resolution){NULL, real_dlsym()} : (struct resolution){thunk, NULL};
}

// In this mode UCX redirects the program's imports to itself, and calls the next definition. That must be
// ours, or blocks would be freed unseen.
static bool is_ucx_relocating(uintptr_t caller) {
    const struct object *object = object_at(caller);
    return object && starts_with(base_name(object->path), "libucm") &&
           strstr(variable_text("UCX_MEM_CUDA_HOOK_MODE"), "reloc");
}

struct resolution resolver_answer(void *handle, const char *name, uintptr_t caller);

struct resolution resolver_answer(void *handle, const char *name, uintptr_t caller) {
    struct resolution pass = {NULL, real_dlsym()};
    if (handle != RTLD_NEXT && name &&
        (continues_with_capital(name, "nvrtc") || continues_with_capital(name, "nvJitLink")))
        return resolve_compiler(handle, name, caller);
    const struct library_function *function =
        handle != RTLD_NEXT && name ? library_function_named(name) : NULL;
    if (function) return resolve_library(handle, name, function, caller);
    bool of_driver = name && continues_with_capital(name, "cu");
    if (handle == RTLD_NEXT && of_driver && is_ucx_relocating(caller))
        return (struct resolution){wrapper_for(driver_symbol(name), name), NULL};
    if (handle == RTLD_NEXT || !name || (!of_driver && !continues_with_capital(name, "cuda")) ||
        is_driver(caller))
        return pass;

    program_note_look_up(name, caller);
    void *found = find_symbol(handle, name);
    // A program that asks whether CUDA is there must not find it because of our exports.
    if (is_ours(found) && !exists_without_us(name, of_driver, caller))
        return (struct resolution){real_dlsym()(RTLD_NEXT, name), NULL};
    void *wrapper = of_driver ? wrapper_for(found, name) : found;
    return wrapper == found ? pass : (struct resolution){wrapper, NULL};
}
