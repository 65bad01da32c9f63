#include "guard/trappable.h"

#include "base/debugger.h"
#include "base/process_files.h"
#include "common/options.h"
#include "real/objects.h"
#include "real/program_code.h"
#include "report/summary.h"
#include "state/allocations.h"

#include <stdatomic.h>
#include <stdlib.h>

bool (*fault_handler_is_ours)(void);
static atomic_bool is_forbidden, has_managed_variables;

// NVIDIA's kernel module serves the GPU's faults on managed memory. By its source, these versions pay no
// heed to the host's page protection, while 535 and older end the kernel with an illegal access.
static bool gpu_ignores_protection(void) {
    enum { OLDEST = 550, NEWEST = 595, UNREAD = -1 };
    static atomic_long version = UNREAD;
    char text[256];
    if (version == UNREAD) {
        const char *module =
            strstr(read_file_start("/proc/driver/nvidia/version", text, sizeof text), "Module");
        const char *point = module ? strchr(module, '.') : NULL;
        while (point && point[-1] != ' ' && point > module) point--;
        version = point ? strtol(point, NULL, 10) : 0;
        if (version < OLDEST || version > NEWEST)
            summary_caveat("not checked with this driver: races with the host on managed memory");
    }
    return version >= OLDEST && version <= NEWEST;
}

bool memory_can_be_trapped(enum memory_kind kind) {
    return options.host_races &&
           (kind == MEMORY_PINNED || (kind == MEMORY_MANAGED && gpu_ignores_protection()));
}

void note_managed_variable(void) { has_managed_variables = true; }

bool variables_can_be_trapped(void) { return has_managed_variables; }

bool anything_may_be_trapped(void) { return has_managed_variables || allocations_any_shared(); }

// Where the variables lie is known only once a kernel has used them.
bool address_may_be_trapped(uintptr_t address) {
    return has_managed_variables || allocations_may_hold(address);
}

static bool holds_no_block(uintptr_t start, uintptr_t end) {
    enum { BLOCK_ALIGNMENT = 256 };
    struct allocation allocation;
    for (uintptr_t at = start; at < end; at = round_up(at + 1, BLOCK_ALIGNMENT))
        if (allocations_find(at, &allocation) && !allocation.freed_at) return false;
    return true;
}

struct range pages_holding_only(struct range bytes) {
    uintptr_t start = round_down(bytes.start, HOST_PAGE);
    uintptr_t end = round_up(range_end(bytes), HOST_PAGE);
    if (!holds_no_block(start, bytes.start)) start += HOST_PAGE;
    if (!holds_no_block(range_end(bytes), end)) end -= HOST_PAGE;
    return (struct range){start, end > start ? end - start : 0};
}

bool faults_can_be_caught(void) {
    return fault_handler_is_ours && fault_handler_is_ours() && !debugger_is_attached();
}

// These hand memory to the kernel, a network card or another process without a call of libc's.
static bool bypassing_library_is_loaded(void) {
    static const char *const names[] = {"liburing", "libaio", "libmpi", "libucp", "libfabric"};
    FOR_EACH_ITEM (name, names) {
        if (loaded_library_named(*name)) return true;
    }
    return false;
}

void forbid_innocent_touches(void) { is_forbidden = true; }

bool innocent_touches_are_safe(void) {
    static _Atomic uint64_t safe_until;
    if (clock_now() > safe_until && !is_forbidden) {
        if (bypassing_library_is_loaded() || some_thread_blocks(SIGSEGV)) forbid_innocent_touches();
        safe_until = clock_now() + SECOND / 10;
    }
    if (!is_forbidden && program_can(CAN_ENTER_KERNEL)) forbid_innocent_touches();
    if (is_forbidden)
        summary_caveat("not checked with MPI, asynchronous I/O, inline system calls or a thread that cannot "
                       "take SIGSEGV: the "
                       "host's races with kernels");
    return !is_forbidden;
}
