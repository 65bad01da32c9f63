#include "report/helper.h"

#include "common/environment.h"
#include "common/job.h"
#include "common/wire.h"

#include <dirent.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <limits.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define SUBREAPER_VARIABLE "CUDAGUARD_SUBREAPER"
#define LONGEST_STOP (200 * MILLISECOND)

// The parent's stack, and then the helper's until it has called exec().
enum { STACK_BYTES = 16384, BOTH_STACKS = 2 * STACK_BYTES };
enum { FIRST_PRIVATE_FILE = 512 };

static char library_path[PATH_MAX];
static bool ancestor_adopts_orphans;

void helper_locate(void) {
    Dl_info self;
    if (dladdr(library_path, &self)) (void)!realpath(self.dli_fname, library_path);
    ancestor_adopts_orphans =
        *variable_text(SUBREAPER_VARIABLE) || strcmp(variable_text(FIRST_PROCESS_VARIABLE), "1") == 0;
}

const char *helper_library_path(void) { return library_path; }

void helper_note_subreaper(void) {
    ancestor_adopts_orphans = true;
    variable_set(SUBREAPER_VARIABLE, "1");
}

int file_move_high(int file) {
    int high = fcntl(file, F_DUPFD_CLOEXEC, FIRST_PRIVATE_FILE);
    if (high < 0) return file;
    close(file);
    return high;
}

struct plan {
    const char *program, *command, *process;
    int helpers_end, our_end;
    char *stacks;
    bool parent_stays;
    atomic_bool parent_is_done;
};

// The new processes share the program's memory, and with it the starting thread's errno. So they call
// the kernel directly.
static long system_call(long number, long first, long second, long third) {
    register long fourth __asm__("r10") = 0;
    __asm__ volatile("syscall"
                     : "+a"(number)
                     : "D"(first), "S"(second), "d"(third), "r"(fourth)
                     : "rcx", "r11", "memory");
    return number;
}

static void close_files_from(int first) {
    system_call(SYS_close, first, 0, 0); // Leaves a number free for the listing.
    long listing = system_call(SYS_open, (long)"/proc/self/fd", O_RDONLY | O_DIRECTORY, 0);
    struct dirent64 entries[8] = {0};
    for (long length; (length = system_call(SYS_getdents64, listing, (long)entries, sizeof entries)) > 0;) {
        for (long offset = 0; offset < length;) {
            const struct dirent64 *entry = (const struct dirent64 *)((const char *)entries + offset);
            long file = 0;
            for (const char *digit = entry->d_name; *digit; digit++) file = 10 * file + (*digit - '0');
            if (file > first && file != listing) system_call(SYS_close, file, 0, 0);
            offset += entry->d_reclen;
        }
    }
    system_call(SYS_close, listing, 0, 0);
}

static int become_helper(void *state) {
    const struct plan *plan = state;
    const char *arguments[] = {"cudaguard", plan->command, plan->process, NULL};
    const char *environment[] = {NULL};
    system_call(SYS_dup2, plan->helpers_end, HELPER_SOCKET, 0);
    system_call(SYS_fcntl, HELPER_SOCKET, F_SETFD, 0);
    close_files_from(STDOUT_FILENO);
    system_call(SYS_open, (long)"/dev/null", O_WRONLY, 0);
    system_call(SYS_dup2, STDOUT_FILENO, STDERR_FILENO, 0);
    system_call(SYS_execve, (long)plan->program, (long)arguments, (long)environment);
    return EXIT_FAILURE;
}

// wait() does not see a child that has no exit signal, but exec() gives a process one. So such a child
// stands between the program and the helper.
static int be_parent(void *state) {
    struct plan *plan = state;
    int helper = clone(become_helper, plan->stacks + BOTH_STACKS, CLONE_VM | CLONE_VFORK | SIGCHLD, plan);
    if (!plan->parent_stays || helper < 0) return 0;
    system_call(SYS_close, plan->our_end, 0, 0); // Even where there is no /proc.
    system_call(SYS_close, plan->helpers_end, 0, 0);
    close_files_from(0);
    plan->parent_is_done = true;
    system_call(SYS_wait4, helper, 0, 0);
    for (;;) system_call(SYS_exit, 0, 0, 0); // A return might check a stack canary in a thread that is gone.
}

static bool find_program(struct text *path) {
    static const char *const places[] = {"cudaguard", "../bin/cudaguard"};
    FOR_EACH_ITEM (place, places) {
        path->length = 0;
        text_add(path, "%.*s%s", (int)(base_name(library_path) - library_path), library_path, *place);
        if (*library_path && access(path->data, X_OK) == 0) return true;
    }
    return false;
}

// An orphan is best, since not even /proc lists it among the program's children. But it would go to a
// subreaper or to a container's first process, and that may be the program.
static bool orphan_would_return(void) {
    int is_subreaper = 0;
    syscall(SYS_prctl, PR_GET_CHILD_SUBREAPER, &is_subreaper, 0, 0, 0);
    return is_subreaper || ancestor_adopts_orphans || getpid() == 1;
}

static bool is_running(pid_t parent) { return waitpid(parent, NULL, (int)__WCLONE | WNOHANG) == 0; }

// Returns the parent if it stays, or 0.
static pid_t start_parent(struct plan *plan) {
    // The helper keeps every signal blocked, so that Ctrl-C cannot end it before the summary is out.
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    // gdb would take a parent that stays for a thread.
    int flags = CLONE_VM | (plan->parent_stays ? CLONE_UNTRACED : CLONE_VFORK);
    pid_t parent = clone(be_parent, plan->stacks + STACK_BYTES, flags, plan);
    if (parent > 0 && !plan->parent_stays) waitpid(parent, NULL, (int)__WCLONE);
    while (parent > 0 && !plan->parent_is_done && is_running(parent)) sleep_for(MILLISECOND / 10);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return plan->parent_is_done ? parent : 0;
}

struct helper helper_start(const char *command) {
    TEXT(program, PATH_MAX);
    TEXT(process, 16);
    text_add(&process, "%d", getpid());
    int ends[2];
    if (!find_program(&program) || socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
        return (struct helper){.socket = -1};
    struct plan plan = {
        .program = program.data,
        .command = command,
        .process = process.data,
        .helpers_end = file_move_high(ends[1]),
        .our_end = file_move_high(ends[0]),
        .stacks = mmap(NULL, BOTH_STACKS, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0),
        .parent_stays = orphan_would_return()};
    // If it does not start, the socket's first use fails.
    pid_t parent = plan.stacks == MAP_FAILED ? 0 : start_parent(&plan);
    if (!parent && plan.stacks != MAP_FAILED) munmap(plan.stacks, BOTH_STACKS);
    close(plan.helpers_end);
    return (struct helper){plan.our_end, parent, parent ? plan.stacks : NULL};
}

void helper_stop(struct helper *helper) {
    if (helper->socket >= 0) close(helper->socket);
    for (uint64_t start = clock_now(); helper->parent && clock_now() - start < LONGEST_STOP;) {
        if (!is_running(helper->parent)) {
            munmap(helper->stacks, BOTH_STACKS);
            break;
        }
        sleep_for(MILLISECOND / 10);
    }
    *helper = (struct helper){.socket = -1};
}
