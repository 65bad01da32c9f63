#include "report/channel.h"

#include "common/job.h"
#include "common/options.h"
#include "report/helper.h"
#include "report/standard_error.h"

#include <stdlib.h>
#include <unistd.h>

enum { PATIENCE_MS = 60000 };

_Static_assert(sizeof job <= WIRE_LIMIT && sizeof options <= WIRE_LIMIT, "each is sent as one message");

static enum { CLOSED, HELPER_NOT_STARTED, HELPER_RUNNING, HELPER_LOST } state;
static struct helper helper = {.socket = -1};
static int log_file = -1;

void channel_open(int log) {
    standard_error_remember();
    log_file = log;
    state = HELPER_NOT_STARTED;
}

bool channel_is_open(void) { return state != CLOSED; }

void channel_reap_helper(void) {
    if (!helper.parent) return;
    helper_stop(&helper);
    state = HELPER_LOST;
}

void channel_close(void) {
    helper_stop(&helper);
    standard_error_forget();
    state = CLOSED;
}

struct text channel_message(void) {
    static char storage[WIRE_LIMIT];
    return text_in(storage, sizeof storage);
}

static const struct stack *marked_stack(const char *payload) {
    static const struct stack unknown;
    const struct stack *stack = (const struct stack *)strtoull(payload, NULL, 16);
    return stack ? stack : &unknown;
}

void channel_add_frames(struct text *message, const struct stack *stack) {
    for (size_t i = 0; i < stack->depth; i++) text_add(message, "%lx,", stack->frames[i]);
    const struct script_line *script = stack->script;
    if (script)
        text_add(message, SCRIPT_SIGN "%lx %d\t%s\t%s", (uintptr_t)script, script->line, script->function,
                 script->path);
}

// Within the library a mark holds a stack's address. The helper needs its frames.
static void expand_for_helper(enum mark kind, const char *payload, size_t length, struct text *out) {
    text_add(out, MARK_OPEN "%c", kind);
    if (kind == MARK_PLACE || kind == MARK_QUOTE || kind == MARK_CALLERS)
        channel_add_frames(out, marked_stack(payload));
    else
        text_add_bytes(out, payload, length);
    text_add(out, MARK_CLOSE);
}

static void expand_without_helper(enum mark kind, const char *payload, size_t length, struct text *out) {
    if (kind == MARK_DISPLAY_PATH) text_add_bytes(out, payload, length);
    if (kind == MARK_LABEL) layout_add_label(out, payload, length, options.color == COLOR_ALWAYS);
    if (kind != MARK_PLACE && kind != MARK_QUOTE) return;
    const struct stack *stack = marked_stack(payload);
    text_add(out, kind == MARK_QUOTE ? "  --> 0x%lx\n" : "0x%lx", stack->depth ? stack->frames[0] : 0);
}

void channel_add_marked(struct text *message, const char *marked) {
    wire_expand(marked, message, expand_for_helper);
}

static void write_without_helper(const struct text *lines) {
    if (state == CLOSED) return;
    int standard_error = standard_error_borrow();
    struct outlet outlet = {standard_error, -1};
    if (log_file >= 0) outlet = (struct outlet){log_file, standard_error};
    outlet_write(&outlet, lines->data, lines->length);
    if (outlet.file != log_file) log_file = -1;
    standard_error_return();
}

static void lose_helper(void) {
    helper_stop(&helper);
    state = HELPER_LOST;
    TEXT(notice, 256);
    layout_add_prefix(&notice);
    text_add(&notice, "%s, because the cudaguard program is not beside the library or has ended\n",
             job_wants_findings()
                 ? "json, sarif, timeline and suppressions are off, and places are bare addresses"
                 : "places are bare addresses");
    write_without_helper(&notice);
}

static bool start_helper(void) {
    helper = helper_start(HELPER_COMMAND);
    state = HELPER_RUNNING;
    return helper.socket >= 0 && wire_send(helper.socket, WIRE_OPTIONS, &options, sizeof options) &&
           wire_send(helper.socket, WIRE_JOB, &job, sizeof job) &&
           (log_file < 0 || wire_send_file(helper.socket, WIRE_LOG_FILE, "", 0, log_file));
}

static bool send_message(enum wire_kind kind, const void *message, size_t length) {
    bool sent = wire_send_file(helper.socket, kind, message, length, standard_error_borrow());
    standard_error_return();
    return sent;
}

static bool receive_reply(void *reply, size_t length) {
    struct wire_header header;
    return wire_receive(helper.socket, &header, sizeof header, PATIENCE_MS) && header.length == length &&
           wire_receive(helper.socket, reply, length, PATIENCE_MS);
}

bool channel_ask(enum wire_kind kind, const void *message, size_t length, void *reply, size_t reply_length) {
    if (state == CLOSED || state == HELPER_LOST) return false;
    bool done = (state == HELPER_RUNNING || start_helper()) && send_message(kind, message, length) &&
                (!reply || receive_reply(reply, reply_length));
    if (!done) lose_helper();
    return done;
}

bool channel_ask_marked(enum wire_kind kind, const char *marked, void *reply, size_t reply_length) {
    struct text message = channel_message();
    channel_add_marked(&message, marked);
    return channel_ask(kind, message.data, message.length, reply, reply_length);
}

void channel_print(enum wire_kind kind, const char *marked) {
    // Plain text needs no helper, but must stay behind whatever a helper has yet to print.
    if ((state == HELPER_RUNNING || strstr(marked, MARK_OPEN)) &&
        channel_ask_marked(kind, marked, kind == WIRE_REPORT ? &(char){0} : NULL, 0))
        return;
    struct text message = channel_message();
    wire_expand(marked, &message, expand_without_helper);
    write_without_helper(&message);
}
