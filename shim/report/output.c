#include "report/output.h"

#include "base/lock.h"
#include "common/job.h"
#include "common/layout.h"
#include "common/options.h"
#include "report/channel.h"
#include "report/helper.h"
#include "report/standard_error.h"
#include "report/timeline_batch.h"

#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

enum { LINE_LIMIT = 4096 };

static int log_file = -1;
static struct stat early_log;

static int open_log_file(int flags) {
    struct job_file *log = &job.files[FILE_LOG];
    if (!starts_with(log->path, "/dev/std")) flags |= O_NOFOLLOW;
    int file = open(log->path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC | flags, 0600);
    if (file >= 0) return file_move_high(file);

    TEXT(complaint, PATH_MAX);
    layout_add_refusal(&complaint, "log_file", log->path, errno);
    text_add(&complaint, "; using standard error\n");
    if (standard_error_exists()) write_fully(STDERR_FILENO, complaint.data, complaint.length);
    log->use = USE_NONE;
    return -1;
}

// Done as the process starts, because its children add to the same files, and because a wrong suppression
// must stop the run.
static void prepare_claimed_files(void) {
    bool any = false;
    for (enum job_file_kind kind = FILE_JSON; kind < FILE_KIND_COUNT; kind++)
        any |= job.files[kind].use == USE_CLAIMED;
    if (!any) return;
    HOLD(LOCK_CHANNEL);
    bool usable[FILE_KIND_COUNT];
    channel_open(-1);
    bool answered = channel_ask(WIRE_PREPARE, "", 0, usable, sizeof usable);
    channel_close();
    if (answered && !usable[FILE_SUPPRESSIONS]) _Exit(EXIT_BAD_OPTIONS);
    for (enum job_file_kind kind = FILE_JSON; kind < FILE_KIND_COUNT; kind++)
        if (!answered || !usable[kind]) job.files[kind].use = USE_NONE;
}

void output_start(void) {
    standard_error_start();
    helper_locate();
    job_join();
    prepare_claimed_files();
    if (job.files[FILE_LOG].use == USE_CLAIMED) log_file = open_log_file(O_TRUNC);
    if (log_file >= 0) fstat(log_file, &early_log);
}

// Until it starts CUDA, a program may close every file, and give our number to one of its own.
static void forget_log_if_closed(void) {
    struct stat now;
    if (log_file >= 0 && !channel_is_open() &&
        (fstat(log_file, &now) != 0 || now.st_dev != early_log.st_dev || now.st_ino != early_log.st_ino))
        log_file = -1;
}

static void announce_start(void) {
    if (job_wants_findings()) channel_ask(WIRE_START, "", 0, &(char){0}, 0);
}

void output_open(void) {
    HOLD(LOCK_CHANNEL);
    if (channel_is_open()) return;
    forget_log_if_closed();
    if (log_file < 0 && job.files[FILE_LOG].use)
        log_file = open_log_file(job_starts_own_file(FILE_LOG) ? O_TRUNC : 0);
    layout_settle_color(log_file >= 0 ? log_file : STDERR_FILENO);
    channel_open(log_file);
    announce_start();
}

void output_after_fork(void) {
    forget_log_if_closed();
    channel_close();
    if (log_file >= 0) close(log_file);
    log_file = -1;
    job_after_fork();
    timeline_forget();
}

void output_resume(void) {
    HOLD(LOCK_CHANNEL);
    announce_start();
}

void output_end(void) {
    HOLD(LOCK_CHANNEL);
    channel_reap_helper();
}

struct place output_mark(enum mark kind, const struct stack *stack) {
    struct place place;
    struct text text = text_in(place.text, sizeof place.text);
    text_add(&text, MARK_OPEN "%c%lx" MARK_CLOSE, kind, (uintptr_t)stack);
    return place;
}

static void print(enum wire_kind kind, const char *marked) {
    HOLD(LOCK_CHANNEL);
    channel_print(kind, marked);
}

static void print_line(enum wire_kind kind, const char *format, va_list arguments) {
    TEXT(line, LINE_LIMIT);
    line.capacity--;
    layout_add_prefix(&line);
    text_add_list(&line, format, arguments);
    line.capacity++;
    text_add(&line, "\n");
    print(kind, line.data);
}

void output_log(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    print_line(WIRE_LOG, format, arguments);
    va_end(arguments);
}

void output_line(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    print_line(WIRE_REPORT, format, arguments);
    va_end(arguments);
}

void output_report(const char *marked) { print(WIRE_REPORT, marked); }

static bool send_path(enum wire_kind kind, const char *path, void *reply, size_t reply_length) {
    HOLD(LOCK_CHANNEL);
    return channel_ask(kind, path, strlen(path), reply, reply_length);
}

void output_copy_to(const char *path) { send_path(WIRE_COPY_TO, path, NULL, 0); }

bool output_ask_dump(const char *path, struct fault_site *site) {
    return send_path(WIRE_DUMP, path, site, sizeof *site) && site->readable;
}

bool output_ask_layout(int image, unsigned sm, const char *kernel, struct parameter_layout *layout) {
    HOLD(LOCK_CHANNEL);
    struct text message = channel_message();
    text_add(&message, "%u /proc/%d/fd/%d %s", sm, getpid(), image, kernel);
    return channel_ask(WIRE_LAYOUT, message.data, message.length, layout, sizeof *layout) && layout->known;
}

bool output_ask_source(const struct stack *stack, const char *callee, struct source_call *source) {
    HOLD(LOCK_CHANNEL);
    struct text message = channel_message();
    text_add(&message, "%s ", callee);
    channel_add_frames(&message, stack);
    if (!channel_ask(WIRE_SOURCE, message.data, message.length, source, sizeof *source)) source->count = 0;
    return source->count > 0;
}

// The first process to record takes the name itself, and later ones add their process number.
static bool create_recording(void) {
    TEXT(path, PATH_MAX);
    job_add_file_name(&path, options.record);
    int flags = O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC;
    int file = open(path.data, flags, 0600);
    if (file < 0 && errno == EEXIST) {
        text_add(&path, ".%d", getpid());
        file = open(path.data, flags, 0600);
        if (file >= 0) output_log("the recording's name is taken, so this process adds .%d to it", getpid());
    }
    if (file < 0) {
        output_line("cannot create the recording: %s", strerror(errno));
        return false;
    }
    write_fully(file, RECORDING_HEADER "\n", sizeof RECORDING_HEADER);
    close(file);
    char full[PATH_MAX];
    return realpath(path.data, full) && send_path(WIRE_RECORD_TO, full, NULL, 0);
}

void output_record(const char *marked) {
    static _Atomic pid_t recorder;
    static _Atomic enum { CREATING, OPEN, FAILED } state;
    if (atomic_exchange(&recorder, getpid()) != getpid()) state = create_recording() ? OPEN : FAILED;
    while (state == CREATING) sleep_for(MILLISECOND);
    HOLD(LOCK_CHANNEL);
    if (state == OPEN) channel_ask_marked(WIRE_RECORD, marked, NULL, 0);
}
