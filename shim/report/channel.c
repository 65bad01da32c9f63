#include "report/channel.h"

#include "common/job.h"
#include "common/options.h"
#include "report/helper.h"

#include <stdlib.h>
#include <unistd.h>

enum { NOT_STARTED = -2, LOST = -1, PATIENCE_MS = 60000 };

_Static_assert(sizeof job <= WIRE_LIMIT && sizeof options <= WIRE_LIMIT, "each is sent as one message");

static struct outlet outlet = {-1, -1};
static int helper = NOT_STARTED;

void channel_aim(const struct outlet *target) { outlet = *target; }

bool channel_is_aimed(void) { return outlet.file >= 0; }

void channel_close(void) {
    if (helper >= 0) close(helper);
    helper = NOT_STARTED;
    outlet = (struct outlet){-1, -1};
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
    if (kind == MARK_PLACE || kind == MARK_QUOTE)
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

static void lose_helper(void) {
    if (helper >= 0) close(helper);
    helper = LOST;
    TEXT(notice, 256);
    layout_add_prefix(&notice);
    text_add(&notice, "%s, because the cudaguard program is not beside the library or has ended\n",
             job_wants_findings()
                 ? "json, sarif, timeline and suppressions are off, and places are bare addresses"
                 : "places are bare addresses");
    outlet_write(&outlet, notice.data, notice.length);
}

static bool start_helper(void) {
    helper = helper_start(outlet.file, outlet.spare >= 0 ? outlet.spare : outlet.file);
    return helper >= 0 && wire_send(helper, WIRE_OPTIONS, &options, sizeof options) &&
           wire_send(helper, WIRE_JOB, &job, sizeof job);
}

bool channel_ask(enum wire_kind kind, const void *message, size_t length, void *reply, size_t reply_length) {
    if (helper == LOST || !channel_is_aimed()) return false;
    struct wire_header header;
    bool done =
        (helper >= 0 || start_helper()) && wire_send(helper, kind, message, length) &&
        (!reply || (wire_receive(helper, &header, sizeof header, PATIENCE_MS) &&
                    header.length == reply_length && wire_receive(helper, reply, reply_length, PATIENCE_MS)));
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
    if ((helper >= 0 || strstr(marked, MARK_OPEN)) &&
        channel_ask_marked(kind, marked, kind == WIRE_REPORT ? &(char){0} : NULL, 0))
        return;
    struct text message = channel_message();
    wire_expand(marked, &message, expand_without_helper);
    outlet_write(&outlet, message.data, message.length);
}
