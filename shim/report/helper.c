#include "report/helper.h"

#include "common/wire.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <limits.h>
#include <sched.h>
#include <signal.h>
#include <stdalign.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

enum { FIRST_PRIVATE_FILE = 512, CLONE_STACK_BYTES = 16384 };

static char library_folder[PATH_MAX];

void helper_locate(void) {
    Dl_info self;
    if (dladdr(library_folder, &self) && realpath(self.dli_fname, library_folder))
        *strrchr(library_folder, '/') = '\0';
}

int file_tucked_away(int file) {
    int high = fcntl(file, F_DUPFD_CLOEXEC, FIRST_PRIVATE_FILE);
    if (high < 0) return file;
    close(file);
    return high;
}

struct plan {
    const char *program, *process;
    int socket, output, spare;
};

// Both of these share the program's memory, so they make system calls and nothing else.
static int become_helper(void *state) {
    const struct plan *plan = state;
    const char *arguments[] = {"cudaguard", HELPER_COMMAND, plan->process, NULL};
    const char *environment[] = {NULL};
    syscall(SYS_dup2, plan->socket, HELPER_SOCKET);
    syscall(SYS_dup2, plan->output, STDERR_FILENO);
    syscall(SYS_dup2, plan->spare, HELPER_SPARE);
    syscall(SYS_execve, plan->program, arguments, environment);
    return EXIT_FAILURE;
}

static int orphan_helper(void *plan) {
    alignas(16) static char stack[CLONE_STACK_BYTES];
    return clone(become_helper, stack + sizeof stack, CLONE_VM | CLONE_VFORK | SIGCHLD, plan) < 0;
}

static bool find_program(struct text *path) {
    static const char *const places[] = {"cudaguard", "../bin/cudaguard"};
    FOR_EACH_ITEM (place, places) {
        path->length = 0;
        text_add(path, "%s/%s", library_folder, *place);
        if (access(path->data, X_OK) == 0) return true;
    }
    return false;
}

int helper_start(int output, int spare) {
    TEXT(program, PATH_MAX);
    TEXT(process, 16);
    text_add(&process, "%d", getpid());
    int ends[2];
    if (!find_program(&program) || socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0) return -1;
    struct plan plan = {program.data, process.data, file_tucked_away(ends[1]), output, spare};

    // The helper keeps every signal blocked, so Ctrl-C cannot end it before our last words.
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    // A child with no exit signal is invisible to wait(). It starts the helper and leaves.
    alignas(16) static char stack[CLONE_STACK_BYTES];
    int go_between = clone(orphan_helper, stack + sizeof stack, CLONE_VM | CLONE_VFORK, &plan);
    if (go_between > 0) waitpid(go_between, NULL, (int)__WCLONE);
    pthread_sigmask(SIG_SETMASK, &before, NULL);

    close(plan.socket);
    return file_tucked_away(ends[0]);
}
