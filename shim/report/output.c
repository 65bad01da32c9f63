#include "report/output.h"

#include "base/lock.h"
#include "options/options.h"
#include "report/helper.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <unistd.h>

#define FIRST_PROCESS_VARIABLE "CUDAGUARD_FIRST_PROCESS"

enum { NOT_STARTED = -2, LOST = -1, PATIENCE_MS = 60000, LINE_LIMIT = 4096 };

static int output = -1;
static int helper = NOT_STARTED;
static bool had_standard_error;
static bool color;
static char prefix[32] = "cudaguard";
static char message_storage[WIRE_LIMIT]; // Under LOCK_CHANNEL. Signal stacks are small.

static void name_process(void) {
    struct text text = text_in(prefix, sizeof prefix);
    text_add(&text, "cudaguard[%d]", getpid());
}

static bool is_rank(void) {
    static const char *const variables[] = {"RANK", "OMPI_COMM_WORLD_RANK", "PMI_RANK", "SLURM_STEP_ID"};
    FOR_EACH_ITEM (variable, variables) {
        if (getenv(*variable)) return true;
    }
    return false;
}

static bool claim_first_process(void) {
    TEXT(self, 16);
    text_add(&self, "%d", getpid());
    setenv(FIRST_PROCESS_VARIABLE, self.data, false);
    const char *first = getenv(FIRST_PROCESS_VARIABLE);
    return first && strcmp(first, self.data) == 0 && !is_rank();
}

static bool log_is_per_process(void) { return strstr(options.log_file, "%p") != NULL; }

static int open_log_file(int flags) {
    TEXT(path, PATH_MAX);
    for (const char *next = options.log_file; *next; next++) {
        if (starts_with(next, "%p")) {
            text_add(&path, "%d", getpid());
            next++;
        } else {
            text_add_bytes(&path, next, 1);
        }
    }
    if (!starts_with(path.data, "/dev/std")) flags |= O_NOFOLLOW;
    int file = open(path.data, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC | flags, 0600);
    if (file >= 0) return file_tucked_away(file);

    const char *reason = errno == ELOOP ? "it is a symbolic link" : strerror(errno);
    TEXT(complaint, PATH_MAX);
    text_add(&complaint, "%s: cannot write log_file ", prefix);
    text_add_untrusted(&complaint, path.data, path.length);
    text_add(&complaint, ": %s; using standard error\n", reason);
    if (had_standard_error) write_fully(STDERR_FILENO, complaint.data, complaint.length);
    return -1;
}

void output_start(void) {
    // If it is closed, the program's next open() takes its number, and that file is not ours.
    had_standard_error = fcntl(STDERR_FILENO, F_GETFD) >= 0;
    helper_locate();
    if (!claim_first_process()) {
        name_process();
    } else if (*options.log_file && !log_is_per_process()) {
        output = open_log_file(O_TRUNC); // Now, because its children append to the same file.
        if (output < 0) options.log_file[0] = '\0';
    }
}

void output_open(void) {
    HOLD(LOCK_CHANNEL);
    if (output < 0 && *options.log_file) output = open_log_file(log_is_per_process() ? O_TRUNC : 0);
    if (output < 0 && had_standard_error) output = file_tucked_away(dup(STDERR_FILENO));
    const char *no_color = getenv("NO_COLOR");
    color = options.color == COLOR_ALWAYS ||
            (options.color == COLOR_AUTO && isatty(output) && !(no_color && *no_color));
}

void output_after_fork(void) {
    if (helper >= 0) close(helper);
    if (output >= 0) close(output);
    helper = NOT_STARTED;
    output = -1;
    name_process();
}

const char *output_prefix(void) { return prefix; }

bool output_has_color(void) { return color; }

struct place output_mark(enum mark kind, const struct stack *stack) {
    struct place place;
    struct text text = text_in(place.text, sizeof place.text);
    text_add(&text, MARK_OPEN "%c%lx" MARK_CLOSE, kind, (uintptr_t)stack);
    return place;
}

static const struct stack *marked_stack(const char *payload) {
    static const struct stack unknown;
    const struct stack *stack = (const struct stack *)strtoull(payload, NULL, 16);
    return stack ? stack : &unknown;
}

