// What is known about each kernel: its names and its parameters.
#pragma once

#include "api/cuda_types.h"
#include "common/race_records.h"
#include "common/range_map.h"
#include "common/signature.h"
#include "state/modules.h"

struct parameter {
    uint32_t offset, size;
    struct parameter_type type;
};

// What a kernel's PTX shows. All false while it has not been read.
struct kernel_facts {
    _Alignas(8) bool known;   // So that the whole can be atomic.
    bool waits_for_memory;    // It may loop until another kernel, a copy or the host changes something.
    bool synchronizes;        // It uses atomics or fences.
    bool triggers_dependents; // It lets a programmatic dependent launch start before it ends.
    bool publishes; // It has a fence, or a volatile or atomic access that goes through no parameter.
};

// How far its launches have been checked inside. See coverage.h.
struct kernel_coverage {
    _Atomic uint32_t reasons; // A bit for each enum unchecked_reason that a launch has had.
    uint8_t first_reason;
    _Atomic bool bounds_only;                // In some launch, the other checks did not fit or were late.
    _Atomic bool compiles_slowly;            // A wait for its copy has run out.
    _Atomic bool spares_heap;                // It calls neither malloc nor free.
    _Atomic int refusal;                     // Why no copy of it can be made,
    const struct module *_Atomic refused_in; // while it belongs to this module.
    _Atomic uint64_t race_checks;            // How many launches were checked for races,
    _Atomic bool has_unwatched_accesses;     // and whether only in part.
    _Atomic bool writes_agreed[RACE_SITES];  // See race_log.writes_agree. In any launch so far.
    const char *detail;
    struct kernel *next;
};

// See probes/marking_copy.h.
struct kernel_marking {
    _Atomic uint32_t launches;   // That have had to do without the copy.
    _Atomic uint32_t generation; // In which the next two hold. It is set last.
    _Atomic CUfunction function;
    const struct context *_Atomic context;
};

// Lives for ever. Only its atomic fields and its coverage change.
struct kernel {
    struct range key;
    bool is_library_kernel;      // The handle is a CUkernel, not a CUfunction.
    bool layout_is_unknown;      // So it seems to have no parameters, and may reach any block.
    bool typed;                  // The signature gave the parameters' types.
    bool selected;               // The name filters let it through.
    bool breaks;                 // The option `break` names it.
    bool from_nvidia;            // Its name is that of a vendor library's kernel.
    _Atomic bool from_framework; // It is one of PyTorch's own.
    _Atomic bool from_wheel;     // An installed Python package launches it, so the user cannot rebuild it.
    bool from_thrust;            // Or from CUB, on which Thrust is built.
    enum element_format hinted_format;
    _Atomic bool outlasted_wait;
    _Atomic int suspected_turns; // See budget_suspect().
    _Atomic struct kernel_facts facts;
    _Atomic uint64_t inputs;       // With known facts: a bit for each parameter through which it only reads.
    struct module *_Atomic module; // See module_of_kernel().
    const struct context *_Atomic context;    // The one that a CUfunction is for, if that has shown it.
    const _Atomic bool *_Atomic handle_ended; // NULL unless we would see its module go.
    const struct module *laid_out_from;       // Where the driver did not give its parameters.
    struct kernel_marking marking;
    struct kernel_coverage coverage;
    const char *mangled;
    const char *name;  // Safe to print, like `brief`.
    const char *brief; // The name with its parameter list.
    size_t parameter_bytes;
    size_t parameter_count;
    struct parameter parameters[];
};

// NULL if the driver does not know the handle.
struct kernel *kernel_of(CUfunction function);

// True if its handle keeps its meaning until we see a module unloaded or a context ended.
bool kernel_is_followed(const struct kernel *kernel);

// A record of the names alone, or NULL.
struct kernel *kernel_named(const char *mangled);
// -1 if the driver cannot say.
int kernel_attribute(const struct kernel *kernel, CUfunction_attribute attribute, CUdevice device);

// Never NULL: one record stands for the modules that were loaded by a way that we do not see. Loads nothing.
struct module *module_of_kernel(struct kernel *kernel);

// True if it is a CUfunction of another context, so that the driver will refuse to launch it in this one.
bool kernel_is_foreign(struct kernel *kernel, const struct context *context);

// NULL if it is not known.
CUlibrary kernel_library(CUkernel kernel);
