#include "tool/commands/trial.h"

#include "common/environment.h"
#include "common/job.h"
#include "common/options.h"
#include "common/unchecked.h"
#include "tool/commands/run.h"
#include "tool/formats/entry_file.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/personality.h>
#include <sys/wait.h>
#include <unistd.h>

#define LONGEST_KEPT (16 * MIB)
enum { POLL_MS = 10, SLOWDOWN_ALLOWED = 20, PROGRESS_WIDTH = 72 };

static char folder[PATH_MAX - 32];
static char **command;
static const char *base_settings;
static unsigned runs;
static uint64_t first_duration;
static volatile sig_atomic_t stop_signal;

static void note_stop(int number) { stop_signal = number; }

bool trials_begin(char **program, const char *settings) {
    const char *temporary = getenv("TMPDIR");
    struct text name = text_in(folder, sizeof folder);
    text_add(&name, "%s/cudaguard-hunt-XXXXXX",
             temporary && *temporary == '/' && !strchr(temporary, ',') ? temporary : "/tmp");
    command = program;
    base_settings = settings;
    if (!mkdtemp(folder)) return !complain(EXIT_FAILURE, "cannot create ", folder, strerror(errno));
    variable_set(SHARED_FOLDER_VARIABLE, folder);
    sigaction(SIGINT, &(struct sigaction){.sa_handler = note_stop}, NULL);
    sigaction(SIGTERM, &(struct sigaction){.sa_handler = note_stop}, NULL);
    return true;
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *walk) {
    (void)status, (void)type, (void)walk;
    return remove(path);
}

void trials_end(void) { nftw(folder, remove_entry, 4, FTW_DEPTH | FTW_PHYS); }

static int open_in_folder(const char *name, unsigned run, int flags) {
    TEXT(path, PATH_MAX);
    text_add(&path, "%s/%s-%u", folder, name, run);
    return open(path.data, flags | O_CREAT | O_CLOEXEC, 0600);
}

static char *read_back(int file) {
    char *text = calloc(1, LONGEST_KEPT + 1);
    if (!text) abort();
    ssize_t length = pread(file, text, LONGEST_KEPT, 0);
    for (char *zero = text; length > 0 && (zero = memchr(zero, 0, (size_t)(text + length - zero)));)
        *zero = 1;
    close(file);
    return text;
}

// Copies what is there to be read. False at the end of the input.
static bool pass_on(int from, int to, int copy) {
    char bytes[PIPE_BUF];
    ssize_t length = read(from, bytes, sizeof bytes);
    if (length > 0) write_fully(to, bytes, (size_t)length);
    if (length > 0 && copy >= 0) write_fully(copy, bytes, (size_t)length);
    return length > 0 || (length < 0 && errno == EINTR);
}

struct plumbing {
    int input, output, log;   // Files in the folder.
    int to_child, from_child; // Pipes, in the first run only.
};

static bool is_ready(int file, short events, int patience_ms) {
    return file >= 0 && poll(&(struct pollfd){file, events, 0}, 1, patience_ms) > 0;
}

// True if anything moved.
static bool relay(struct plumbing *pipes) {
    bool moved = false;
    if (is_ready(pipes->to_child, POLLOUT, 0) && is_ready(STDIN_FILENO, POLLIN, 0) &&
        !(moved = pass_on(STDIN_FILENO, pipes->to_child, pipes->input))) {
        close(pipes->to_child);
        pipes->to_child = -1;
    }
    moved |=
        is_ready(pipes->from_child, POLLIN, 0) && pass_on(pipes->from_child, STDOUT_FILENO, pipes->output);
    return pass_on(pipes->log, STDERR_FILENO, -1) || moved;
}

// Takes the place of the last such line. "" clears it.
static void show_progress(const char *line) {
    if (isatty(STDERR_FILENO)) (void)fprintf(stderr, "\r%-*s\r", PROGRESS_WIDTH, line);
}

