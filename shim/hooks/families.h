// The hooks of each family of driver calls. The driver layer owns all state, because every way of
// using CUDA passes through it.
#pragma once

#include "hooks/hooks.h"
#include "state/launch.h"

void before_initialize(struct call *call);
void after_initialize(struct call *call);
void before_control_dumps(struct call *call);
void before_end_context(struct call *call);
void after_end_context(struct call *call);
void before_destroy(struct call *call);
void after_destroy(struct call *call);
void before_begin_capture(struct call *call);
void after_begin_capture(struct call *call);
void before_end_capture(struct call *call);
void after_end_capture(struct call *call);
void record_new_handles(struct call *call);

// Arranges for the GPU's last checks to run at exit, while CUDA still works.
void arrange_final_checks(void);

void before_allocate(struct call *call);
void after_allocate(struct call *call);
void before_release(struct call *call);
void after_release(struct call *call);
void after_transfer(struct call *call);
void before_ask_free_memory(struct call *call);

void before_launch(struct call *call);
void after_launch(struct call *call);
void after_await_outside(struct call *call);
void after_add_graph_node(struct call *call);
void after_set_graph(struct call *call);
void after_set_graph_node(struct call *call);
void note_captured_node(struct call *call);

// Notices a kernel's fault, reports it, and gives the call the status that it would have natively.
// `suspected` means that a wait of ours has just failed. `call` is NULL at exit.
void watch_for_fault(struct call *call, bool suspected);
int native_status(int status);
void remember_launch(struct launch *launch);
void report_damage(void);

void log_launch(const struct launch *launch);
void log_call(struct call *call);
void log_forget(void);
