// Streams, events, arrays and executable graphs: which exist, and where the others were destroyed.
#pragma once

#include "api/call.h"
#include "common/text.h"
#include "state/contexts.h"

struct handle {
    struct range key;
    enum value_type type;
    uint64_t number; // Streams count from 1.
    struct context *context;
    const struct stack *created_at;   // Kept only where there are several devices.
    const struct stack *destroyed_at; // NULL while it exists.
    bool destroyed_by_reset;
    bool non_blocking;
};

void handles_create(enum value_type type, uintptr_t value, const struct stack *at);

// Marks a handle as destroyed, or as existing again if `at` is NULL.
void handles_set_destroyed(uintptr_t value, const struct stack *at);
void handles_end_context(const struct context *context, const struct stack *at);

bool handles_find(uintptr_t value, struct handle *found);

// True if `test` is, for each live stream on the context's device. It runs under the lock.
bool handles_every_stream(const struct context *context, bool (*test)(CUstream stream));

const char *handle_type_name(enum value_type type);

// "stream 0", "per-thread stream" or "stream 3".
struct stream_name {
    char text[32];
};
struct stream_name stream_name(CUstream stream);

// Equal for two launches only if they are in one queue, given that they share a context.
uintptr_t stream_identity(CUstream stream);
// The same for any two contexts, each of which has its own default streams.
uintptr_t queue_identity(const struct context *context, CUstream stream);

// The streams and events that the program has made and not destroyed.
struct handle_counts {
    int streams, non_blocking_streams, events;
    int most_streams_on_a_device;
};
struct handle_counts handles_counted(void);

// Captures are counted, so that most programs never have to ask the driver about them.
void streams_count_capture(int change);
bool streams_any_capturing(void);
uint32_t streams_latest_capture(void); // Captures are numbered from 1.
bool stream_is_capturing(CUstream stream);
