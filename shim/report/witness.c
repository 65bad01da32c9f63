#include "report/witness.h"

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

// The judge holds an empty file in memory, and work makes it grow. Descendants reach it through /proc,
// so it needs no writable folder and no inherited descriptor, and kill -9 leaves nothing behind.
#define TOKEN_VARIABLE "CUDAGUARD_WORK_TOKEN"
#define TOKEN_NAME "cudaguard-work"

static char token[64];
static _Atomic pid_t judge;
static atomic_bool seen;

// The number may have gone to one of the program's own files, or the path may be another host's.
static bool token_is_there(void) {
    char target[64] = "";
    return readlink(token, target, sizeof target - 1) > 0 && starts_with(target, "/memfd:" TOKEN_NAME);
}

void witness_start(void) {
    if (!options.require_cuda) return;
    const char *inherited = secure_getenv(TOKEN_VARIABLE);
    struct text path = text_in(token, sizeof token);
    TEXT(own_files, 32);
    text_add(&own_files, "/proc/%d/fd/", job.process);
    if (inherited) {
        text_add(&path, "%s", inherited);
    } else {
        int file = file_tucked_away(memfd_create(TOKEN_NAME, 0));
        fcntl(file, F_SETFD, 0); // A judge that calls exec() is still the judge.
        text_add(&path, "%s%d", own_files.data, file);
        variable_set(TOKEN_VARIABLE, token);
    }
    if (starts_with(token, own_files.data)) judge = job.process;
}

void witness_work(void) {
    if (!options.require_cuda || seen) return;
    seen = true;
    if (token_is_there()) (void)!truncate(token, 1);
}

bool witness_found_none(void) {
    pid_t self = judge ? getpid() : 0;
    if (!self || !atomic_compare_exchange_strong(&judge, &self, 0)) return false;
    struct stat status;
    return !seen && !(token_is_there() && stat(token, &status) == 0 && status.st_size > 0);
}
