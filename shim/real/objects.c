#include "real/objects.h"

#include "api/library.h"
#include "base/arena.h"
#include "real/driver.h"
#include "real/loader.h"

#include <dlfcn.h>
#include <stdatomic.h>

// Newest first, so that a record hides those of unloaded objects at the same addresses.
static struct object *_Atomic objects;
static struct runtime_copy *_Atomic naming_copy;

const ElfW(Dyn) * dynamic_section(const struct dl_phdr_info *info) {
    for (size_t i = 0; i < info->dlpi_phnum; i++)
        if (info->dlpi_phdr[i].p_type == PT_DYNAMIC)
            return (void *)(info->dlpi_addr + info->dlpi_phdr[i].p_vaddr);
    return NULL;
}

// The loader has relocated the entry in place, unless the section is read-only.
uintptr_t dynamic_address(const struct dl_phdr_info *info, const ElfW(Dyn) * entry) {
    return entry->d_un.d_ptr + (entry->d_un.d_ptr < info->dlpi_addr ? info->dlpi_addr : 0);
}

struct range dynamic_names(const struct dl_phdr_info *info) {
    uintptr_t strings = 0;
    size_t size = 0;
    for (const ElfW(Dyn) *entry = dynamic_section(info); entry && entry->d_tag; entry++) {
        if (entry->d_tag == DT_STRTAB) strings = dynamic_address(info, entry);
        if (entry->d_tag == DT_STRSZ) size = entry->d_un.d_val;
    }
    return (struct range){strings, strings ? size : 0};
}

uintptr_t find_dynamic_name(const struct dl_phdr_info *info, const char *ending) {
    struct range names = dynamic_names(info);
    return names.size ? (uintptr_t)memmem((void *)names.start, names.size, ending, strlen(ending) + 1) : 0;
}

// Every cudart imports dlvsym(), and few other objects do. This spares us their symbol tables.
static bool imports_like_runtime(const struct dl_phdr_info *info) {
    return find_dynamic_name(info, "dlvsym");
}

bool is_nvidia_library(const char *path) {
    static const char *const prefixes[] = {
        "libcuda.",    "libcudart",   "libcublas", "libcudnn", "libcufft", "libcurand", "libcusolver",
        "libcusparse", "libcutensor", "libcufile", "libcupti", "libnccl",  "libnpp",    "libnv"};
    FOR_EACH_ITEM (prefix, prefixes) {
        if (starts_with(base_name(path), *prefix)) return true;
    }
    return false;
}

struct search {
    uintptr_t address;
    struct object found;
};

static struct range range_of(const struct dl_phdr_info *info) {
    uintptr_t low = UINTPTR_MAX;
    uintptr_t high = 0;
    for (const ElfW(Phdr) *segment = info->dlpi_phdr; segment < info->dlpi_phdr + info->dlpi_phnum;
         segment++) {
        if (segment->p_type != PT_LOAD) continue;
        low = smaller(low, info->dlpi_addr + segment->p_vaddr);
        high = larger(high, info->dlpi_addr + segment->p_vaddr + segment->p_memsz);
    }
    return (struct range){low, high - smaller(low, high)};
}

static int take_path_if_holds(struct dl_phdr_info *info, size_t size, void *state) {
    (void)size;
    struct search *search = state;
    search->found.path = info->dlpi_name;
    return range_holds(range_of(info), search->address);
}

const char *object_path_at(uintptr_t address) {
    struct search search = {.address = address};
    return dl_iterate_phdr(take_path_if_holds, &search) ? search.found.path : "";
}

static int describe_if_holds(struct dl_phdr_info *info, size_t size, void *state) {
    if (!take_path_if_holds(info, size, state)) return 0;
    struct search *search = state;
    search->found = (struct object){.range = range_of(info),
                                    .bias = info->dlpi_addr,
                                    .path = info->dlpi_name,
                                    .holds_runtime = imports_like_runtime(info),
                                    .from_nvidia = is_nvidia_library(info->dlpi_name),
                                    .framework = framework_of(info->dlpi_name)};
    return 1;
}

static struct object *remember(const struct object *found) {
    size_t path_bytes = strlen(found->path) + 1;
    struct object *object = arena_take(sizeof *object + path_bytes);
    if (!object) return NULL;
    *object = *found;
    object->path = memcpy(object + 1, found->path, path_bytes);
    object->next = objects;
    while (!atomic_compare_exchange_weak(&objects, &object->next, object)) continue;
    return object;
}

static struct object *known_object(struct range range) {
    struct object *object = objects;
    while (object && !ranges_overlap(object->range, range)) object = object->next;
    return object;
}

__attribute__((noinline)) static struct object *look_up_object(uintptr_t address) {
    struct object *object = known_object(range_at(address));
    struct search search = {.address = address};
    return !object && dl_iterate_phdr(describe_if_holds, &search) ? remember(&search.found) : object;
}

struct object *object_at(uintptr_t address) {
    static PER_THREAD struct recent_objects {
        struct object *newest; // A record is stale only once a newer one hides it.
        size_t added;
        struct recent_object {
            struct range range;
            struct object *object;
        } each[8];
    } recent;
    struct object *newest = objects;
    if (recent.newest != newest) recent = (struct recent_objects){newest};
    FOR_EACH_ITEM (known, recent.each) {
        if (range_holds(known->range, address)) return known->object;
    }
    struct object *object = look_up_object(address);
    if (object)
        recent.each[recent.added++ % COUNT_OF(recent.each)] = (struct recent_object){object->range, object};
    return object;
}

