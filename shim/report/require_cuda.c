#include "report/require_cuda.h"

#include "common/environment.h"
#include "common/job.h"
#include "common/options.h"
#include "report/helper.h"

#include <fcntl.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

// The first process holds an empty file in memory, and work makes it grow. Descendants reach it through
// /proc, so it needs no writable folder and no inherited descriptor, and kill -9 leaves nothing behind.
#define FLAG_FILE_VARIABLE "CUDAGUARD_WORK_TOKEN"
#define FLAG_FILE_NAME "cudaguard-work"

static char flag_file[64];
static _Atomic pid_t first_process; // 0 in a descendant.
static atomic_bool seen;

// The number may have gone to one of the program's own files, or the path may be another host's.
static bool flag_file_exists(void) {
    char target[64] = "";
    return readlink(flag_file, target, sizeof target - 1) > 0 &&
           starts_with(target, "/memfd:" FLAG_FILE_NAME);
}

void require_cuda_start(void) {
    if (!options.require_cuda) return;
    const char *inherited = secure_getenv(FLAG_FILE_VARIABLE);
    struct text path = text_in(flag_file, sizeof flag_file);
    TEXT(own_files, 32);
    text_add(&own_files, "/proc/%d/fd/", job.process);
    if (inherited) {
        text_add(&path, "%s", inherited);
    } else {
        int file = file_move_high(memfd_create(FLAG_FILE_NAME, 0));
        fcntl(file, F_SETFD, 0); // It must outlive an exec().
        text_add(&path, "%s%d", own_files.data, file);
        variable_set(FLAG_FILE_VARIABLE, flag_file);
    }
    if (starts_with(flag_file, own_files.data)) first_process = job.process;
}

void require_cuda_note_work(void) {
    if (!options.require_cuda || seen) return;
    seen = true;
    if (flag_file_exists()) (void)!truncate(flag_file, 1);
}

bool require_cuda_is_unmet(void) {
    pid_t self = first_process ? getpid() : 0;
    if (!self || !atomic_compare_exchange_strong(&first_process, &self, 0)) return false;
    struct stat status;
    return !seen && !(flag_file_exists() && stat(flag_file, &status) == 0 && status.st_size > 0);
}
