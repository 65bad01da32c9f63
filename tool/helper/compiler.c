#include "tool/helper/compiler.h"

#include "common/text.h"
#include "tool/base/files.h"

#include <errno.h>
#include <libiberty/libiberty.h>
#include <pthread.h>
#include <spawn.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

// The program that compiler/main.c makes.
static const unsigned char compiler_program[] = {
#include "ptx_compiler.inc"
};

static int program = -1;

static int file_in_memory(const void *bytes, size_t size, unsigned flags) {
    int file = memfd_create("cudaguard", MFD_CLOEXEC | flags);
    if (file < 0 || write_fully(file, bytes, size)) return file;
    close(file);
    return -1;
}

// Since Linux 6.3 a system may want to be told that the file will be run. Earlier ones refuse the flag.
static void unpack_program(void) {
    enum { EXECUTABLE = 0x10 };
    program = file_in_memory(compiler_program, sizeof compiler_program, EXECUTABLE);
    if (program < 0) program = file_in_memory(compiler_program, sizeof compiler_program, 0);
}

// Returns 0 or an error number.
static int run(int input, int output, const char *options, const char *library_path, int *status) {
    TEXT(path, 64);
    text_add(&path, "/proc/self/fd/%d", program);
    char *command = concat("cudaguard-compiler ", options, NULL);
    char **arguments = buildargv(command);
    char *environment[] = {concat("LD_LIBRARY_PATH=", library_path, NULL), NULL};
    posix_spawn_file_actions_t files;
    posix_spawn_file_actions_init(&files);
    posix_spawn_file_actions_adddup2(&files, input, STDIN_FILENO);
    posix_spawn_file_actions_adddup2(&files, output, STDOUT_FILENO);
    pid_t child;
    int error = posix_spawn(&child, path.data, &files, NULL, arguments, environment);
    if (!error && waitpid(child, status, 0) < 0) error = errno;
    posix_spawn_file_actions_destroy(&files);
    free(environment[0]);
    freeargv(arguments);
    free(command);
    return error;
}

struct compilation compiler_run(const char *ptx, const char *options, const char *library_path) {
    static pthread_once_t unpacked = PTHREAD_ONCE_INIT;
    pthread_once(&unpacked, unpack_program);
    int input = file_in_memory(ptx, strlen(ptx) + 1, 0);
    int output = file_in_memory("", 0, 0);
    int status = 0;
    int error =
        program < 0 || input < 0 || output < 0 ? errno : run(input, output, options, library_path, &status);
    struct compilation result = {COMPILER_FAILED};
    if (!error && WIFEXITED(status)) result.bytes = file_read_all(output, &result.size);
    if (result.bytes && WEXITSTATUS(status) <= COMPILER_MISSING) result.status = WEXITSTATUS(status);
    if (error) result.status = COMPILER_MISSING;
    if (!result.bytes) result.bytes = xstrdup(error ? strerror(error) : "it crashed");
    close(input);
    close(output);
    return result;
}
