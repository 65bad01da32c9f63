// The rules. They read state and report; none changes what the program's call does.
#pragma once

#include "api/call.h"
#include "device/scan.h"
#include "guard/inspection.h"
#include "report/verdict.h"
#include "state/accesses.h"

// Before a call is forwarded.
void check_handles(struct call *call);
void check_allocation(struct call *call);
void check_release(struct call *call);
void check_transfer(struct call *call);
void check_launch(struct call *call, const struct launch *launch);
void check_graph_launch(struct call *call, const struct launch *launch);

// After the program's own call has returned `call->status`.
void check_outcome(struct call *call);
void check_outcomes_at_end(void);

// True once CUDA has proved unusable, as it is with no GPU. No pointer means anything then.
bool check_is_pointless(void);
void check_forget_outcomes(void);

// The driver has logged `message` outside any call of ours, which a stripped cudart makes it do.
void check_stray_message(const char *message, const struct stack *stack);

// After an allocation has been recorded.
void check_for_leak(struct call *call, const struct allocation *allocation);
void check_leaks_at_exit(void);

struct fault {
    int status;
    const struct launch *launch;   // NULL if it is not known.
    const struct launch *node;     // The kernel, if the launch was that of a graph.
    const struct fault_site *site; // NULL without a dump.
    bool launch_is_certain;
    struct call *noticed_by; // NULL at exit.
};
void check_fault(const struct fault *fault);

void check_damage(const struct damage *damage);

// Whether two accesses that nothing orders are firm evidence of a race.
bool accesses_race(const struct access *earlier, const struct access *later);
void check_stream_race(struct call *call, const struct access *earlier, const struct access *later);

// The host has touched what `access` may still be using. False if it is polling on purpose.
bool check_host_race(const struct access *access, uintptr_t address, bool writing, const struct stack *stack);

// After a blocking copy has finished.
void check_download(struct call *call, const struct transfer *transfer);

// A launch's buffer, as it was before and after.
struct scanned_buffer {
    const struct reference *reference;
    struct scan_target target;
    struct scan_result before, after;
};
void check_values(const struct launch *launch, const struct scanned_buffer *buffers, size_t count);

void check_hang(const struct launch *launch, uint64_t running_for, bool interrupted);

// From a signal handler: the host touched `address`, or glibc aborted with these words in sight.
bool check_may_explain_access(uintptr_t address);
void check_host_access(uintptr_t address, bool writing, const struct stack *stack);
void check_host_abort(const uintptr_t *words, size_t count, const struct stack *stack);
