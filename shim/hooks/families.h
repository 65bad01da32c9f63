// The hooks of each family of driver calls. The driver layer owns all state, because every way of
// using CUDA passes through it.
#pragma once

#include "hooks/hooks.h"
#include "report/verdict.h"
#include "state/accesses.h"

struct library_call;

void before_initialize(struct call *call);
void after_initialize(struct call *call);
void before_lose_track(struct call *call);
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

void after_share_memory(struct call *call);

// Gives the GPU a while to finish, sweeps the canaries of one context or of all, and reports what it finds.
// `call` is NULL outside any CUDA call, and `at` too at exit.
void check_contexts(const struct context *only, struct call *call, const struct stack *at);
bool is_checking_all(void); // This thread is in that function.
bool is_exiting(void);
void halt_if_asked(void);
// Arranges for the GPU's last checks to run at exit, while CUDA still works.
void arrange_final_checks(void);

void before_allocate(struct call *call);
void after_allocate(struct call *call);
void before_release(struct call *call);
void after_release(struct call *call);
void after_transfer(struct call *call);
// The call has run out of memory. True if it is worth trying again.
bool give_memory_back(const struct call *call);
void before_ask_free_memory(struct call *call);
void after_ask_attributes(struct call *call);
// Something that we do not see may write this block from now on.
void note_handed_on(uintptr_t address);
// At a free, and at the end: reports blocks that were copied back with a size in elements.
void report_short_download(const struct allocation *allocation);
void report_short_downloads(void);

void before_set_peer_access(struct call *call);
void after_set_peer_access(struct call *call);
void before_set_pool_access(struct call *call);
void after_set_pool_access(struct call *call);
void after_create_pool(struct call *call);
void lend_to_graph_node(struct call *call);

void before_launch(struct call *call);
void after_launch(struct call *call);
void after_await_outside(struct call *call);
bool is_from_nvidia(struct call *call, const struct kernel *kernel);
void record_uses(const struct launch *launch);

// The first is true if it has taken the launch. The second then stands for all other hooks, if it succeeded.
bool fast_launch_before(struct call *call);
void fast_launch_after(struct call *call);
// After a launch by the full path, and after any driver call.
void fast_launch_learn(struct call *call, const struct launch *launch);
void fast_launch_note_call(const struct call *call);
// True if it has done all that the copy or the set needs.
bool fast_transfer_before(struct call *call);

// PyTorch's operators. A launch is named before it is checked, and noted once it has its place in the order.
void operators_name_launch(struct launch *launch);
void operators_before_launch(struct launch *launch);
void operators_note_launch(const struct launch *launch);
void operators_keep_watching(void);

void after_load_module(struct call *call);
void after_find_kernel(struct call *call);
void after_find_module(struct call *call);
void before_unload_module(struct call *call);
void after_unload_module(struct call *call);
// The driver has just started.
void compile_ahead(struct call *call);
// Loads the instrumented copies that are ready.
void load_copies_if_idle(void);

// After a copy, and after the results of the launches before it.
void look_for_short_grid(struct call *call);

void after_add_graph_node(struct call *call);
void before_change_graph(struct call *call);
void after_set_graph(struct call *call);
void after_set_graph_node(struct call *call);

void search_for_leak(struct call *call, const struct allocation *allocation);
void count_leaks_at_exit(void);

void after_wait(struct call *call);
void before_record_event(struct call *call);

// These feed the happens-before record.
bool order_name_queue(struct call *call, struct queue_name *name);
void order_note_host_reads(void); // Before a call, whose own touches must not order it.
void after_event_call(struct call *call);
void after_elapsed_time(struct call *call);
void order_await_outside(struct call *call);
void after_hide_order(struct call *call);
void after_set_attribute(struct call *call);
void order_wait(struct call *call);
// True if the call has waited for what came before it in its stream.
bool order_transfer(struct call *call);
void order_launch(struct call *call, struct launch *launch);
// For work that is the latest of its stream, and already has its place.
void order_note_accesses(struct stamp stamp, struct access *accesses, size_t count);
void order_pool_call(struct call *call, enum access_kind kind, uintptr_t address);
// The host itself is about to use device memory, as MPI does.
void order_host_access(struct call *call, struct access access);
void order_device_wait(const struct context *context);
void order_destroy(const struct call *call);
// The host may learn how far the call's stream has got, by a way that we do not see.
void order_signal(struct call *call);

// Under LOCK_ORDER, for the latest access of its stream.
void races_note_access(const struct access *access);
void races_judge(bool thoroughly);

// A download up to this size may be a flag that the host polls.
enum { LARGEST_FLAG = 64 };
// True if all of the copy's bytes on this side are trapped.
bool trap_copy(const struct access *access, const struct clock *clock);
void lift_traps_in(struct range range);
void lift_all_traps(void);
// Reports the touches that can be judged by now, or with `all`, as well as they can be. Calls no CUDA.
void host_races_judge(bool all);
// The process is ending. Waits for the kernels whose memory the host has touched.
void host_races_await_kernels(void);

// Reports the findings that the rules have left on the call, after any fault of an earlier launch.
void report_call_findings(struct call *call);
// What the code that made this outermost call does with its result.
enum attention attention_to(struct call *call);
// After the program's own call has returned.
void follow_outcome(struct call *call);
void follow_library_failure(struct library_call *call);
// `failed_while_exiting`: the process has crashed, or a destructor has changed its status to a failure.
void outcomes_at_end(bool failed_while_exiting);
void outcomes_forget(void);
void note_driver_calls_unseen(void);

void log_launch(const struct launch *launch);
void log_call(struct call *call);
void log_library_call(struct library_call *call);
void log_forget(void);
