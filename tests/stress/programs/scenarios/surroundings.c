// Programs whose files, helper or life are taken away.
#include "work.h"

#include <dirent.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

enum { MANY_FILES = 800 };

static void make_second_mistake(void) { cuMemcpyHtoD(block, host, BYTES + 1); }

SCENARIO(mistakes_amid_work) {
    do_round(1);
    make_mistake();
    do_round(2);
    make_second_mistake();
    do_round(3);
}

SCENARIO(kernel_fault) {
    do_round(1);
    POKE(0, 0);
    cuCtxSynchronize();
}

SCENARIO(killed) {
    make_mistake();
    (void)raise(SIGKILL);
}

// The helper's last argument is the number of the process that it serves.
static bool is_our_helper(const char *process) {
    char path[300];
    char words[256] = "";
    (void)snprintf(path, sizeof path, "/proc/%s/cmdline", process);
    int file = open(path, O_RDONLY);
    ssize_t length = read(file, words, sizeof words - 1);
    close(file);
    const char *last = length > 1 ? memrchr(words, '\0', (size_t)length - 1) : NULL;
    return last && strcmp(words, "cudaguard") == 0 && strtol(last + 1, NULL, 10) == getpid();
}

static void kill_helper(void) {
    DIR *processes = opendir("/proc");
    const struct dirent *entry = NULL;
    while (processes && (entry = readdir(processes)) && !is_our_helper(entry->d_name)) continue;
    INSIST(entry && kill((pid_t)strtol(entry->d_name, NULL, 10), SIGKILL) == 0);
    if (processes) closedir(processes);
}

SCENARIO(helper_killed) {
    make_mistake();
    kill_helper();
    make_second_mistake();
    do_round(1);
}

static void write_own_file(int file) {
    INSIST(write(file, "mine", 4) == 4);
    make_second_mistake();
    do_round(1);
}

// With standard error closed, $OWN_FILE takes its number.
SCENARIO(opens_own_file) {
    const char *path = getenv("OWN_FILE");
    close(STDERR_FILENO);
    INSIST(path && open(path, O_WRONLY | O_CREAT, 0600) == STDERR_FILENO);
    write_own_file(STDERR_FILENO);
}

// As a server does that closes what it inherited, and opens many files, before it starts CUDA.
__attribute__((constructor)) static void reuse_every_file_number(void) {
    const char *path = getenv("MANY_TIMES_OPEN");
    for (int file = STDERR_FILENO + 1; path && file < MANY_FILES; file++) {
        close(file);
        INSIST(open(path, O_WRONLY | O_CREAT | O_APPEND, 0600) == file);
    }
}

SCENARIO(reuses_every_file_number) { write_own_file(MANY_FILES - 1); }

SCENARIO(out_of_file_numbers) {
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){64, 64});
    while (dup(STDIN_FILENO) >= 0) continue;
    mistakes_amid_work();
}

// Files can take no more than this, which is how a disk that fills up looks.
SCENARIO(files_cannot_grow) {
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){200, 200});
    mistakes_amid_work();
}
