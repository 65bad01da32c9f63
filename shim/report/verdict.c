#include "report/verdict.h"

#include "base/debugger.h"
#include "base/lock.h"
#include "common/options.h"
#include "report/summary.h"

#include <pthread.h>
#include <stdatomic.h>

// A program that has done this much work for this long without asking is not going to ask.
enum { PATIENCE_CALLS = 100 };
#define PATIENCE (2 * SECOND)

enum stage { EMPTY, RECOVERED, READ, UNKNOWN, UNREAD }; // In the order that slots are given up.

static struct held {
    enum stage stage;
    held_id id;
    int status;
    pthread_t thread;
    uint64_t since;
    size_t progress;
    size_t repeats;
    struct finding finding;
} slots[32];

static held_id last_id;
static atomic_bool any_open; // Some slot is READ or UNREAD.

static void release(struct held *held, const char *evidence) {
    finding_note(&held->finding, "%s", evidence);
    finding_print(&held->finding);
    for (size_t i = 0; i < held->repeats; i++)
        finding_counted_as_repeat(held->finding.rule, held->finding.site);
    held->stage = EMPTY;
}

static void release_unread(struct held *held) { release(held, "the program went on without checking"); }

static struct held *oldest_at(enum stage stage) {
    struct held *oldest = NULL;
    FOR_EACH_ITEM (held, slots) {
        if (held->stage == stage && (!oldest || held->id < oldest->id)) oldest = held;
    }
    return oldest;
}

static void release_all_unread(void) {
    for (struct held *held; (held = oldest_at(UNREAD));) release_unread(held);
}

void verdict_break(const char *reason, const struct stack *at) {
    static atomic_flag told = ATOMIC_FLAG_INIT;
    if (debugger_is_attached()) {
        output_line("stopping for %s, at %s; the program's own frame is a few steps `up`", reason, PLACE(at));
        debugger_stop();
    } else if (!atomic_flag_test_and_set(&told)) {
        output_line("break is set, but no debugger is attached, so the program goes on");
    }
}

bool verdict_wants_halt(void) { return options.halt_on_error && findings_counted(SEVERITY_ERROR); }

bool report(const struct finding *finding) {
    if (!finding->device_line && finding_counted_as_repeat(finding->rule, finding->site)) return false;

    bool printed;
    {
        HOLD(LOCK_HELD);
        if (finding->severity == SEVERITY_ERROR) release_all_unread();
        printed = finding_print(finding);
    }
    if (printed && options.breaks.at_findings) verdict_break("the finding above", finding->site);

    return printed;
}

static void list_unjudged(struct held *held) {
    summary_caveat("not judged, as the program may have handled it: %s, at %s", held->finding.title,
                   PLACE(held->finding.site));
    held->stage = EMPTY;
}

static struct held *slot_for(const struct finding *finding, enum stage stage) {
    FOR_EACH_ITEM (held, slots) {
        if (held->stage == EMPTY || held->finding.rule != finding->rule ||
            held->finding.site != finding->site)
            continue;
        held->repeats = held->stage == UNREAD && stage == UNREAD ? held->repeats + 1 : 0;
        return held;
    }
    struct held *held = NULL;
    for (enum stage given_up = EMPTY; !held; given_up++) held = oldest_at(given_up);
    if (held->stage == UNKNOWN) list_unjudged(held);
    if (held->stage == UNREAD) release_unread(held);
    held->repeats = 0;
    return held;
}

static held_id hold(const struct finding *finding, int status, enum attention attention, bool *is_new) {
    static const enum stage stages[] = {
        [ATTENTION_NONE] = UNREAD, [ATTENTION_UNKNOWN] = UNKNOWN, [ATTENTION_PAID] = READ};
    HOLD(LOCK_HELD);
    struct held *held = slot_for(finding, stages[attention]);
    *is_new = held->stage == EMPTY;
    if (held->repeats == 0)
        *held = (struct held){stages[attention], ++last_id,   status,
                              pthread_self(),    clock_now(), .finding = *finding};
    any_open = true;
    return held->id;
}

// By the time that a failure is judged, its call is long gone. So the debugger stops for it now.
held_id verdict_hold(const struct finding *finding, int status, enum attention attention) {
    bool is_new;
    held_id id = hold(finding, status, attention, &is_new);
    if (!is_new || !options.breaks.at_findings) return id;
    TEXT(reason, sizeof finding->title + 64);
    text_add(&reason, "a failure that the program may yet handle (%s)", finding->title);
    verdict_break(reason.data, finding->site);
    return id;
}

void verdict_error_read(int status) {
    HOLD(LOCK_HELD);
    FOR_EACH_ITEM (held, slots) {
        // The last error outlives a recovery, and a later check can still trip over it.
        bool concerned = held->stage == RECOVERED ? held->status == status : held->stage != EMPTY;
        if (!concerned || held->status == NOT_A_LAST_ERROR || !pthread_equal(held->thread, pthread_self()))
            continue;
        held->stage = READ;
        held->since = clock_now();
        any_open = true;
    }
}

void verdict_progress(void) {
    if (!any_open) return;
    HOLD(LOCK_HELD);
    FOR_EACH_ITEM (held, slots) {
        if (held->stage == READ) held->stage = RECOVERED;
        if (held->stage == UNREAD && ++held->progress >= PATIENCE_CALLS &&
            clock_now() - held->since > PATIENCE)
            release_unread(held);
    }
    any_open = oldest_at(UNREAD) != NULL;
}

void verdict_went_on(held_id id, const char *evidence) {
    HOLD(LOCK_HELD);
    FOR_EACH_ITEM (held, slots) {
        if (held->stage != EMPTY && held->id == id) release(held, evidence);
    }
}

void verdict_release_unread(void) {
    HOLD(LOCK_HELD);
    release_all_unread();
}

void verdict_finish(bool program_failed) {
    HOLD(LOCK_HELD);
    release_all_unread();
    struct held *last_read = NULL;
    FOR_EACH_ITEM (held, slots) {
        if (held->stage == READ && (!last_read || held->id > last_read->id)) last_read = held;
    }
    if (program_failed && last_read && clock_now() - last_read->since < PATIENCE)
        release(last_read, "the program read this error, and then ended with a failure");
    for (struct held *held; (held = oldest_at(UNKNOWN));) list_unjudged(held);
}

static atomic_int pauses;

void verdict_pause(bool pause) {
    HOLD(LOCK_HELD);
    if (pause || pauses > 0) pauses += pause ? 1 : -1;
}

bool verdict_is_paused(void) { return pauses > 0; }

void verdict_forget(void) {
    if (last_id == 0) return; // Leaves the slots' pages untouched in a process without failures.
    FOR_EACH_ITEM (held, slots) {
        held->stage = EMPTY;
    }
}
