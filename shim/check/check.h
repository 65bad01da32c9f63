// The rules. They take facts and return findings: none reports, changes a record of the program's, or queues
// work on the GPU. A rule about a call leaves its findings on the call (report/call_findings.h). Any other
// fills in `finding`, and returns true if there is one.
#pragma once

#include "device/scan.h"
#include "report/call_findings.h"
#include "state/accesses.h"
#include "state/damage.h"

// Before a call is forwarded.
void check_handles(struct call *call);
void check_allocation(struct call *call);
void check_release(struct call *call);
void check_transfer(struct call *call);
void check_launch(struct call *call, const struct launch *launch);
void explain_freed_operand(const struct launch *launch, const struct allocation *tensor,
                           struct finding *finding);
void check_graph_launch(struct call *call, const struct launch *launch);
// The kernel can reach this argument's block only because of our guards.
void check_borrowed_argument(struct call *call, const struct launch *launch,
                             const struct reference *reference);

// After a blocking copy to the host has finished.
void check_download(struct call *call, const struct transfer *transfer, const struct allocation *source);
// The block is being freed, or the program is ending, so no more of it will be downloaded.
bool check_short_download(const struct allocation *allocation, struct finding *finding);

// The call that a stream capture forbade, and that ruined it.
struct capture_breaker {
    const struct stack *stack; // NULL if there has been none.
    const struct call_info *call;
};
bool status_breaks_capture(int status);
bool status_means_no_cuda(int status);

// The program's own call has failed with `call->status`. False if that does no harm.
bool failure_matters(const struct call *call);
// The call came after CUDA had shut down, and the program then failed.
void check_call_after_shutdown(struct call *call, struct finding *finding);
// The process is ending while the driver is still writing a fault's dump. `oldest` may be NULL.
void check_unexplained_fault(const struct launch *oldest, struct finding *finding);
void check_failure(struct call *call, const struct capture_breaker *breaker, struct finding *finding);

// The driver has logged `message` outside any call of ours, which a stripped cudart makes it do.
bool check_stray_message(const char *message, const struct stack *stack, struct finding *finding);

// Of the live blocks from the same line as `latest`, `judged` were looked for and `lost` were not found.
struct losses {
    size_t judged, lost;
};
bool check_leak(struct call *call, const struct allocation *latest, struct losses losses);

struct fault {
    int status;                    // 0 if the driver has yet to say what kind it is.
    const struct launch *launch;   // NULL if it is not known.
    const struct launch *node;     // The kernel, if the launch was that of a graph.
    const struct fault_site *site; // NULL without a dump.
    size_t other_suspects;         // Later launches that no marker tells apart from it.
    struct call *noticed_by;       // NULL at exit.
    bool dump_is_unfinished;
};
void check_fault(const struct fault *fault, struct finding *finding);

void check_damage(const struct damage *damage, struct finding *finding);

// Nothing orders these two accesses to one block, and any kernel among them has finished.
bool check_stream_race(const struct access *earlier, const struct access *later, struct finding *finding);
// The same for two nodes of a graph that no path joins.
bool check_node_race(const struct access *first, const struct access *second, struct finding *finding);

// The host has touched memory near `work` without waiting for it. If that is a kernel, it has finished since.
struct host_touch {
    const struct access *work;
    struct range bytes;
    bool writing;
    const struct stack *stack;
    const unsigned char *before, *after; // `work->bytes` on both sides of the kernel, or NULL.
};
bool check_host_race(const struct host_touch *touch, struct finding *finding);

// The call has succeeded only because its events happened to be ready.
void check_early_elapsed_time(struct call *call, struct finding *finding);

// Whether the launch made NaN, or Inf, out of inputs that had none.
enum not_finite { NOT_FINITE_NAN, NOT_FINITE_INFINITY, NOT_FINITE_KINDS };
bool check_values(const struct launch *launch, const struct scanned_buffer *buffers, size_t count,
                  enum not_finite kind, struct finding *finding);

uint64_t count_not_finite(const struct scan_result *result, enum not_finite kind);
// `in_16_bits`: as a half or a bfloat16 too.
bool launch_is_given_not_finite(const struct launch *launch, enum not_finite kind, bool in_16_bits);
struct operator_result {
    struct scan_target target;
    struct scan_result scan;
};
void explain_operator_values(const struct launch *launch, const struct operator_result *result,
                             enum not_finite kind, struct finding *finding);

// At the end of the run. `satisfied` is false only if require_cuda is set and no work was seen.
bool check_cuda_was_used(bool satisfied, struct finding *finding);

struct hang {
    const struct launch *launch;
    size_t other_suspects; // The launches after it, any of which could be the one that runs.
    uint64_t running_for;
    bool interrupted;
};
void check_hang(const struct hang *hang, struct finding *finding);

// From a signal handler: the host touched `address`, or glibc aborted with these words in sight.
bool check_may_explain_access(uintptr_t address);
bool check_host_access(uintptr_t address, bool writing, const struct stack *stack, struct finding *finding);
bool check_host_abort(const uintptr_t *words, size_t count, const struct stack *stack,
                      struct finding *finding);
