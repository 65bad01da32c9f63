// The way in to the libraries. We export none of their names, so a weak symbol, a probe with dlsym() or a
// symbol version finds what it would without us. Once the loader has chosen a function, a thunk that is bound
// to that function takes its place. Thread-safe.
#pragma once

#include "api/library.h"

// The thunk for `real`, which the look-up of `function` gave. Returns `real` itself if that is not the
// library's own, or if the libraries are not to be checked.
void *library_bind(const struct library_function *function, void *real);

// The same for a slot that the loader will fill at the first call, and that holds its stub until then.
void *library_bind_lazily(const struct library_function *function, void **slot);
