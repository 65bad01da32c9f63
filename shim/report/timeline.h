// The timeline that the option of that name asks for. Without it, these do nothing. They are
// thread-safe, and take LOCK_CHANNEL. Times are those of clock_now(), and texts are copied.
#pragma once

#include "base/stack.h"

// `track` is like "stream 3". Spans on one track must nest or be apart. `at` and `detail` may be NULL.
void timeline_span(const char *track, const char *name, uint64_t start, uint64_t end, const struct stack *at,
                   const char *detail);
void timeline_counter(const char *name, uint64_t time, uint64_t value);
