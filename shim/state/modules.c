#include "state/modules.h"

#include "base/arena.h"
#include "base/lock.h"
#include "common/fatbin_header.h"
#include "real/driver.h"

#include <elf.h>
#include <fatbinary_section.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

// The driver reuses handles, which bounds these.
struct handle_entry {
    struct range key;
    struct module *module;
    const struct context *context;
    bool is_alias;
};

static struct range_map handles; // Under LOCK_MODULES.

bool modules_keep_every_image(void) { return !DRIVER_HAS(cuFuncGetParamInfo); }

bool module_hold_image(struct module *module) {
    for (int holders = module->image_holders; holders;)
        if (atomic_compare_exchange_weak(&module->image_holders, &holders, holders + 1)) return true;
    return false;
}

void module_release_image(struct module *module) {
    if (--module->image_holders) return;
    free(module->owned);
    free(module->parts);
}

static struct module *end_entry(struct handle_entry *entry) {
    struct module *module = entry && !entry->is_alias ? entry->module : NULL;
    if (entry) entry->module = NULL;
    if (module && !atomic_exchange(&module->unloaded, true)) module_release_image(module);
    return module;
}

static void set_entry(struct module_handle handle, struct module *module, bool is_alias) {
    HOLD(LOCK_MODULES);
    struct handle_entry *entry = range_map_find(&handles, range_at(handle.value));
    bool known = entry != NULL;
    if (known && entry->module == module && entry->context == handle.context) return;
    end_entry(entry);
    if (!known && !(entry = arena_take(sizeof *entry))) return;
    *entry = (struct handle_entry){range_at(handle.value), module, handle.context, is_alias};
    if (!known) range_map_insert(&handles, entry);
}

struct loaded_module modules_find(uintptr_t handle) {
    HOLD(LOCK_MODULES);
    const struct handle_entry *entry = range_map_find(&handles, range_at(handle));
    return entry && entry->module && !entry->module->unloaded
               ? (struct loaded_module){entry->module, entry->context}
               : (struct loaded_module){0};
}

static bool is_cubin(const void *code) { return strncmp(code, ELFMAG, SELFMAG) == 0; }

static size_t cubin_size(const char *cubin) {
    Elf64_Ehdr header;
    Elf64_Shdr section;
    memcpy(&header, cubin, sizeof header);
    size_t size = header.e_phoff + (size_t)header.e_phnum * header.e_phentsize;
    if (!header.e_shoff) return size;
    memcpy(&section, cubin + header.e_shoff, sizeof section);
    size_t count = header.e_shnum ? header.e_shnum : section.sh_size;
    // The tables come last, after every section.
    return larger(size, header.e_shoff + count * sizeof section);
}

static bool starts_with_word(const void *code, uint32_t word) {
    return strncmp(code, (const char *)&word, sizeof word) == 0;
}

// The driver has accepted it, so its headers can be trusted.
static struct range extent_of(const void *code) {
    struct fatbin_header header;
    if (is_cubin(code)) return (struct range){(uintptr_t)code, cubin_size(code)};
    if (!starts_with_word(code, FATBIN_MAGIC)) return (struct range){(uintptr_t)code, strlen(code)};
    memcpy(&header, code, sizeof header);
    return (struct range){(uintptr_t)code, header.header_size + header.size};
}

static const __fatBinC_Wrapper_t *as_wrapper(const void *image) {
    return starts_with_word(image, FATBINC_MAGIC) ? image : NULL;
}

const void *module_image_start(const void *image) {
    const __fatBinC_Wrapper_t *wrapper = as_wrapper(image);
    return wrapper ? wrapper->data : image;
}

static bool copy_parts(struct module *module, size_t size) {
    char *next = module->owned = malloc(size + 1);
    for (size_t i = 0; next && i < module->part_count; next += module->parts[i++].size)
        module->parts[i].start =
            (uintptr_t)memcpy(next, (void *)module->parts[i].start, module->parts[i].size);
    return next != NULL;
}

static enum unchecked_reason keep_image(struct module *module, struct range first, const void *const *linked,
                                        bool preserved) {
    size_t count = 1;
    while (linked && linked[count - 1]) count++;
    if (!(module->parts = calloc(count, sizeof *module->parts))) return UNCHECKED_NO_MEMORY;
    size_t size = 0;
    for (size_t i = 0; i < count; i++) {
        module->parts[i] = i ? extent_of(module_image_start(linked[i - 1])) : first;
        size = saturating_add(size, module->parts[i].size);
    }
    module->part_count = count;
    if (!first.start || !size || size > MAX_IMAGE_BYTES) return UNCHECKED_DAMAGED;
    return preserved || copy_parts(module, size) ? UNCHECKED_NOT : UNCHECKED_NO_MEMORY;
}

// A leak checker in the program does not look in the arena, where the handles and kernels are.
static void keep_reachable(struct module *module) {
    static struct module *volatile newest;
    HOLD(LOCK_MODULES);
    module->older = newest;
    newest = module;
}

static enum unchecked_reason reason_not_to_instrument(struct module_handle handle, struct range first) {
    if (handle.is_from_library) return UNCHECKED_LIBRARY;
    const void *code = (const void *)first.start;
    return code && is_cubin(code) && !memmem(code, first.size, PTX_SECTION, strlen(PTX_SECTION))
               ? UNCHECKED_NO_PTX
               : UNCHECKED_NOT;
}

static void add(struct module_handle handle, struct range first, const void *const *linked, bool preserved) {
    struct module *module = calloc(1, sizeof *module);
    if (module) {
        keep_reachable(module);
        module->image_holders = 1;
        module->context = handle.context;
        enum unchecked_reason reason = reason_not_to_instrument(handle, first);
        if (!reason || modules_keep_every_image())
            module->no_image = keep_image(module, first, linked, preserved);
        if (reason) module->no_image = reason;
    }
    set_entry(handle, module, false);
}

void modules_add(struct module_handle handle, const void *image, bool preserved) {
    const __fatBinC_Wrapper_t *wrapper = as_wrapper(image);
    bool is_read = !handle.is_from_library || modules_keep_every_image();
    add(handle, is_read ? extent_of(module_image_start(image)) : (struct range){0},
        wrapper && wrapper->version == FATBINC_LINK_VERSION ? wrapper->filename_or_fatbins : NULL, preserved);
}

void modules_add_file(struct module_handle handle, const char *path) {
    int file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    struct stat status;
    size_t size = file >= 0 && fstat(file, &status) == 0 ? (size_t)status.st_size : 0;
    void *image = size >= SELFMAG ? mmap(NULL, size, PROT_READ, MAP_PRIVATE, file, 0) : MAP_FAILED;
    if (file >= 0) close(file);
    if (image == MAP_FAILED) {
        set_entry(handle, NULL, false);
        return;
    }
    add(handle, (struct range){(uintptr_t)image, size}, NULL, false);
    munmap(image, size);
}

void modules_add_alias(struct module_handle module, CUlibrary library) {
    set_entry(module, modules_find((uintptr_t)library).module, true);
}

struct module *modules_remove(uintptr_t handle) {
    HOLD(LOCK_MODULES);
    return end_entry(range_map_find(&handles, range_at(handle)));
}

static void end_if_in_context(void *record, void *context) {
    struct handle_entry *entry = record;
    if (entry->module && entry->module->context == context) end_entry(entry);
}

void modules_end_context(const struct context *context) {
    HOLD(LOCK_MODULES);
    range_map_visit(&handles, end_if_in_context, (void *)context);
}
