#include "entry/static_runtime.h"

#include "api/library.h"
#include "base/arena.h"
#include "base/x86.h"
#include "entry/exports.h"
#include "entry/symbol_table.h"
#include "entry/wrapper.h"
#include "real/program_code.h"
#include "report/summary.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

// An entry point jumps to its detour, which says which copy was called and goes to the wrapper.
// The wrapper forwards to `original`: the moved prologue, and a jump back to the rest.
struct __attribute__((packed)) detour {
    uint8_t load_r11[2];
    struct runtime_copy *copy;
    uint8_t store_r11_in_thread[5];
    int32_t thread_offset;
    uint8_t jump_through_next[6];
    void (*wrapper)(void);
    uint8_t original[31];
};

struct patching {
    struct object *object;
    struct runtime_copy *copy;
    size_t name_count;
    const struct call_info *by_name[CALL_COUNT];
    uint8_t *functions[CALL_COUNT];
    bool has_library;  // cuBLAS or the like is linked into it.
    struct range code; // From the first of them to the last.
};

static int compare_names(const void *left, const void *right) {
    return strcmp((*(const struct call_info *const *)left)->symbol,
                  (*(const struct call_info *const *)right)->symbol);
}

static void note_function(const char *name, uintptr_t address, size_t size, void *state) {
    struct patching *patching = state;
    if (!patching->has_library) patching->has_library = library_function_named(name) != NULL;
    if (!starts_with(name + (name[0] == '_' && name[1] == '_' ? 2 : 0), "cuda")) return;
    address += patching->object->bias;
    if (!range_holds(patching->object->range, address)) return;
    if (strcmp(name, "cudaGetErrorName") == 0) patching->copy->error_name = (const char *(*)(int))address;
    if (strcmp(name, "cudaGetErrorString") == 0) patching->copy->error_string = (const char *(*)(int))address;

    const struct call_info *wanted = &(struct call_info){.symbol = name};
    const struct call_info **row =
        bsearch(&wanted, patching->by_name, patching->name_count, sizeof(void *), compare_names);
    if (!row || size < X86_JUMP_LENGTH) return;
    patching->functions[*row - call_table] = (uint8_t *)address;
    uintptr_t start = patching->code.size ? smaller(patching->code.start, address) : address;
    patching->code =
        (struct range){start, larger(range_end(patching->code), address + X86_JUMP_LENGTH) - start};
}

static void find_functions(struct patching *patching) {
    for (const struct call_info *row = call_table; row < call_table + CALL_COUNT; row++)
        if (row->layer == LAYER_RUNTIME) patching->by_name[patching->name_count++] = row;
    qsort(patching->by_name, patching->name_count, sizeof(void *), compare_names);

    const char *path = patching->object->path;
    int file = open(*path ? path : "/proc/self/exe", O_RDONLY | O_CLOEXEC);
    if (file < 0) return;
    struct stat status;
    void *image = fstat(file, &status) == 0
                      ? mmap(NULL, (size_t)status.st_size, PROT_READ, MAP_PRIVATE, file, 0)
                      : MAP_FAILED;
    close(file);
    if (image == MAP_FAILED) return;
    symbol_table_visit(image, (size_t)status.st_size, note_function, patching);
    munmap(image, (size_t)status.st_size);
}

static bool within_jump(uintptr_t a, uintptr_t b) { return (a > b ? a - b : b - a) < 2 * GIB - 16 * MIB; }

// Below the code if possible, where the heap will not want to grow.
static struct detour *map_near(uintptr_t code, size_t bytes) {
    for (int direction = -1; direction <= 1; direction += 2) {
        for (uintptr_t distance = MIB; distance < 2 * GIB; distance += distance / 2) {
            uintptr_t hint = round_down(code + (uintptr_t)direction * distance, HOST_PAGE);
            void *mapped =
                mmap((void *)hint, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
            if (mapped != MAP_FAILED && within_jump((uintptr_t)mapped, code)) return mapped;
            if (mapped != MAP_FAILED) munmap(mapped, bytes);
        }
    }
    return NULL;
}

// Code that is loaded where other code was shows that the other is gone. Its detours must go too, or a
// plug-in that is reloaded would use up the places within reach. The loader runs one caller at a time.
static void replace_detours(struct range code, struct range detours) {
    static struct placement {
        struct range code, detours;
        struct placement *next;
    } * placements;
    struct placement *placement = placements;
    while (placement && !ranges_overlap(placement->code, code)) placement = placement->next;
    if (placement) {
        munmap((void *)placement->detours.start, placement->detours.size);
        *placement = (struct placement){code, detours, placement->next};
    } else if ((placement = arena_take(sizeof *placement))) {
        *placement = (struct placement){code, detours, placements};
        placements = placement;
    }
}

static void write_jump(uint8_t *at, const void *target) {
    int32_t distance = (int32_t)((uintptr_t)target - (uintptr_t)(at + X86_JUMP_LENGTH));
    at[0] = 0xe9;
    memcpy(at + 1, &distance, sizeof distance);
}

// False if the prologue is not one that can be moved. That call is then seen at the driver only.
static bool build_detour(struct detour *detour, struct runtime_copy *copy, enum call_id id,
                         uint8_t *function) {
    size_t moved = x86_movable_prologue(function);
    if (!moved) return false;
    *detour = (struct detour){{0x49, 0xbb},
                              copy,
                              {0x64, 0x4c, 0x89, 0x1c, 0x25},
                              (int32_t)((char *)&entered_runtime - (char *)__builtin_thread_pointer()),
                              {0xff, 0x25},
                              call_wrappers[id],
                              {0}};
    memcpy(detour->original, function, moved);
    write_jump(detour->original + moved, function + moved);
    copy->entries[id] = detour->original;
    return true;
}

static bool redirect(struct patching *patching) {
    size_t bytes = round_up(patching->name_count * sizeof(struct detour), HOST_PAGE);
    struct detour *detours = map_near(patching->code.start, bytes);
    if (!detours) return false;
    replace_detours(patching->code, (struct range){(uintptr_t)detours, bytes});
    struct detour *next = detours;
    for (enum call_id id = 0; id < CALL_COUNT; id++)
        if (patching->functions[id] && build_detour(next, patching->copy, id, patching->functions[id]))
            next++;

    void *pages = (void *)round_down(patching->code.start, HOST_PAGE);
    size_t length = range_end(patching->code) - (uintptr_t)pages;
    if (mprotect(detours, bytes, PROT_READ | PROT_EXEC) != 0 ||
        mprotect(pages, length, PROT_READ | PROT_WRITE | PROT_EXEC) != 0)
        return false;
    next = detours;
    for (enum call_id id = 0; id < CALL_COUNT; id++)
        if (patching->copy->entries[id]) write_jump(patching->functions[id], next++);
    mprotect(pages, length, PROT_READ | PROT_EXEC);
    // Without this one we could not see the program read its errors.
    return patching->copy->entries[CALL_cudaGetLastError] != NULL;
}

void static_runtime_hook(uintptr_t address) {
    struct object *object = object_loaded(address);
    // A shared cudart is reached through our exports.
    if (!object || object->from_nvidia) return;
    struct patching *patching = calloc(1, sizeof *patching);
    if (!patching) return;
    patching->object = object;
    patching->copy = arena_take(sizeof *patching->copy);
    if (patching->copy) find_functions(patching);
    if (patching->has_library)
        summary_caveat("not checked: the calls of a library that is linked statically, such as cuBLAS");
    program_note_static_runtime(object, patching->functions);
    if (patching->code.size && patching->copy->error_name) object->runtime_hooked = redirect(patching);
    free(patching);
}