const struct object *object_calling(struct call *call) {
    return object_at(call_return_address(call_outermost(call)));
}

bool call_is_from_nvidia(struct call *call) {
    const struct object *caller = object_calling(call);
    return caller && caller->from_nvidia;
}

const struct framework *framework_calling(struct call *call) {
    const struct object *caller = object_calling(call);
    return caller ? caller->framework : NULL;
}

struct object *object_loaded(uintptr_t address) {
    struct search search = {.address = address};
    if (!dl_iterate_phdr(describe_if_holds, &search)) return NULL;
    // The program cannot be unloaded, so a record of it is never stale.
    const struct object *known = known_object(search.found.range);
    if (known && !*known->path) return NULL;
    if (search.found.holds_runtime) return remember(&search.found);
    if (known) remember(&search.found);
    return NULL;
}

// A name that every cudart has and that we do not export.
#define RUNTIME_LANDMARK "cudaGetErrorName"

static struct runtime_copy *new_shared_copy(void *handle) {
    struct runtime_copy *copy = arena_take(sizeof *copy);
    if (!copy) return NULL;
    copy->handle = handle;
    copy->error_name = (const char *(*)(int))find_symbol(handle, RUNTIME_LANDMARK);
    copy->error_string = (const char *(*)(int))find_symbol(handle, "cudaGetErrorString");
    return copy;
}

// Looks in a library and its own dependencies, which finds one that was loaded with RTLD_LOCAL.
static void *find_from(const char *path, const char *name) {
    void *handle = path && *path ? find_loaded(path) : NULL;
    if (!handle) return NULL;
    void *found = find_symbol(handle, name);
    dlclose(handle);
    return found;
}

struct name_search {
    const char *prefix, *path;
};

static int take_path_if_named(struct dl_phdr_info *info, size_t size, void *state) {
    (void)size;
    struct name_search *search = state;
    search->path = info->dlpi_name;
    return starts_with(base_name(info->dlpi_name), search->prefix);
}

const char *loaded_library_named(const char *prefix) {
    struct name_search search = {.prefix = prefix};
    return dl_iterate_phdr(take_path_if_named, &search) ? search.path : NULL;
}

void *find_for_caller(uintptr_t address, const char *name, const char *library) {
    const struct object *caller = object_at(address);
    void *found = find_from(caller ? caller->path : NULL, name);
    if (!found) found = find_symbol(RTLD_NEXT, name);
    return found || !library ? found : find_from(loaded_library_named(library), name);
}

struct path_list {
    const char *prefix;
    size_t count;
    const char *paths[16];
};

static int list_path_if_named(struct dl_phdr_info *info, size_t size, void *state) {
    (void)size;
    struct path_list *list = state;
    if (starts_with(base_name(info->dlpi_name), list->prefix)) list->paths[list->count++] = info->dlpi_name;
    return list->count == COUNT_OF(list->paths);
}

void *find_sole_definition(const char *library, const char *name) {
    struct path_list list = {.prefix = library};
    if (dl_iterate_phdr(list_path_if_named, &list)) return NULL;
    void *sole = NULL;
    for (size_t i = 0; i < list.count; i++) {
        void *found = find_from(list.paths[i], name);
        if (found && sole && found != sole) return NULL;
        if (found) sole = found;
    }
    return sole;
}

static struct runtime_copy *find_shared_runtime(const struct object *caller) {
    void *global = find_symbol(RTLD_NEXT, RUNTIME_LANDMARK);
    void *own = find_from(caller ? caller->path : NULL, RUNTIME_LANDMARK);
    // Going by RTLD_NEXT keeps other preloaded libraries in the chain.
    if (global && (!own || own == global)) return new_shared_copy(RTLD_NEXT);

    const struct object *library = own ? object_at((uintptr_t)own) : NULL;
    // After a tail call the return address is that of a stranger, and any copy is our best guess.
    const char *path = library ? library->path : loaded_library_named("libcudart");
    void *handle = path ? find_loaded(path) : NULL;
    return handle ? new_shared_copy(handle) : NULL;
}

struct runtime_copy *runtime_for_caller(uintptr_t address) {
    static struct object generated_code;
    struct object *caller = object_at(address);
    struct object *cache = caller ? caller : &generated_code;
    if (!cache->shared_runtime) cache->shared_runtime = find_shared_runtime(caller);
    return cache->shared_runtime;
}

void *runtime_entry(struct runtime_copy *copy, enum call_id id, const char *symbol) {
    if (!copy->entries[id] && copy->handle) copy->entries[id] = find_symbol(copy->handle, symbol);
    return copy->entries[id];
}

void runtime_seen(struct runtime_copy *copy) {
    if (naming_copy != copy && copy->error_name && copy->error_string) naming_copy = copy;
}

const char *status_name(enum layer layer, int status) {
    const char *name = NULL;
    if (layer > LAYER_DRIVER) return library_status_name(layer, status);
    if (layer == LAYER_RUNTIME && naming_copy) return naming_copy->error_name(status);
    return driver.cuGetErrorName((CUresult)status, &name) == CUDA_SUCCESS ? name : "an unknown error";
}

const char *status_meaning(enum layer layer, int status) {
    const char *meaning = NULL;
    if (layer == LAYER_RUNTIME && naming_copy) return naming_copy->error_string(status);
    return driver.cuGetErrorString((CUresult)status, &meaning) == CUDA_SUCCESS ? meaning : "no description";
}
