// Shared with library_thunks.S.
#pragma once

#define MOST_BINDINGS 8192
#define THUNK_BYTES 16
