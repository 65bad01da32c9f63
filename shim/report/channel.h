// Sends messages to the helper. Only for the files of this folder. The caller holds LOCK_CHANNEL.
// The helper is started by the first message that needs it.
#pragma once

#include "base/stack.h"
#include "common/layout.h"
#include "common/wire.h"

// Reports go to `log`, which stays the caller's, or with -1 to standard error as it is now. While the
// channel is closed, every message is dropped.
void channel_open(int log);
bool channel_is_open(void);
void channel_close(void);

// Ends a helper that would otherwise be left for the program's ancestors to reap.
void channel_reap_helper(void);

// `reply` is NULL for the kinds that get none. False if there is no helper.
bool channel_ask(enum wire_kind kind, const void *message, size_t length, void *reply, size_t reply_length);
bool channel_ask_marked(enum wire_kind kind, const char *marked, void *reply, size_t reply_length);

// Prints through the helper, or else as well as can be done without it.
void channel_print(enum wire_kind kind, const char *marked);

// An empty text of the largest size. There is only one, because signal stacks are small.
struct text channel_message(void);
void channel_add_marked(struct text *message, const char *marked);
void channel_add_frames(struct text *message, const struct stack *stack);
