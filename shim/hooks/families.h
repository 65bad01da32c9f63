// The hooks of each family of driver calls. The driver layer owns all state, because every way of
// using CUDA passes through it.
#pragma once

#include "device/scan_job.h"
#include "guard/pending.h"

#include "hooks/hooks.h"
#include "state/accesses.h"

void before_initialize(struct call *call);
void after_initialize(struct call *call);
void before_control_dumps(struct call *call);
void before_end_context(struct call *call);
void after_end_context(struct call *call);
void before_destroy(struct call *call);
void after_destroy(struct call *call);
void before_begin_capture(struct call *call);
void after_begin_capture(struct call *call);

void after_end_capture(struct call *call);
void before_end_graph(struct call *call);
void record_new_handles(struct call *call);

// Sweeps every canary, and reports faults and damage. `at` is NULL at exit.
void check_all_contexts(const struct stack *at);
// Arranges for the GPU's last checks to run at exit, while CUDA still works.
void arrange_final_checks(void);

// A tensor is allocated and freed with no fill and no wait, unless its values are to be read.
bool call_is_hurried(const struct call *call);
void before_allocate(struct call *call);
void after_allocate(struct call *call);
void before_release(struct call *call);
void after_release(struct call *call);
void after_transfer(struct call *call);
void before_ask_free_memory(struct call *call);

void before_launch(struct call *call);
void after_launch(struct call *call);
void after_await_outside(struct call *call);
bool is_vendors(struct call *call, const struct launch *launch);
void record_uses(const struct launch *launch);

void after_add_graph_node(struct call *call);
void after_set_graph(struct call *call);
void after_set_graph_node(struct call *call);
void note_captured_node(struct call *call);

// What a kernel's outputs held before and after it.
struct observation {
    uint64_t launches;
    size_t count;
    struct observed {
        const struct reference *reference;
        struct errand *before, *after, *snapshot;
        struct range watched;
    } outputs[4];
};
void observe_before(struct observation *observation, struct call *call, const struct launch *launch);
void observe_after(struct observation *observation, const struct launch *launch);
uint32_t observed_changes(const struct observation *observation, const struct reference *reference);
const unsigned char *observed_snapshot(const struct observation *observation, uintptr_t address,
                                       struct range *watched);
// True if all has finished, and no launch has been made since there were `launches`.
bool launch_ran_alone(uint64_t launches);
void observe_finish(struct observation *observation);

void after_wait(struct call *call);
void after_event_call(struct call *call);
void after_hide_order(struct call *call);
void order_transfer(struct call *call);
void order_launch(struct call *call, struct launch *launch, const struct observation *observation);
void order_pool_call(struct call *call, enum access_kind kind, uintptr_t address);
void order_device_wait(const struct context *context);
void order_destroy(const struct call *call);

// The host may learn how far the call's stream has got, by a way that we do not see.
void order_signal(struct call *call);
void order_give_up(const char *because);
bool order_is_followed(void);

// A typed pointer into a live block, which is not declared as shared with running code.
bool reference_is_plain(const struct launch *launch, const struct reference *reference);

void trap_copy(const struct access *access);
void trap_output(const struct access *access, const struct observation *observation);
void lift_traps_host_knows(void); // Under LOCK_ORDER.
void lift_traps_in(struct range range);
void lift_managed_traps(void);
void lift_all_traps(void);

// A launch that is to be waited for, and what is learnt once it has finished.
struct flight {
    struct launch *launch;
    inspection_id inspection;
    struct scans {
        struct errand *before, *after;
        size_t count;
        const struct reference *references[MOST_SCANNED];
        struct scan_target targets[MOST_SCANNED];
    } scans;
};
void wait_now(struct call *call, struct flight *flight, bool thoroughly);
// Lets the kernel trail, and concludes its flight later.
void wait_later(struct call *call, struct flight flight);
// Waits for the kernel that trails, unless `next` is to be queued behind it first. `call` is NULL at exit.
void wait_catch_up(struct call *call, const struct launch *next);
bool wait_is_trailing(void);
bool wait_is_trailing_in(CUstream stream);
void wait_forget(void);

// Scans of a launch's or a transfer's buffers, for values=1 and for recordings.
bool values_are_read(void);
void values_before_launch(struct flight *flight);
void values_after_launch(struct flight *flight);
void values_conclude_launch(struct flight *flight);
void values_abandon_launch(struct flight *flight);
void values_after_transfer(struct call *call, const struct transfer *transfer);

// GPU times, for the timeline and the audit. A stopwatch starts before a driver call and stops after it.
void timing_start(struct call *call);
void timing_stop(struct call *call);
// Passes on the times that have come in.
void timing_collect(void);
void timing_note_memory(void);

void audit_declare(const char *mangled);
void audit_launch(const struct launch *launch, bool failed);
void audit_time(const struct launch *launch, uint64_t nanoseconds);
void audit_print(void);

void watchdog_start(void);
void watchdog_stop(void);

// Notices a kernel's fault, reports it, and gives the call the status that it would have natively.
// `suspected` means that a wait of ours has just failed. `call` is NULL at exit.
void watch_for_fault(struct call *call, bool suspected);
int native_status(int status);
void remember_launch(struct launch *launch);
struct fault;
RARELY void report_fault(const struct fault *fault);
void report_damage(void);

void log_launch(const struct launch *launch);
void log_call(struct call *call);
void log_forget(void);
