// Prints reports and log lines. Everything here is thread-safe, and safe in a signal handler unless
// the interrupted thread holds a lock.
#pragma once

#include "base/stack.h"
#include "common/wire.h"

// As the process starts, after the options are loaded.
void output_start(void);

// At the first CUDA call, and in a forked child.
void output_open(void);
void output_after_fork(void);

// The process goes on after its summary, so the report files must expect another.
void output_resume(void);

// As the process ends, after the summary.
void output_end(void);

// Prints one line after the prefix. A log line may come out later; the others are out on return.
void output_log(const char *format, ...) PRINTF_LIKE(1);
RARELY void output_line(const char *format, ...) PRINTF_LIKE(1);
void output_report(const char *marked);

// From now on, also write to `path`. "" stops that.
void output_copy_to(const char *path);

// Appends a line to the recording that the options name, which the first call creates.
void output_record(const char *marked);

// Stands for a stack's "file:line" in any text that is printed here.
struct place {
    char text[24];
};
struct place output_mark(enum mark kind, const struct stack *stack);
#define PLACE(stack) output_mark(MARK_PLACE, stack).text

// Asks the helper how the call to `callee` at `stack` is spelled. With "" as the callee,
// the one argument is the whole line. False if there is no source.
bool output_ask_source(const struct stack *stack, const char *callee, struct source_call *source);
bool output_ask_dump(const char *path, struct fault_site *site);
// `image` is an open file that holds the kernel's module.
bool output_ask_layout(int image, unsigned sm, const char *kernel, struct parameter_layout *layout);
