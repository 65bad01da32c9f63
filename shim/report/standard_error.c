#include "report/standard_error.h"

#include "common/text.h"
#include "report/helper.h"

#include <fcntl.h>
#include <stdatomic.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MOST_SEARCHED = 1024 };

static bool open_at_start;
static atomic_bool redirected;

static struct stat original;
static bool is_pipe_or_socket;
static int kept = -1; // A copy, or for a pipe or socket a handle that neither reads nor writes.
static int last_found = STDERR_FILENO;
static int reopened = -1;

void standard_error_start(void) { open_at_start = fcntl(STDERR_FILENO, F_GETFD) >= 0; }

bool standard_error_exists(void) { return open_at_start || redirected; }

void standard_error_redirected(void) { redirected = true; }

void standard_error_remember(void) {
    if (!standard_error_exists() || fstat(STDERR_FILENO, &original) != 0) return;
    is_pipe_or_socket = S_ISFIFO(original.st_mode) || S_ISSOCK(original.st_mode);
    kept = file_move_high(is_pipe_or_socket ? open("/proc/self/fd/2", O_PATH | O_CLOEXEC)
                                            : fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, 0));
    open_at_start = true;
    redirected = false;
}

void standard_error_forget(void) {
    if (kept >= 0) close(kept);
    kept = -1;
    is_pipe_or_socket = false;
    original = (struct stat){0};
}

static bool writes_to_original(int file) {
    struct stat status;
    return file != kept && fstat(file, &status) == 0 && status.st_ino == original.st_ino &&
           status.st_dev == original.st_dev && (fcntl(file, F_GETFL) & O_ACCMODE) != O_RDONLY;
}

// A program that redirects its output for a while keeps a copy.
static int find_programs_copy(void) {
    if (writes_to_original(last_found)) return last_found;
    for (int file = 0; file < MOST_SEARCHED; file++)
        if (writes_to_original(file)) return last_found = file;
    return -1;
}

// Works while the pipe still has a reader, as when the shell that started the program holds it too.
static int reopen_pipe(void) {
    TEXT(path, 32);
    text_add(&path, "/proc/self/fd/%d", kept);
    reopened = kept >= 0 ? open(path.data, O_WRONLY | O_NONBLOCK | O_CLOEXEC) : -1;
    if (reopened >= 0) fcntl(reopened, F_SETFL, 0);
    return reopened;
}

int standard_error_borrow(void) {
    if (kept >= 0 && !is_pipe_or_socket) return kept;
    int copy = original.st_ino ? find_programs_copy() : -1;
    if (copy >= 0) return copy;
    return redirected ? STDERR_FILENO : reopen_pipe();
}

void standard_error_return(void) {
    if (reopened >= 0) close(reopened);
    reopened = -1;
}
