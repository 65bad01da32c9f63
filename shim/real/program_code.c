#include "real/program_code.h"

#include "real/inline_system_calls.h"

#include <stdatomic.h>

static const struct telling_call {
    enum ability ability;
    enum call_id in_runtime;
    const char *endings[2]; // Of its names in the runtime and the driver.
} calls[] = {
    {CAN_EXPORT_IPC, CALL_cudaIpcGetMemHandle, {"IpcGetMemHandle"}},
    {CAN_OVERLAP_KERNELS, CALL_cudaStreamCreate, {"StreamCreate"}},
    {CAN_OVERLAP_KERNELS, CALL_cudaStreamCreateWithFlags, {"StreamCreateWithFlags"}},
    {CAN_OVERLAP_KERNELS, CALL_cudaStreamCreateWithPriority, {"StreamCreateWithPriority"}},
    {CAN_OVERLAP_KERNELS, CALL_cudaLaunchKernelExC, {"LaunchKernelExC", "LaunchKernelEx"}},
    {CAN_CHOOSE_DEVICE, CALL_cudaSetDevice, {"cudaSetDevice"}},
    {CAN_CHOOSE_DEVICE, CALL_cudaSetValidDevices, {"cudaSetValidDevices", "cuCtxSetCurrent"}},
};

static const char *const libraries_that_hand_memory_on[] = {
    "libmpi",    "libucp.",    "libucm.",  "libfabric.", "libibverbs.",
    "libgdrapi", "libcufile.", "libnccl.", "libnvshmem", "libnvcomp"};

static atomic_bool abilities[ABILITY_COUNT];

void program_note_ability(enum ability ability) { abilities[ability] = true; }

static bool is_programs_own(const struct object *object) {
    return object && !object->from_nvidia && !object->framework &&
           object != object_at((uintptr_t)program_can);
}

void program_note_unreadable(void) {
    FOR_EACH_ITEM (call, calls) {
        program_note_ability(call->ability);
    }
}

// A copy of cudart looks up every function of the driver's.
void program_note_look_up(const char *name, uintptr_t caller) {
    FOR_EACH_ITEM (call, calls) {
        if (!strstr(name, call->endings[0])) continue;
        const struct object *object = object_at(caller);
        if (is_programs_own(object) && !object->holds_runtime) program_note_ability(call->ability);
    }
}

struct search {
    uintptr_t functions[COUNT_OF(calls)];
    struct range span; // From the lowest of them to the highest.
};

// Looks for a call, a jump or a lea whose 32-bit displacement leads to one of the functions.
static void search_code(struct range code, const struct search *search) {
    for (uintptr_t at = code.start + 1; at + sizeof(int32_t) <= range_end(code); at++) {
        int32_t displacement;
        memcpy(&displacement, (const void *)at, sizeof displacement);
        uintptr_t target = at + sizeof displacement + (uintptr_t)(intptr_t)displacement;
        if (!range_holds(search->span, target)) continue;
        unsigned char before = *(const unsigned char *)(at - 1);
        for (size_t i = 0;
             i < COUNT_OF(calls) && (before == 0xe8 || before == 0xe9 || (before & 0xc7) == 0x05); i++)
            if (search->functions[i] == target) program_note_ability(calls[i].ability);
    }
}

static int search_segment_holding(struct dl_phdr_info *info, size_t size, void *state) {
    (void)size;
    const struct search *search = state;
    for (const ElfW(Phdr) *segment = info->dlpi_phdr; segment < info->dlpi_phdr + info->dlpi_phnum;
         segment++) {
        struct range code = {info->dlpi_addr + segment->p_vaddr, segment->p_memsz};
        if (segment->p_type != PT_LOAD || !(segment->p_flags & PF_R) ||
            !range_holds(code, search->span.start))
            continue;
        search_code(code, search);
        return 1;
    }
    return 0;
}

// A static cudart brings all its functions along, so only a use of one counts.
void program_note_static_runtime(const struct object *object, uint8_t *const *functions) {
    struct search search;
    uintptr_t lowest = UINTPTR_MAX;
    uintptr_t highest = 0;
    for (size_t i = 0; i < COUNT_OF(calls); i++) {
        search.functions[i] = (uintptr_t)functions[calls[i].in_runtime];
        if (search.functions[i]) lowest = smaller(lowest, search.functions[i]);
        highest = larger(highest, search.functions[i]);
    }
    search.span = (struct range){lowest, highest - lowest + 1};
    if (highest && is_programs_own(object)) dl_iterate_phdr(search_segment_holding, &search);
}

// Visits every object, but only if one has been loaded since the last time. It is under the loader's lock.
struct object_search {
    void (*visit)(const struct dl_phdr_info *info);
    _Atomic unsigned long long *loads_searched;
    bool is_under_way;
};

static int visit_if_new(struct dl_phdr_info *info, size_t size, void *state) {
    (void)size;
    struct object_search *search = state;
    if (!search->is_under_way && atomic_exchange(search->loads_searched, info->dlpi_adds) == info->dlpi_adds)
        return 1;
    search->is_under_way = true;
    search->visit(info);
    return 0;
}

static void search_imports(const struct dl_phdr_info *info) {
    FOR_EACH_ITEM (library, libraries_that_hand_memory_on) {
        if (starts_with(base_name(info->dlpi_name), *library)) program_note_ability(CAN_HAND_MEMORY_ON);
    }
    if (starts_with(base_name(info->dlpi_name), "libnvoptix")) program_note_ability(CAN_LAUNCH_UNSEEN);
    // UCX's module has a replacement for each call that it patches.
    if (starts_with(base_name(info->dlpi_name), "libucm_cuda.") && !find_dynamic_name(info, "ucm_cuMemMap"))
        program_note_ability(CAN_MISTAKE_VIRTUAL_MEMORY);
    if (!info->dlpi_phnum || !is_programs_own(object_at((uintptr_t)info->dlpi_phdr))) return;
    if (find_dynamic_name(info, "cuPointerSetAttribute") ||
        find_dynamic_name(info, "cuMemBatchDecompressAsync"))
        program_note_ability(CAN_HAND_MEMORY_ON);
    FOR_EACH_ITEM (call, calls) {
        for (size_t i = 0; i < COUNT_OF(call->endings) && call->endings[i]; i++)
            if (find_dynamic_name(info, call->endings[i])) program_note_ability(call->ability);
    }
}

static void search_system_calls(const struct dl_phdr_info *info) {
    struct object *object = info->dlpi_phnum ? object_at((uintptr_t)info->dlpi_phdr) : NULL;
    if (!is_programs_own(object) || object->searched_for_system_calls) return;
    object->searched_for_system_calls = true;
    if (object_enters_kernel(info)) program_note_ability(CAN_ENTER_KERNEL);
}

bool program_can(enum ability ability) {
    static _Atomic unsigned long long for_imports;
    static _Atomic unsigned long long for_code;
    struct object_search search = {search_imports, &for_imports};
    // Reading all of the code is slow, and few programs need the answer.
    if (ability == CAN_ENTER_KERNEL) search = (struct object_search){search_system_calls, &for_code};
    if (!abilities[ability]) dl_iterate_phdr(visit_if_new, &search);
    return abilities[ability];
}
