// Brings in what has happened on the GPU, and reports it. Call these from the program's threads, with no
// lock.
#pragma once

#include "api/call.h"

// Finishes the probes of the launches that have ended, and reports the damage that checks have found.
void results_collect(void);

// Only the damage, from every check that is done. Safe in a signal handler.
void results_report_damage(void);

// Like results_collect(), but first gives the launches in flight some time to end or to fault, so that a
// cause is reported before what follows from it. For just before another finding. `call` is NULL at exit.
void results_settle(struct call *call);
