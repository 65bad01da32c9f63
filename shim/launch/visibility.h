// What the program could notice: a wait of ours, or a kernel of ours in one of its streams. Thread-safe.
#pragma once

#include "state/launch.h"

// Takes in what the launch shows about the program.
void visibility_note_launch(const struct launch *launch);
// From now on, something that we keep no record of can watch the GPU's progress.
void visibility_note_observer(void);

// A wait is invisible only while there is one stream of work, and nothing but a wait of the program's own
// can tell how far that has got.
bool wait_could_be_seen(void);
// The same, leaving aside memory that the host shares with the GPU.
bool wait_could_be_seen_by_streams(void);

// The program may yet make a second stream, whose work would have overlapped the kernel that we waited for.
bool wait_could_be_seen_later(void);

// Streams that share a hardware queue stand behind any kernel that waits for its predecessor, as ours would.
bool streams_may_share_queue(void);

// True if a kernel of ours may go straight after one of the program's, before we know what comes next.
bool may_follow_at_once(void);

// The program has used programmatic dependent launch.
bool any_launch_is_dependent(void);
