#include "report/timeline.h"

#include "base/lock.h"
#include "common/job.h"
#include "report/channel.h"
#include "report/timeline_batch.h"

enum { LONGEST_TEXT = 2048, ROOM_FOR_EVENT = 16384 };
// What a process that is killed can lose: the events of this long before its last one.
#define LONGEST_DELAY (50 * MILLISECOND)

static char storage[WIRE_LIMIT];
static struct text batch = {storage, sizeof storage, 0};
static uint64_t last_flush;
static const struct stack *described[4096]; // Stacks that the helper knows, by hash.

void timeline_flush(void) {
    if (!batch.length) return;
    channel_ask(WIRE_TIMELINE, batch.data, batch.length, NULL, 0);
    batch.length = 0;
    last_flush = clock_now();
}

void timeline_forget(void) {
    batch.length = 0;
    if (job.files[FILE_TIMELINE].use) memset(described, 0, sizeof described);
}

static void add_string(const char *text) {
    if (text) text_add_bytes(&batch, text, strnlen(text, LONGEST_TEXT));
    text_add_bytes(&batch, "", 1);
}

static void add_event(uint64_t time, uint64_t value, const char *track, const char *name,
                      const struct stack *at, const char *detail) {
    if (!job.files[FILE_TIMELINE].use) return;
    HOLD(LOCK_CHANNEL);
    struct wire_event event = {time, value, (uintptr_t)at};
    text_add_bytes(&batch, (const char *)&event, sizeof event);
    add_string(track);
    add_string(name);
    add_string(detail);
    const struct stack **slot = &described[hash_word(0, event.stack) % COUNT_OF(described)];
    if (at && *slot != at) channel_add_frames(&batch, *slot = at);
    add_string(NULL);
    if (batch.length > sizeof storage - ROOM_FOR_EVENT || clock_now() - last_flush > LONGEST_DELAY)
        timeline_flush();
}

void timeline_span(const char *track, const char *name, uint64_t start, uint64_t end, const struct stack *at,
                   const char *detail) {
    add_event(start, end > start ? end - start : 0, track, name, at, detail);
}

void timeline_counter(const char *name, uint64_t time, uint64_t value) {
    add_event(time, value, NULL, name, NULL, NULL);
}
