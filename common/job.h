// This process's place among the others: its rank, its name in reports, and the files that it writes.
// The first process to be given a file's name empties that file, and its descendants add to it.
// Each rank has files of its own, because appending from two hosts is not safe.
#pragma once

#include "common/text.h"

#include <limits.h>

// Names a folder on this host in which ranks do share their files. hunt sets it.
#define SHARED_FOLDER_VARIABLE "CUDAGUARD_SHARED_FOLDER"

// Holds the number of the process with which cudaguard started.
#define FIRST_PROCESS_VARIABLE "CUDAGUARD_FIRST_PROCESS"

// What a checked program leaves for the one that it runs with exec(): "process,exit status".
#define HANDOVER_VARIABLE "CUDAGUARD_BEFORE_EXEC"

enum { NO_RANK = -1 };

enum job_file_kind { FILE_LOG, FILE_JSON, FILE_SARIF, FILE_TIMELINE, FILE_SUPPRESSIONS, FILE_KIND_COUNT };

struct job_file {
    enum { USE_NONE, USE_CLAIMED, USE_INHERITED, USE_PER_PROCESS } use;
    char path[PATH_MAX]; // Absolute.
};

// Holds no pointers, since the helper gets a copy.
extern struct job {
    int process;
    int rank;
    int rank_count;         // 0 if it is not known.
    char prefix[32];        // "cudaguard" or "cudaguard[PID]".
    char label[32];         // "rank 3: ", or "".
    bool follows_exec;      // An earlier program in this process used CUDA.
    int status_before_exec; // What its findings make of exit status 0.
    struct job_file files[FILE_KIND_COUNT];
} job;

// As the process starts, after the options are loaded.
void job_join(void);
// The same for a process that runs the program for the user, and is not counted as its first process.
void job_lead(void);
void job_after_fork(void);

// Adds "HANDOVER_VARIABLE=...", for job_join() in the next program.
void job_add_handover(struct text *variable, int status);

// True if this process is the first to write the file, and so empties it when it starts to use CUDA.
bool job_starts_own_file(enum job_file_kind kind);

// True if findings go to a file other than the log, or if suppressions are to be matched or suggested.
bool job_wants_findings(void);

// The name of the option that gives this file.
const char *job_file_option(enum job_file_kind kind);

// Adds `name` with %p and %r filled in. A rank's name without %r gains ".rankN" before its extension.
void job_add_file_name(struct text *path, const char *name);
