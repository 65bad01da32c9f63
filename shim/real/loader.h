// The dynamic loader's own look-up, which our exported dlsym() hides.
#pragma once

typedef void *dlsym_function(void *handle, const char *name);

dlsym_function *real_dlsym(void);

// A look-up that leaves no error behind for the program's dlerror().
void *find_symbol(void *handle, const char *name);

// A handle to an object that is already loaded, or NULL.
void *find_loaded(const char *path);
