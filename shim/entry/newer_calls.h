// The driver's calls that are newer than our table. cudart looks up every call that it knows, so only the use
// of one counts. Thread-safe.
#pragma once

// What to hand out for a function that has no wrapper: itself if it is harmless, or else a stub that
// calls lose_track() first.
void *newer_call_wrapper(void *function, const char *name);

// A call that an object links to goes straight to the driver, so it counts as used once the object is loaded.
// `only` is its path, or NULL for all.
void newer_calls_look_at_imports(const char *only);
