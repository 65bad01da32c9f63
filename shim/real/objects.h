// The loaded objects (the program and its libraries) that make CUDA calls, and which copy of
// cudart each of them uses. One process can hold several, static and shared, of different versions.
#pragma once

#include "api/call.h"
#include "real/frameworks.h"

#include <link.h>

struct runtime_copy {
    void *handle; // For dlsym(), or NULL for a static copy, whose entries are set when it is patched.
    void *_Atomic entries[CALL_COUNT];
    const char *(*error_name)(int status);
    const char *(*error_string)(int status);
};

struct object {
    struct range range;
    uintptr_t bias;
    const char *path;    // "" for the program itself.
    bool holds_runtime;  // It has a copy of cudart inside.
    bool runtime_hooked; // The calls into that copy reach our wrappers.
    bool from_nvidia;
    _Atomic bool compiled_ahead; // Its kernels have been handed to a worker.
    bool searched_for_system_calls;
    const struct framework *framework; // NULL unless it is part of one.
    struct runtime_copy *_Atomic shared_runtime;
    struct library_copy *_Atomic library; // Set on first use, if it is cuBLAS, NCCL or the like.
    struct object *next;
};

// The object whose code holds `address`, or NULL. Records live for ever. Thread-safe.
struct object *object_at(uintptr_t address);

// Its path alone, or "", which is much quicker for an object that has no record yet.
const char *object_path_at(uintptr_t address);

bool is_nvidia_library(const char *path);

// The object that made the program's own call, or NULL.
const struct object *object_calling(struct call *call);
bool call_is_from_nvidia(struct call *call);
const struct framework *framework_calling(struct call *call);

// Reads the object at `address` anew, because it has just been loaded. NULL unless it holds cudart.
struct object *object_loaded(uintptr_t address);

// The first entry, or NULL, and the address that an entry holds.
const ElfW(Dyn) * dynamic_section(const struct dl_phdr_info *info);
uintptr_t dynamic_address(const struct dl_phdr_info *info, const ElfW(Dyn) * entry);

// The names that an object imports or exports, each with its NUL.
struct range dynamic_names(const struct dl_phdr_info *info);
// Where it keeps one with this ending, or 0.
uintptr_t find_dynamic_name(const struct dl_phdr_info *info, const char *ending);

// The path of the first loaded library whose file name starts with `prefix`, or NULL.
const char *loaded_library_named(const char *prefix);

// The function that the code at `address` would reach without us, or NULL. After a tail call that code is a
// stranger, so last of all it looks in any library whose name starts with `library`, unless that is NULL.
void *find_for_caller(uintptr_t address, const char *name, const char *library);

// The function `name` of the loaded libraries whose file names start with `library`. NULL if they have none,
// or several.
void *find_sole_definition(const char *library, const char *name);

// The shared cudart that the code at `address` would call without us, or NULL.
struct runtime_copy *runtime_for_caller(uintptr_t address);

// The real entry point in `copy`, or NULL.
void *runtime_entry(struct runtime_copy *copy, enum call_id id, const char *symbol);

// "cudaErrorInvalidValue" or "CUDA_ERROR_INVALID_VALUE", and the sentence that CUDA has for it.
const char *status_name(enum layer layer, int status);
const char *status_meaning(enum layer layer, int status);

// Lets status_name() use this copy's names.
void runtime_seen(struct runtime_copy *copy);
