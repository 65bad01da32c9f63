// Starts the cudaguard program as a helper process that the checked program does not notice: wait() and
// SIGCHLD never show it, and it holds none of the program's files.
#pragma once

#include <sys/types.h>

struct helper {
    int socket;   // -1 if there is no helper.
    pid_t parent; // The hidden process that waits for it, or 0 if it is an orphan.
    void *stacks;
};

// Notes where the library was loaded from, before the program can change directory.
void helper_locate(void);
const char *helper_library_path(void);

// Runs `cudaguard COMMAND PID`, which gets the socket as HELPER_SOCKET and must end when that does.
// Thread-safe, and safe in a signal handler.
struct helper helper_start(const char *command);

// Closes the socket, and waits briefly for a helper that is not an orphan. A forked child calls it too.
void helper_stop(struct helper *helper);

// Tells this process's descendants that their orphans would come to it.
void helper_note_subreaper(void);

// Moves a file out of the low numbers, which programs expect to get from open().
int file_move_high(int file);
