// Lets a test program bring about what the real driver does by itself.
#pragma once

// Writes the first bytes of a fault's dump.
void stand_in_begin_dump(void);

// From now on calls fail, as they do once the driver's exit handler has run.
void stand_in_shut_down(void);
