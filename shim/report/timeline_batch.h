// Events go to the helper in batches. These are for the files of this folder.
#pragma once

// Sends what has gathered. The caller holds LOCK_CHANNEL.
void timeline_flush(void);

// In a forked child, whose parent will send it.
void timeline_forget(void);
