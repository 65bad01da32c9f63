#include "device/dump.h"

#include "base/debugger.h"
#include "common/options.h"
#include "common/text.h"
#include "real/driver.h"
#include "report/helper.h"

#include <fcntl.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

static atomic_int file = -1;
static char path[64];
static const char *absence_reason = "the driver was not started through cuInit";

static struct {
    char path[1024];
    unsigned flags;
} before;

static bool set(CUcoredumpSettings setting, void *value, size_t size) {
    return driver.cuCoredumpSetAttributeGlobal(setting, value, &size) == CUDA_SUCCESS;
}

static bool get(CUcoredumpSettings setting, void *value, size_t size) {
    return driver.cuCoredumpGetAttributeGlobal(setting, value, &size) == CUDA_SUCCESS;
}

static bool set_enabled(bool enabled) {
    return set(CU_COREDUMP_ENABLE_ON_EXCEPTION, &enabled, sizeof enabled);
}

static bool user_controls_dumps(void) {
    for (char **variable = environ; variable && *variable; variable++) {
        const char *word = strstr(*variable, "COREDUMP");
        if (starts_with(*variable, "CUDA_") && word && word < strchr(*variable, '=') &&
            !starts_with(*variable, "CUDA_COREDUMP_SHOW_PROGRESS="))
            return true;
    }
    return getenv("CUDA_DEVICE_WAITS_ON_EXCEPTION") != NULL;
}

static bool tool_controls_driver(void) {
    return debugger_is_named("cuda-gdb") || getenv("CUDA_INJECTION64_PATH");
}

static bool any_device_shared(void) {
    int count = 0;
    driver.cuDeviceGetCount(&count);
    for (CUdevice device = 0; device < count; device++)
        if (driver_attribute(device, CU_DEVICE_ATTRIBUTE_MPS_ENABLED)) return true;
    return false;
}

static const char *reason_to_refrain(void) {
    if (!options.dumps) return "dumps=0 is set";
    if (user_controls_dumps())
        return "CUDA's core dump variables are set, so the dump is yours to open in cuda-gdb";
    if (tool_controls_driver()) return "a debugger or profiler controls the driver's dumps";
    if (any_device_shared()) return "under MPS a dump would fault the other clients";
    return NULL;
}

static void restore_settings(void) {
    set(CU_COREDUMP_GENERATION_FLAGS, &before.flags, sizeof before.flags);
    set(CU_COREDUMP_FILE, before.path, strlen(before.path) + 1);
}

static bool direct_dumps_to(int memory) {
    struct text text = text_in(path, sizeof path);
    text_add(&text, "/proc/%d/fd/%d", getpid(), memory);
    struct stat by_path;
    struct stat by_number;
    if (stat(path, &by_path) != 0 || fstat(memory, &by_number) != 0 || by_path.st_ino != by_number.st_ino)
        return false;

    unsigned flags = CU_COREDUMP_LIGHTWEIGHT_FLAGS | CU_COREDUMP_SKIP_ABORT;
    get(CU_COREDUMP_FILE, before.path, sizeof before.path - 1);
    get(CU_COREDUMP_GENERATION_FLAGS, &before.flags, sizeof before.flags);
    unsigned flags_of_12_5 = flags & ~(unsigned)CU_COREDUMP_SKIP_CONSTBANK_MEMORY;
    if ((set(CU_COREDUMP_GENERATION_FLAGS, &flags, sizeof flags) ||
         set(CU_COREDUMP_GENERATION_FLAGS, &flags_of_12_5, sizeof flags)) &&
        set(CU_COREDUMP_FILE, path, text.length + 1) && set_enabled(true))
        return true;
    restore_settings();
    return false;
}

static atomic_flag decided = ATOMIC_FLAG_INIT;

void dump_enable(void) {
    if (atomic_flag_test_and_set(&decided)) return;
    absence_reason = reason_to_refrain();
    if (absence_reason) return;
    absence_reason = "this driver would not write a dump (CUDA 12.5 and /proc are needed)";
    int memory = memfd_create("cudaguard-dump", MFD_CLOEXEC);
    if (memory < 0) return;
    memory = file_move_high(memory);
    if (direct_dumps_to(memory))
        file = memory;
    else
        close(memory);
}

void dump_yield(void) {
    atomic_flag_test_and_set(&decided);
    absence_reason = "the program controls the driver's dumps";
    if (atomic_exchange(&file, -1) < 0) return;
    set_enabled(false);
    restore_settings();
}

bool dump_enabled(void) { return file >= 0; }

const char *dump_absence_reason(void) { return absence_reason; }

size_t dump_size(void) {
    off_t size = file >= 0 ? lseek(file, 0, SEEK_END) : 0;
    return size > 0 ? (size_t)size : 0;
}

static atomic_bool announced;

void dump_announce(void) { announced = file >= 0; }

bool dump_is_announced(void) { return announced; }

bool dump_is_coming(void) { return announced || dump_begun(); }

const char *dump_path(void) { return path; }

bool dump_save(int into) {
    off_t copied = 0;
    while (sendfile(into, file, &copied, GIB) > 0) continue;
    return copied == lseek(file, 0, SEEK_END);
}

void dump_discard(void) {
    announced = false;
    if (file >= 0 && ftruncate(file, 0) != 0) dump_yield();
}
