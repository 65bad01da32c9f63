#include "guard/ipc_exporters.h"

#include <stdatomic.h>

static atomic_bool can_export;

static bool is_programs_own(const struct object *object) {
    return object && !object->from_nvidia && !object->framework &&
           object != object_at((uintptr_t)ipc_note_export);
}

// Looks for a call, a jump or a lea whose 32-bit displacement leads to `function`.
static bool code_refers_to(struct range code, uintptr_t function) {
    for (uintptr_t at = code.start + 1; at + sizeof(int32_t) <= range_end(code); at++) {
        int32_t displacement;
        memcpy(&displacement, (const void *)at, sizeof displacement);
        if (at + sizeof displacement + (uintptr_t)(intptr_t)displacement != function) continue;
        unsigned char before = *(const unsigned char *)(at - 1);
        if (before == 0xe8 || before == 0xe9 || (before & 0xc7) == 0x05) return true;
    }
    return false;
}

static int search_segment_holding(struct dl_phdr_info *info, size_t size, void *state) {
    (void)size;
    uintptr_t function = *(const uintptr_t *)state;
    for (const ElfW(Phdr) *segment = info->dlpi_phdr; segment < info->dlpi_phdr + info->dlpi_phnum;
         segment++) {
        struct range code = {info->dlpi_addr + segment->p_vaddr, segment->p_memsz};
        if (segment->p_type != PT_LOAD || !(segment->p_flags & PF_R) || !range_holds(code, function))
            continue;
        if (code_refers_to(code, function)) can_export = true;
        return 1;
    }
    return 0;
}

// A static cudart brings all its functions along, so only a use of this one counts.
void ipc_note_static_runtime(const struct object *object, uintptr_t function) {
    if (function && !can_export && is_programs_own(object))
        dl_iterate_phdr(search_segment_holding, &function);
}

void ipc_note_export(void) { can_export = true; }

static int search_imports(struct dl_phdr_info *info, size_t size, void *state) {
    (void)size;
    static _Atomic unsigned long long loads_searched;
    bool *is_first = state;
    if (*is_first && atomic_exchange(&loads_searched, info->dlpi_adds) == info->dlpi_adds) return 1;
    *is_first = false;
    // The end of both cudaIpcGetMemHandle and cuIpcGetMemHandle.
    uintptr_t name = find_dynamic_name(info, "IpcGetMemHandle");
    if (name && is_programs_own(object_at(name))) can_export = true;
    return can_export;
}

bool ipc_program_can_export(void) {
    if (!can_export) dl_iterate_phdr(search_imports, &(bool){true});
    return can_export;
}
