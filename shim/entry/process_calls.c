// libc's calls that change where our output should go, and who would adopt our helper.
#include "common/common.h"
#include "common/job.h"
#include "entry/next_function.h"
#include "entry/system_call_memory.h"
#include "report/helper.h"
#include "report/standard_error.h"

#include <limits.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <unistd.h>

// A vfork() child shares our memory, but has files of its own.
static int note_redirection(int file) {
    if (file == STDERR_FILENO && getpid() == job.process) standard_error_redirected();
    return file;
}

static FILE *note_reopened(FILE *stream) {
    if (stream) note_redirection(fileno(stream));
    return stream;
}

WRAPPER(int, dup2, (int from, int to)) { return note_redirection(NEXT(dup2)(from, to)); }

WRAPPER(int, dup3, (int from, int to, int flags)) { return note_redirection(NEXT(dup3)(from, to, flags)); }

WRAPPER(FILE *, freopen, (const char *path, const char *mode, FILE *stream)) {
    KEEP_CLEAR(path, PATH_MAX);
    return note_reopened(NEXT(freopen)(path, mode, stream));
}

WRAPPER(FILE *, freopen64, (const char *path, const char *mode, FILE *stream)) {
    KEEP_CLEAR(path, PATH_MAX);
    return note_reopened(NEXT(freopen64)(path, mode, stream));
}

WRAPPER(int, prctl, (int option, long first, long second, long third, long fourth)) {
    int result = NEXT(prctl)(option, first, second, third, fourth);
    if (option == PR_SET_CHILD_SUBREAPER && first && result == 0) helper_note_subreaper();
    return result;
}