static void await_child(pid_t child, struct plumbing *pipes, struct trial *trial) {
    // A change can turn a wrong result into an endless loop.
    uint64_t time_limit = 10 * SECOND + SLOWDOWN_ALLOWED * first_duration;
    uint64_t start = clock_now();
    uint64_t seconds_shown = 0;
    for (bool told = false; waitpid(child, &trial->wait_status, WNOHANG) == 0;) {
        uint64_t elapsed = clock_now() - start;
        trial->cut_short = runs > 1 && elapsed > time_limit;
        if (trial->cut_short || (stop_signal && !told))
            told = kill(child, trial->cut_short ? SIGKILL : stop_signal) == 0;
        if (runs > 1 && elapsed / SECOND > seconds_shown) {
            TEXT(line, PROGRESS_WIDTH);
            seconds_shown = elapsed / SECOND;
            text_add(&line, "cudaguard: hunt: %lu s so far; run 1 took %lu s", seconds_shown,
                     (first_duration + SECOND - 1) / SECOND);
            show_progress(line.data);
        }
        if (runs > 1 || !relay(pipes)) sleep_for(POLL_MS * MILLISECOND);
    }
    if (seconds_shown) show_progress("");
    if (runs == 1) first_duration = clock_now() - start;
    if (pipes->to_child >= 0) close(pipes->to_child);
    pipes->to_child = -1;
    while (runs == 1 && relay(pipes)) continue;
}

static _Noreturn void be_child(int input, int output, const char *settings) {
    // With the same addresses in each run, pointers that the program stores or prints compare equal.
    personality(ADDR_NO_RANDOMIZE);
    dup2(input, STDIN_FILENO);
    dup2(output, STDOUT_FILENO);
    if (runs > 1) dup2(open("/dev/null", O_WRONLY | O_CLOEXEC), STDERR_FILENO);
    _exit(become_program(command, settings));
}

static void read_summaries(struct trial *trial) {
    size_t index;
    json_t *entry;
    json_array_foreach(trial->entries, index, entry) {
        trial->cut_short |= json_is_true(json_object_get(entry, "incomplete"));
        const json_t *caveats = json_object_get(entry, "caveats");
        for (size_t i = 0; i < json_array_size(caveats); i++) {
            const char *caveat = json_string_value(json_array_get(caveats, i));
            trial->missed_values |= caveat && starts_with(caveat, VALUES_CAVEAT);
        }
    }
}

void trial_run(struct trial *trial, const char *more_settings, bool recorded) {
    *trial = (struct trial){0};
    runs++;
    struct text recording = text_in(trial->recording, sizeof trial->recording);
    if (recorded) text_add(&recording, "%s/recording-%u", folder, runs);
    TEXT(settings, OPTIONS_LIMIT + 1);
    TEXT(json, PATH_MAX);
    TEXT(unchecked, PATH_MAX);
    text_add(&json, "%s/json-%u", folder, runs);
    text_add(&unchecked, "%s/unchecked-%u", folder, runs);
    variable_set(UNCHECKED_FILE_VARIABLE, unchecked.data);
    // Fresh memory must hold the same in the runs that are compared, or reads of it would pass for races.
    if (runs == 1)
        text_add(&settings, "%s,%s", more_settings, base_settings);
    else
        text_add(
            &settings,
            "fill=nan,%s,instrument=off,%s,ignore_fill=1,record=%s,json=%s,sarif=,timeline=,require_cuda=0",
            base_settings, more_settings, trial->recording, json.data);
    text_add(&settings, ",log_file=%s/log-%u", folder, runs);

    struct plumbing pipes = {open_in_folder("input", 1, O_RDWR), open_in_folder("output", runs, O_RDWR),
                             open_in_folder("log", runs, O_RDONLY), -1, -1};
    int input[2] = {pipes.input, -1};
    int output[2] = {-1, pipes.output};
    bool piped = runs > 1 || (pipe2(input, O_CLOEXEC) == 0 && pipe2(output, O_CLOEXEC) == 0);
    pid_t child = piped ? fork() : -1;
    if (child == 0) be_child(input[0], output[1], settings.data);
    if (child < 0) {
        complain(EXIT_FAILURE, "cannot start ", command[0], strerror(errno));
        trials_end();
        exit(EXIT_FAILURE);
    }
    if (runs == 1) {
        close(input[0]);
        close(output[1]);
    }
    pipes.to_child = input[1];
    pipes.from_child = output[0];
    await_child(child, &pipes, trial);
    close(pipes.input);
    trial->output = read_back(pipes.output);
    trial->log = read_back(pipes.log);
    char *kinds = read_back(open_in_folder("unchecked", runs, O_RDONLY));
    for (const char *each = kinds; *each; each++) trial->unchecked |= (unsigned char)*each;
    free(kinds);
    trial->cut_short |= !trial->unchecked;
    trial->entries = json_array();
    TEXT(problem, 256); // A run that left no file found nothing.
    if (runs > 1) entry_file_read(json.data, trial->entries, &problem);
    read_summaries(trial);
    if (!stop_signal) return;
    trials_end();
    exit(128 + stop_signal);
}
