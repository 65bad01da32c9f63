// The program's source files: quoting a line, and reading a call's arguments as they were typed.
#pragma once

#include "common/wire.h"

#define LARGEST_SOURCE (256 * MIB)

enum { SOURCE_STATEMENT_LINES = 8 };

// `pairs` is the option source_map, and must last.
void source_set_map(const char *pairs);
// Where the file that was built as `path` is now. The caller frees it.
char *source_moved(const char *path);

// Up to `count` lines from `first` on, or NULL. The caller frees them.
char *source_read(const char *path, int first, int count);

// The definition of the kernel `name`, followed by the file's __device__ functions that it mentions,
// all without comments. NULL if the file has no such kernel. The caller frees it.
char *source_read_kernel(const char *path, const char *name);

// The file and line of "app.cu:12" or "app.cu:12 from train.py:3". The caller frees it. NULL for other
// places.
char *source_of_place(const char *place, int *line);

// The path from the current folder if the file is under it, or else in full.
void source_add_path(struct text *out, const char *path);

// Adds nothing if the file cannot be read.
void source_add_quote(struct text *out, const char *path, int line);

// True for the toolkit's and the system's headers, and for nvcc's generated files.
bool source_is_library(const char *path);

// Finds the one call to `callee` that starts on the first line of `text`, and splits its arguments.
// Leaves `call->count` at 0 if there is none, or more than one.
void source_split_call(const char *text, const char *callee, struct source_call *call);
