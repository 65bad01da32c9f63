#include "state/handles.h"

#include "base/arena.h"
#include "base/lock.h"
#include "real/driver.h"

#include <stdatomic.h>

// Handles are heap addresses that the driver reuses, which bounds the records of destroyed ones.
static struct range_map handles;
static uint64_t streams_created;
static atomic_int captures;

static atomic_int live_streams, live_non_blocking_streams, live_events, most_streams_on_a_device;

static void count_on_device(const struct context *context, int change) {
    static int streams[MOST_DEVICES];
    int most = 0;
    streams[context ? device_index(context) : 0] += change;
    FOR_EACH_ITEM (count, streams) {
        if (*count > most) most = *count;
    }
    most_streams_on_a_device = most;
}

static void count(const struct handle *handle, int change) {
    if (handle->destroyed_at) return;
    if (handle->type == VALUE_EVENT) live_events += change;
    if (handle->type == VALUE_STREAM) live_streams += change;
    if (handle->type == VALUE_STREAM) count_on_device(handle->context, change);
    if (handle->non_blocking) live_non_blocking_streams += change;
}

struct handle_counts handles_counted(void) {
    return (struct handle_counts){live_streams, live_non_blocking_streams, live_events,
                                  most_streams_on_a_device};
}

void handles_create(enum value_type type, uintptr_t value, const struct stack *at) {
    // Asked now, because asking a stream for its flags during its capture ruins the capture.
    unsigned flags = 0;
    if (type == VALUE_STREAM) driver.cuStreamGetFlags((CUstream)value, &flags);
    struct context *context = type == VALUE_STREAM ? context_of_stream((CUstream)value) : context_current();
    HOLD(LOCK_HANDLES);
    struct handle *handle = range_map_find(&handles, range_at(value));
    if (handle && handle->type == type && !handle->destroyed_at) return; // Seen at the other layer.
    bool known = handle != NULL;
    if (!known) handle = arena_take(sizeof *handle);
    if (!handle) return;
    if (known) count(handle, -1);
    *handle = (struct handle){range_at(value),
                              type,
                              type == VALUE_STREAM ? ++streams_created : 0,
                              .context = context,
                              .created_at = at,
                              .non_blocking = flags & CU_STREAM_NON_BLOCKING};
    count(handle, +1);
    if (!known) range_map_insert(&handles, handle);
}

void handles_set_destroyed(uintptr_t value, const struct stack *at) {
    HOLD(LOCK_HANDLES);
    struct handle *handle = range_map_find(&handles, range_at(value));
    if (!handle) return;
    count(handle, -1);
    handle->destroyed_at = at;
    count(handle, +1);
}

static void destroy_if_reset(void *record, void *state) {
    struct handle *handle = record;
    const struct handle *reset = state;
    // An executable graph belongs to no context.
    if (handle->destroyed_at || handle->context != reset->context || handle->type == VALUE_GRAPH) return;
    count(handle, -1);
    handle->destroyed_at = reset->destroyed_at;
    handle->destroyed_by_reset = true;
}

void handles_end_context(const struct context *context, const struct stack *at) {
    HOLD(LOCK_HANDLES);
    range_map_visit(&handles, destroy_if_reset,
                    &(struct handle){.context = (struct context *)context, .destroyed_at = at});
}

bool handles_find(uintptr_t value, struct handle *found) {
    if (value < HOST_PAGE) return false;
    HOLD(LOCK_HANDLES);
    const struct handle *handle = range_map_find(&handles, range_at(value));
    if (handle) *found = *handle;
    return handle != NULL;
}

struct stream_test {
    const struct context *context;
    bool (*test)(CUstream stream);
    bool passed;
};

static void test_if_stream(void *record, void *state) {
    const struct handle *handle = record;
    struct stream_test *run = state;
    if (run->passed && handle->type == VALUE_STREAM && !handle->destroyed_at && handle->context &&
        handle->context->device == run->context->device)
        run->passed = run->test((CUstream)handle->key.start);
}

bool handles_every_stream(const struct context *context, bool (*test)(CUstream stream)) {
    struct stream_test run = {context, test, true};
    HOLD(LOCK_HANDLES);
    if (live_streams) range_map_visit(&handles, test_if_stream, &run);
    return run.passed;
}

const char *handle_type_name(enum value_type type) {
    switch (type) {
    case VALUE_STREAM: return "a stream";
    case VALUE_EVENT: return "an event";
    case VALUE_ARRAY: return "an array";
    default: return "an executable graph";
    }
}

struct stream_name stream_name(CUstream stream) {
    struct stream_name name;
    struct text text = text_in(name.text, sizeof name.text);
    struct handle handle;
    if (!stream || stream == CU_STREAM_LEGACY)
        text_add(&text, "stream 0");
    else if (stream == CU_STREAM_PER_THREAD)
        text_add(&text, "per-thread stream");
    else if (handles_find((uintptr_t)stream, &handle))
        text_add(&text, "stream %lu", handle.number);
    else
        text_add(&text, "stream %p", (void *)stream);
    return name;
}

uintptr_t stream_identity(CUstream stream) {
    static _Atomic uintptr_t threads;
    static PER_THREAD uintptr_t thread; // Odd, unlike a handle, and never reused.
    if (stream != CU_STREAM_PER_THREAD) return (uintptr_t)stream;
    if (!thread) thread = 2 * ++threads + 1;
    return thread;
}

uintptr_t queue_identity(const struct context *context, CUstream stream) {
    if (stream == CU_STREAM_PER_THREAD) return hash_word((uintptr_t)context, stream_identity(stream)) | 1;
    return stream == CU_STREAM_LEGACY ? (uintptr_t)context : (uintptr_t)stream;
}

static _Atomic uint32_t latest_capture;

void streams_count_capture(int change) {
    captures += change;
    latest_capture += change > 0;
}

uint32_t streams_latest_capture(void) { return latest_capture; }

bool streams_any_capturing(void) { return captures > 0; }

bool stream_is_capturing(CUstream stream) {
    CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
    if (!streams_any_capturing()) return false;
    // The legacy stream answers with an error while it is tied to a capturing stream.
    return driver.cuStreamIsCapturing(stream, &status) == CUDA_ERROR_STREAM_CAPTURE_IMPLICIT ||
           status != CU_STREAM_CAPTURE_STATUS_NONE;
}
