#include "tool/binary/machine.h"

#include "common/text.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

enum { PATIENCE_S = 30, LONGEST_ANSWER = 16384 };

unsigned read_version(const char *text) {
    char *end;
    unsigned long major = strtoul(text, &end, 10);
    if (*end != '.' || !isdigit((unsigned char)end[1])) return 0;
    unsigned long minor = strtoul(end + 1, NULL, 10);
    return major < 100 && minor < 100 ? (unsigned)(major * 100 + minor) : 0;
}

// False if the writer falls silent without closing, as nvidia-smi does on a hung GPU.
static bool read_all(int file, struct text *answer) {
    while (poll(&(struct pollfd){file, POLLIN, 0}, 1, PATIENCE_S * 1000) > 0) {
        char bytes[4096];
        ssize_t length = read(file, bytes, sizeof bytes);
        if (length <= 0) return true;
        text_add_bytes(answer, bytes, (size_t)length);
    }
    return false;
}

// Returns 0 or an errno.
static int start(char *const *command, pid_t *child, int *output) {
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0) return errno;
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDERR_FILENO);
    int error = posix_spawnp(child, command[0], &actions, NULL, command, environ);
    posix_spawn_file_actions_destroy(&actions);
    close(ends[1]);
    if (error) close(ends[0]);
    *output = ends[0];
    return error;
}

static void add_first_line(struct text *problem, const char *answer) {
    answer += strspn(answer, " \r\n");
    text_add(problem, "nvidia-smi says%s", *answer ? ": " : " nothing");
    text_add_untrusted(problem, answer, strcspn(answer, "\r\n"));
}

static bool ask(char *const *command, struct text *answer, struct text *problem) {
    pid_t child = 0;
    int output = -1;
    int error = start(command, &child, &output);
    if (error == ENOENT)
        text_add(problem, "nvidia-smi is not in PATH, so NVIDIA's driver is probably not installed");
    else if (error)
        text_add(problem, "cannot run nvidia-smi: %s", strerror(error));
    if (error) return false;

    bool finished = read_all(output, answer);
    close(output);
    if (!finished) {
        kill(child, SIGKILL); // Not waited for: it may be stuck in the kernel.
        text_add(problem, "nvidia-smi gave no answer in %d s", PATIENCE_S);
        return false;
    }
    int status = 0;
    waitpid(child, &status, 0);
    if (status != 0) add_first_line(problem, answer->data);
    return status == 0;
}

// "9.0, 580.95.05, NVIDIA H100". The name is last, since it may hold commas.
static void add_gpu(struct machine *machine, char *row) {
    unsigned capability = read_version(strsep(&row, ","));
    const char *driver = strsep(&row, ",");
    if (!capability || !row) return;
    driver += strspn(driver, " ");
    struct text version = text_in(machine->driver, sizeof machine->driver);
    text_add_untrusted(&version, driver, strlen(driver));

    struct gpu_model gpu = {.sm = capability / 100 * 10 + capability % 100};
    struct text name = text_in(gpu.name, sizeof gpu.name);
    row += strspn(row, " ");
    text_add_untrusted(&name, row, strlen(row));
    size_t i = 0;
    while (i < machine->model_count && strcmp(machine->models[i].name, gpu.name) != 0) i++;
    if (i == MOST_GPU_MODELS) return;
    if (i == machine->model_count) machine->models[machine->model_count++] = gpu;
    machine->models[i].count++;
}

// No query gives this number. It is in the heading of the plain output.
static unsigned ask_cuda_version(void) {
    TEXT(answer, LONGEST_ANSWER);
    TEXT(unused, 1);
    if (!ask((char *[]){"nvidia-smi", NULL}, &answer, &unused)) return 0;
    const char *label = strstr(answer.data, "CUDA ");
    const char *colon = label ? strchr(label, ':') : NULL;
    return colon ? read_version(colon + 1) : 0;
}

void machine_ask(struct machine *machine) {
    *machine = (struct machine){0};
    struct text problem = text_in(machine->problem, sizeof machine->problem);
    TEXT(answer, LONGEST_ANSWER);
    char *query[] = {"nvidia-smi", "--query-gpu=compute_cap,driver_version,name", "--format=csv,noheader",
                     NULL};
    if (!ask(query, &answer, &problem)) return;
    add_first_line(&problem, answer.data);
    for (char *rest = answer.data; rest;) add_gpu(machine, strsep(&rest, "\r\n"));
    if (machine->model_count) machine->cuda = ask_cuda_version();
}
