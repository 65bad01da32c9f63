// Lets a test program bring about, or watch, what the real driver does by itself.
#pragma once

// Writes the first bytes of a fault's dump.
void stand_in_begin_dump(void);

// No work runs for this long, as if other processes had the GPU. It needs $STAND_IN_DELAYS.
void stand_in_stall(unsigned milliseconds);

// The program's and cudaguard's, so far.
unsigned stand_in_launches(void);
// Those of them that ran a marking copy.
unsigned stand_in_marking_launches(void);

// From now on calls fail, as they do once the driver's exit handler has run.
void stand_in_shut_down(void);
