// What the program's code is able to ask of CUDA, before it has done so. Some choices cannot be undone by the
// time of the call. The answers leave out NVIDIA's libraries and the frameworks. Thread-safe.
#pragma once

#include "real/objects.h"

enum ability {
    // Only a block from CUDA's own allocator has a handle that every other process can open.
    CAN_EXPORT_IPC,
    // A new stream or a dependent launch can overlap a kernel that is running already, unless we waited for
    // it.
    CAN_OVERLAP_KERNELS,
    // It can make a device other than the first one current.
    CAN_CHOOSE_DEVICE,
    // It has MPI, or a library that hands device memory to a network card, a disk or a decompression engine.
    CAN_HAND_MEMORY_ON,
    // It has a UCX that learns of device memory from cuMemAlloc() alone, and takes any other for the host's.
    CAN_MISTAKE_VIRTUAL_MEMORY,
    // It has OptiX, which may run kernels without any public call of the driver's.
    CAN_LAUNCH_UNSEEN,
    // It has a `syscall` instruction of its own.
    CAN_ENTER_KERNEL,
    ABILITY_COUNT
};

// `functions` has the entry points of the copy of cudart inside `object`, by call_id. Any may be NULL.
void program_note_static_runtime(const struct object *object, uint8_t *const *functions);

// It has a copy of cudart with no symbols, so there is no telling which calls it makes.
void program_note_unreadable(void);

// The code at `caller` asks for one of CUDA's functions by name.
void program_note_look_up(const char *name, uintptr_t caller);

// It has done so, by a route that its code did not show.
void program_note_ability(enum ability ability);

bool program_can(enum ability ability);
