// CUDAGUARD_OPTIONS: its parser, its help, and the values in force.
#pragma once

#include "common/text.h"
#include "cudaguard.h"

#define OPTIONS_VARIABLE CUDAGUARD_OPTIONS_VARIABLE

enum { OPTION_TEXT_LIMIT = 1024, OPTIONS_LIMIT = 16384, EXIT_BAD_OPTIONS = 2 };

// A choice is stored as its position in the table's list.
enum { SYNC_OFF, SYNC_ON, SYNC_AUTO };
enum { INSTRUMENT_AUTO, INSTRUMENT_ALL, INSTRUMENT_OFF };
enum { CHECKS_ALL, CHECKS_BOUNDS };
enum { FAIL_ON_ERROR, FAIL_ON_WARNING };
enum { LOG_OFF, LOG_DISTINCT, LOG_LAUNCHES, LOG_CALLS };
enum { COLOR_AUTO, COLOR_NEVER, COLOR_ALWAYS };
enum { GUARD_END, GUARD_FRONT, GUARD_CANARY, GUARD_OFF };
enum { LEAKS_OFF, LEAKS_LOST, LEAKS_ALL };

enum { FILL_NAN, FILL_ZERO, FILL_OFF };
enum { DISTURB_OFF, DISTURB_SCHEDULE, DISTURB_SHARED };

struct span {
    uint64_t first, last;
};

struct breaks {
    bool at_findings;
    char kernel[OPTION_TEXT_LIMIT];
};

typedef struct breaks option_BREAK;
typedef bool option_FLAG;
typedef int option_FLAG_OR_AUTO; // 0, 1, or 2 for auto.
typedef int option_CHOICE;
typedef uint64_t option_NUMBER;
typedef struct span option_SPAN;
typedef char option_TEXT[OPTION_TEXT_LIMIT];

struct options {
#define OPTION_AS(field, name, type, ...) option_##type field;
#include "common/options.def"
};

// Set once as the process starts, and read-only from then on.
extern struct options options;

enum options_outcome { OPTIONS_READ, OPTIONS_WANT_HELP, OPTIONS_WRONG };

// Sets `into` to the defaults, then applies `settings`. If one is wrong, `problem` says why.
enum options_outcome options_parse(const char *settings, struct options *into, struct text *problem);

// True if these findings turn an exit status of 0 into `exitcode`.
static inline bool findings_fail_run(uint64_t errors, uint64_t warnings) {
    return errors || (warnings && options.fail_on == FAIL_ON_WARNING);
}

// Lists the options, each name after `prefix`.
void options_describe(struct text *help, const char *prefix);

// Adds the path of the folder `name` within the cache. Adds nothing if there is to be no cache.
void options_add_cache_folder(struct text *path, const char *name);

// Fills `options` from the environment. Ends the process if that asks for help or is wrong.
void options_load(void);
