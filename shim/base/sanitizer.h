// In a program that is built with ThreadSanitizer, the sanitizer sees our calls of memcpy() and malloc(), but
// not the locks and atomics that order them. So it is told to overlook our own work. It still sees each call
// that we forward for the program.
#pragma once

#include "common/common.h"

// These cover reads too. A program into which Clang has linked the sanitizer exports no other such pair.
IF_LOADED void sanitizer_begin_ignoring(const char *file, int line) __asm__("AnnotateIgnoreWritesBegin");
IF_LOADED void sanitizer_end_ignoring(const char *file, int line) __asm__("AnnotateIgnoreWritesEnd");

static inline bool sanitizer_would_accuse_us(void) {
#ifdef __SANITIZE_THREAD__
    return false; // Our own tests build the library with it, so that it sees everything.
#else
    return __builtin_expect(sanitizer_begin_ignoring != NULL, 0);
#endif
}

static inline bool own_work_begin(void) {
    if (sanitizer_would_accuse_us()) sanitizer_begin_ignoring(__FILE__, __LINE__);
    return true;
}

static inline void own_work_end(const bool *unused) {
    (void)unused;
    if (sanitizer_would_accuse_us()) sanitizer_end_ignoring(__FILE__, __LINE__);
}

// Until the enclosing block ends, which it must before the thread does. Holding a lock implies it.
#define OWN_WORK bool own_work __attribute__((cleanup(own_work_end), unused)) = own_work_begin()
