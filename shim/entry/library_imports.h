// Puts thunks in the places where an object keeps the addresses of the libraries' functions.
#pragma once

#include <stdint.h>

// For the object at `address`, which the loader has relocated, and whose code has not run.
void library_imports_hook(uintptr_t address);
