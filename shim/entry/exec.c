// exec() ends the checked program but not its process. So the summary comes first, and the exit status
// that it calls for is passed on in the environment.
#include "common/job.h"
#include "entry/next_function.h"
#include "entry/process.h"
#include "report/helper.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

struct execution {
    enum { BY_PATH, BY_SEARCH, BY_FILE, BY_FOLDER } form;
    const char *path;
    char *const *arguments, *const *environment;
    int file, flags;
};

static int forward(const struct execution *execution);

static bool is_program(const char *path) {
    struct stat status;
    return access(path, X_OK) == 0 && stat(path, &status) == 0 && S_ISREG(status.st_mode);
}

static bool is_on_search_path(const char *name) {
    const char *folders = getenv("PATH");
    for (const char *folder = folders ? folders : "/bin:/usr/bin";; folder++) {
        int length = (int)strcspn(folder, ":");
        TEXT(path, PATH_MAX);
        text_add(&path, "%.*s%s%s", length, folder, length ? "/" : "", name);
        if (is_program(path.data)) return true;
        folder += length;
        if (!*folder) return false;
    }
}

// Python tries each folder of PATH in turn, and other programs try a tool that may be missing.
static bool is_sure_to_fail(const struct execution *execution) {
    if (execution->form == BY_SEARCH && !strchr(execution->path, '/'))
        return !is_on_search_path(execution->path);
    return execution->form <= BY_SEARCH && !is_program(execution->path);
}

static size_t count_words(char *const *words) {
    size_t count = 0;
    while (words && words[count]) count++;
    return count;
}

// `start` is "NAME=". Returns the value that it had, or "".
static const char *drop_variable(char **environment, const char *start) {
    const char *value = "";
    char **kept = environment;
    for (; *environment; environment++) {
        if (starts_with(*environment, start))
            value = *environment + strlen(start);
        else
            *kept++ = *environment;
    }
    *kept = NULL;
    return value;
}

static void append_variable(char **environment, char *variable) {
    size_t count = count_words(environment);
    environment[count] = variable;
    environment[count + 1] = NULL;
}

// Only our library can change the next program's exit status.
static void keep_preload(char **environment, struct text *variable) {
    const char *others = drop_variable(environment, "LD_PRELOAD=");
    const char *ours = strstr(others, base_name(helper_library_path())) ? "" : helper_library_path();
    text_add(variable, "LD_PRELOAD=%s%s%s", ours, *ours && *others ? ":" : "", others);
    append_variable(environment, variable->data);
}

// Not inlined, so that a vfork() child on a small stack never pays for the arrays.
__attribute__((noinline)) static int finish_and_forward(struct execution execution) {
    if (is_sure_to_fail(&execution)) return forward(&execution);
    int status = process_before_exec();
    size_t count = count_words(execution.environment);
    char *environment[count + 3];
    for (size_t i = 0; i <= count; i++) environment[i] = i < count ? execution.environment[i] : NULL;
    TEXT(handover, 64);
    TEXT(preload, 2 * PATH_MAX);
    job_add_handover(&handover, status);
    drop_variable(environment, HANDOVER_VARIABLE "=");
    append_variable(environment, handover.data);
    if (status) keep_preload(environment, &preload);
    execution.environment = environment;
    int result = forward(&execution);
    int error = errno;
    process_after_failed_exec();
    errno = error;
    return result;
}

static int execute(struct execution execution) {
    return process_has_results() ? finish_and_forward(execution) : forward(&execution);
}

WRAPPER(int, execve, (const char *path, char *const *arguments, char *const *environment)) {
    return execute((struct execution){BY_PATH, path, arguments, environment});
}

WRAPPER(int, execvpe, (const char *name, char *const *arguments, char *const *environment)) {
    return execute((struct execution){BY_SEARCH, name, arguments, environment});
}

WRAPPER(int, fexecve, (int file, char *const *arguments, char *const *environment)) {
    return execute((struct execution){BY_FILE, NULL, arguments, environment, file});
}

WRAPPER(int, execveat,
        (int folder, const char *path, char *const *arguments, char *const *environment, int flags)) {
    return execute((struct execution){BY_FOLDER, path, arguments, environment, folder, flags});
}

WRAPPER(int, execv, (const char *path, char *const *arguments)) {
    return process_has_results() ? wrap_execve(path, arguments, environ) : NEXT(execv)(path, arguments);
}

WRAPPER(int, execvp, (const char *name, char *const *arguments)) {
    return process_has_results() ? wrap_execvpe(name, arguments, environ) : NEXT(execvp)(name, arguments);
}

static int forward(const struct execution *execution) {
    char *const *arguments = execution->arguments;
    char *const *environment = execution->environment;
    switch (execution->form) {
    case BY_PATH: return NEXT(execve)(execution->path, arguments, environment);
    case BY_SEARCH: return NEXT(execvpe)(execution->path, arguments, environment);
    case BY_FILE: return NEXT(fexecve)(execution->file, arguments, environment);
    case BY_FOLDER: break; // glibc has had a function for this only since 2.34.
    }
    return (int)syscall(SYS_execveat, execution->file, execution->path, arguments, environment,
                        execution->flags);
}

// Makes `arguments` from a list that ends in NULL, and leaves `rest` after it.
#define COLLECT_ARGUMENTS(first)                                                                             \
    va_list rest;                                                                                            \
    size_t count = 0;                                                                                        \
    va_start(rest, first);                                                                                   \
    for (const char *word = first; word; word = va_arg(rest, char *)) count++;                               \
    va_end(rest);                                                                                            \
    char *arguments[count + 1];                                                                              \
    va_start(rest, first);                                                                                   \
    for (size_t i = 0; i <= count; i++) arguments[i] = i ? va_arg(rest, char *) : first

WRAPPER(int, execl, (const char *path, char *first, ...)) {
    COLLECT_ARGUMENTS(first);
    va_end(rest);
    return wrap_execv(path, arguments);
}

WRAPPER(int, execlp, (const char *name, char *first, ...)) {
    COLLECT_ARGUMENTS(first);
    va_end(rest);
    return wrap_execvp(name, arguments);
}

WRAPPER(int, execle, (const char *path, char *first, ...)) {
    COLLECT_ARGUMENTS(first);
    char *const *environment = va_arg(rest, char *const *);
    va_end(rest);
    return wrap_execve(path, arguments, environment);
}
