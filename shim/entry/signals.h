// Handlers for the signals that end a program, so that it gets its report and its summary. They run
// in front of the program's own, which it sets and reads as if ours were not there.
#pragma once

void signals_install(void);
void signals_after_fork(void);
