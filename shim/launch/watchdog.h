// A thread that follows the launches for which nobody waits. It collects their markers as they come, so that
// after a fault the oldest batch left holds the culprit, and it notices hangs.
//
// Its only CUDA call is a query of a stream that seems stuck.
#pragma once

void watchdog_start(void);
void watchdog_stop(void);

// The program has been told to stop. Names the kernel that it was stuck behind, if any. For a signal handler.
void watchdog_interrupted(void);
