#include "report/publication.h"

#include "base/lock.h"
#include "common/job.h"
#include "report/channel.h"
#include "report/timeline_batch.h"

static void add_line(struct text *message, const char *marked) {
    size_t start = message->length;
    channel_add_marked(message, marked);
    for (char *line_break; (line_break = strchr(message->data + start, '\n'));) *line_break = ' ';
    text_add(message, "\n");
}

struct suppression_result publication_submit(const struct finding_text *finding) {
    struct suppression_result result = {0};
    if (!job_wants_findings()) return result;
    HOLD(LOCK_CHANNEL);
    timeline_flush();
    struct text message = channel_message();
    const char *const lines[] = {finding->severity, finding->rule, finding->kernel, finding->site,
                                 finding->title};
    FOR_EACH_ITEM (line, lines) {
        add_line(&message, *line);
    }
    channel_add_marked(&message, finding->body);
    channel_ask(WIRE_FINDING, message.data, message.length, &result, sizeof result);
    return result;
}

void publication_add_note(const char *marked) {
    if (!job_wants_findings()) return;
    HOLD(LOCK_CHANNEL);
    channel_ask_marked(WIRE_NOTE, marked, NULL, 0);
}

void publication_close(const struct totals *totals, const char *const *caveats, size_t caveat_count) {
    if (!job_wants_findings()) return;
    HOLD(LOCK_CHANNEL);
    timeline_flush();
    struct text message = channel_message();
    text_add_bytes(&message, (const char *)totals, sizeof *totals);
    for (size_t i = 0; i < caveat_count; i++) add_line(&message, caveats[i]);
    channel_ask(WIRE_SUMMARY, message.data, message.length, &(char){0}, 0);
}
