// Puts thunks in the places where an object keeps the addresses of the libraries' functions, and wrappers in
// those of libc's waits for other threads.
#pragma once

#include <stdint.h>

// For the object at `address`, which the loader has relocated, and whose code has not run.
void library_imports_hook(uintptr_t address);

// For such an object too: its references to `name` lead to `replacement` instead.
void library_imports_replace(uintptr_t address, const char *name, void *replacement);
