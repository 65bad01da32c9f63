// Whether the program has code that can export an IPC handle. Only a block from CUDA's own allocator has a
// handle that every other process can open, and by the time of the export it is too late to choose.
// Thread-safe.
#pragma once

#include "real/objects.h"

// `function` is cudaIpcGetMemHandle() in the copy of cudart inside `object`, or 0.
void ipc_note_static_runtime(const struct object *object, uintptr_t function);

// It has exported one, by a route that its code did not show.
void ipc_note_export(void);

// Leaves out NVIDIA's libraries and the frameworks, which export only what they allocated themselves.
bool ipc_program_can_export(void);
