// One of hunt's runs of the program, and what it left behind.
#pragma once

#include "tool/base/json_text.h"

#include <limits.h>

struct trial {
    int wait_status;
    bool cut_short;     // It ran out of time, launched no kernel, or ended with no verdict.
    bool missed_values; // The buffers of some launch could not be scanned.
    unsigned unchecked; // enum unchecked_kind
    char recording[PATH_MAX];
    char *log;       // What cudaguard printed.
    char *output;    // What the program printed on standard output.
    json_t *entries; // Its JSON Lines. The first run has none here, since it writes the user's files.
};

// Makes the private folder that the runs share. False, with a message, if it cannot.
bool trials_begin(char **program, const char *settings);

// Runs the program with more options. The first run is the user's own: it gets our input, and its
// output and reports are passed on. The user's options win there.
// Later ones get a replay of that input, check nothing inside kernels, and show only their
// progress, on a terminal.
void trial_run(struct trial *trial, const char *more_settings, bool recorded);

void trials_end(void);