static void add_frames(struct text *text, const struct stack *stack) {
    for (size_t i = 0; i < stack->depth; i++) text_add(text, "%lx,", stack->frames[i]);
    const struct script_line *script = stack->script;
    if (script)
        text_add(text, SCRIPT_SIGN "%lx %d\t%s\t%s", (uintptr_t)script, script->line, script->function,
                 script->path);
}

// Within the library a mark holds a stack's address. The helper needs its frames.
static void expand_for_helper(enum mark kind, const char *payload, size_t length, struct text *out) {
    text_add(out, MARK_OPEN "%c", kind);
    if (kind == MARK_PLACE || kind == MARK_QUOTE)
        add_frames(out, marked_stack(payload));
    else
        text_add_bytes(out, payload, length);
    text_add(out, MARK_CLOSE);
}

static void expand_without_helper(enum mark kind, const char *payload, size_t length, struct text *out) {
    if (kind == MARK_DISPLAY_PATH) text_add_bytes(out, payload, length);
    if (kind != MARK_PLACE && kind != MARK_QUOTE) return;
    const struct stack *stack = marked_stack(payload);
    text_add(out, kind == MARK_QUOTE ? "  --> 0x%lx\n" : "0x%lx", stack->depth ? stack->frames[0] : 0);
}

static void lose_helper(void) {
    if (helper >= 0) close(helper);
    helper = LOST;
    TEXT(notice, 256);
    text_add(&notice,
             "%s: places are bare addresses, because the cudaguard program is not beside the library or has "
             "ended\n",
             prefix);
    write_fully(output, notice.data, notice.length);
}

// Under LOCK_CHANNEL. `reply` is NULL for the kinds that get none.
static bool exchange(enum wire_kind kind, const struct text *message, void *reply, size_t reply_length) {
    if (helper == LOST || output < 0) return false;
    if (helper == NOT_STARTED) helper = helper_start(output);
    struct wire_header header;
    bool done =
        helper >= 0 && wire_send(helper, kind, message->data, message->length) &&
        (!reply || (wire_receive(helper, &header, sizeof header, PATIENCE_MS) &&
                    header.length == reply_length && wire_receive(helper, reply, reply_length, PATIENCE_MS)));
    if (!done) lose_helper();
    return done;
}

static void print(enum wire_kind kind, const char *marked) {
    HOLD(LOCK_CHANNEL);
    struct text message = text_in(message_storage, sizeof message_storage);
    // Plain text needs no helper, but must stay behind whatever a helper has yet to print.
    if (helper >= 0 || strstr(marked, MARK_OPEN)) {
        wire_expand(marked, &message, expand_for_helper);
        char acknowledgement;
        if (exchange(kind, &message, kind == WIRE_REPORT ? &acknowledgement : NULL, 0)) return;
    }
    message.length = 0;
    wire_expand(marked, &message, expand_without_helper);
    write_fully(output, message.data, message.length);
}

static void print_line(enum wire_kind kind, const char *format, va_list arguments) {
    TEXT(line, LINE_LIMIT);
    line.capacity--;
    text_add(&line, "%s: ", prefix);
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
    return exchange(kind, &(struct text){(char *)path, .length = strlen(path)}, reply, reply_length);
}

void output_copy_to(const char *path) { send_path(WIRE_COPY_TO, path, NULL, 0); }

bool output_ask_dump(const char *path, struct fault_site *site) {
    return send_path(WIRE_DUMP, path, site, sizeof *site) && site->readable;
}

bool output_ask_source(const struct stack *stack, const char *callee, struct source_call *source) {
    HOLD(LOCK_CHANNEL);
    struct text message = text_in(message_storage, sizeof message_storage);
    text_add(&message, "%s ", callee);
    add_frames(&message, stack);
    if (!exchange(WIRE_SOURCE, &message, source, sizeof *source)) source->count = 0;
    return source->count > 0;
}

// The first process to record takes the name itself, and later ones add their process number.
static bool create_recording(void) {
    TEXT(path, PATH_MAX);
    text_add(&path, "%s", options.record);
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
    struct text message = text_in(message_storage, sizeof message_storage);
    wire_expand(marked, &message, expand_for_helper);
    if (state == OPEN) exchange(WIRE_RECORD, &message, NULL, 0);
}
