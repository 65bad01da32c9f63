// Text built in a caller's buffer. It never allocates, so it works in a signal handler.
// What does not fit is dropped, and the text always ends in a NUL.
#pragma once

#include "common/common.h"

#include <stdarg.h>

struct text {
    char *data;
    size_t capacity;
    size_t length;
};

// Declares `name` as an empty text of at most `bytes` bytes on the stack.
#define TEXT(name, bytes)                                                                                    \
    char name##_storage[bytes];                                                                              \
    struct text name = text_in(name##_storage, sizeof name##_storage)

struct text text_in(char *storage, size_t capacity);
void text_add(struct text *text, const char *format, ...) PRINTF_LIKE(2);
void text_add_list(struct text *text, const char *format, va_list arguments);
void text_add_bytes(struct text *text, const char *bytes, size_t length);

// Adds text that came from the program. Control characters, which could drive a terminal or
// forge our own markers, become \xNN.
void text_add_untrusted(struct text *text, const char *bytes, size_t length);

// Writes all of `bytes`, without raising SIGPIPE. False if the file took less.
bool write_fully(int file, const void *bytes, size_t length);
