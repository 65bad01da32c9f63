// Follows what the program does about a call that failed, and reports the findings that calls carry.
#include "base/host_memory.h"
#include "base/lock.h"
#include "base/x86.h"
#include "check/check.h"
#include "check/library.h"
#include "hooks/families.h"
#include "launch/results.h"
#include "real/driver.h"
#include "real/objects.h"
#include "report/summary.h"
#include "report/suspects.h"

static RARELY void report_each_finding(struct call *call) {
    for (struct finding finding; call_take_finding(call, &finding);) {
        call->printed = false;
        if (verdict_is_paused() || finding_counted_as_repeat(finding.rule, finding.site)) continue;
        results_settle(call);
        call->printed = report(&finding) && finding.severity == SEVERITY_ERROR;
    }
}

void report_call_findings(struct call *call) {
    call = call_outermost(call);
    if (call->findings) report_each_finding(call);
}

// A call that a capture forbids fails, and ruins the capture, whose own thread finds out later.
// Under LOCK_FINDINGS.
static struct ruined_capture {
    struct capture_breaker breaker;
    held_id failure;
    uint64_t launches; // How many there had been by then.
} ruined;

static struct ruined_capture note_capture_breaker(struct call *call) {
    // The calls that begin and end a capture only pass the news on.
    bool breaks = call && status_breaks_capture(call->status) && !strstr(call->info->symbol, "Captur");
    const struct stack *stack = breaks ? call_stack(call) : NULL;
    HOLD(LOCK_FINDINGS);
    if (breaks) ruined.breaker = (struct capture_breaker){stack, call->info};
    return ruined;
}

static void note_capture_failure(held_id failure) {
    HOLD(LOCK_FINDINGS);
    ruined.failure = failure;
    ruined.launches = summary_counted(TALLY_LAUNCHES);
}

// Many libraries free their memory after CUDA has shut down, and ignore the error. It is a fault only in a
// program that gives up over it. Under LOCK_FINDINGS.
static struct finding late_call;
static uint64_t late_call_time;

static bool take_late_call(struct finding *finding) {
    HOLD(LOCK_FINDINGS);
    bool is_recent = late_call_time && clock_now() - late_call_time < 2 * SECOND;
    if (is_recent) *finding = late_call;
    late_call_time = 0;
    return is_recent;
}

void outcomes_forget(void) { late_call_time = 0; }

void outcomes_at_end(bool failed_while_exiting) {
    struct finding finding;
    if (failed_while_exiting && take_late_call(&finding)) report(&finding);
    struct ruined_capture last = note_capture_breaker(NULL);
    // Recovering from a ruined capture means running its kernels some other way.
    if (last.failure && last.launches == summary_counted(TALLY_LAUNCHES))
        verdict_went_on(last.failure, "no kernel was launched afterwards, so the captured work never ran");
}

enum attention attention_to(struct call *call) {
    const struct object *caller = object_calling(call);
    // A cudart that we cannot hook reads every result, and hides what its own caller does.
    if (caller && (caller->from_nvidia || (caller->holds_runtime && !caller->runtime_hooked)))
        return caller->from_nvidia ? ATTENTION_PAID : ATTENTION_UNKNOWN;
    if (starts_with(call->info->symbol, "__cudaLaunchKernel")) return ATTENTION_NONE; // <<<>>> has no result.
    const struct stack *stack = call_stack(call);
    switch (x86_result_use(stack->frames, stack->depth)) {
    case RESULT_IGNORED: return ATTENTION_NONE;
    case RESULT_READ: return ATTENTION_PAID;
    default: return ATTENTION_UNKNOWN;
    }
}

static RARELY void note_late_call(struct call *call) {
    if (verdict_is_paused() || call->request.action == READ_ERROR || call_is_from_nvidia(call)) return;
    struct finding finding;
    check_call_after_shutdown(call, &finding);
    HOLD(LOCK_FINDINGS);
    late_call = finding;
    late_call_time = clock_now();
}

void note_driver_calls_unseen(void) {
    summary_incomplete(
        "kernels and their memory, as a profiler or another tool has taken the driver's calls");
}

// A profiler that hands cudart its own versions of the driver's functions hides their calls from us.
static void notice_unseen_driver(const struct call *call) {
    if (call->info->layer != LAYER_RUNTIME || process_state.inherited) return;
    if (call->request.action == LAUNCH ? !call->launch
                                       : call->request.action == ALLOCATE && !process_state.driver_started)
        note_driver_calls_unseen();
}

static held_id hold_call(struct call *call, const struct finding *finding) {
    call->reported = true;
    return verdict_is_paused() ? 0 : verdict_hold(finding, call->status, attention_to(call));
}

static void mark_missed(struct allocation *allocation, const void *failure) {
    if (!allocation->contents.uploaded && !allocation->contents.written_otherwise &&
        allocation->kind == MEMORY_DEVICE)
        allocation->contents.missed_launch = *(const held_id *)failure;
}

// Leaves traces that will show whether the program relies on what the call should have done.
static void leave_traces(const struct call *call, held_id failure) {
    uintptr_t unset = 0;
    if (call->request.action == ALLOCATE) {
        suspect_add(0, RULE_FAILED_CALL, failure);
        if (host_read(&unset, (uintptr_t)call->request.memory.out, sizeof unset) && unset &&
            !allocations_find(unset, &(struct allocation){0}))
            suspect_add(unset, RULE_FAILED_CALL, failure);
    }
    for (size_t i = 0; call->launch && i < call->launch->reference_count; i++) {
        const struct reference *reference = &call->launch->references[i];
        if (reference->certain && !reference->read_only)
            allocations_update(reference->address, mark_missed, &failure);
    }
}

static bool context_has_faulted(void) {
    const struct context *context = context_current();
    return context && context->fatal_status;
}

static bool is_consequence(struct call *call) {
    // An external device's error may concern this call alone.
    bool is_sticky = status_is_fatal(call->status) && call->status != CUDA_ERROR_EXTERNAL_DEVICE;
    if (call->folded || is_sticky || call->status == process_state.unavailable || context_has_faulted())
        return true;
    return call->request.action == RELEASE &&
           follows_from_earlier(call, call->request.memory.address, RULE_BAD_FREE);
}

void follow_outcome(struct call *call) {
    if (call->status == 0) {
        notice_unseen_driver(call);
        if (call->deepest_action == ALLOCATE) suspect_clear_failures();
        if (action_is_work(call->deepest_action)) verdict_progress();
        return;
    }
    if (call->request.action == READ_ERROR) verdict_error_read(call->status);
    struct ruined_capture capture = note_capture_breaker(call->request.action == READ_ERROR ? NULL : call);
    if (call->printed)
        finding_postscript("the call returned %s", status_name(call->info->layer, call->status));
    if (call->status == cudaErrorCudartUnloading && !call->reported) note_late_call(call);
    if (call->reported || !failure_matters(call)) return;
    if (is_consequence(call)) {
        summary_count(TALLY_CONSEQUENCES);
        return;
    }
    struct finding finding;
    check_failure(call, &capture.breaker, &finding);
    // No library asks this on purpose, though it reads the result.
    if (finding.rule == RULE_WRONG_DEVICE && call_is_from_nvidia(call) && !verdict_is_paused()) {
        report(&finding);
        return;
    }
    held_id failure = hold_call(call, &finding);
    leave_traces(call, failure);
    if (finding.rule == RULE_BROKEN_CAPTURE) note_capture_failure(failure);
    if (status_means_no_cuda(call->status)) process_state.unavailable = call->status;
}

void follow_library_failure(struct library_call *library_call) {
    struct call *call = &library_call->call;
    if (call->printed)
        finding_postscript("the call returned %s", status_name(call->info->layer, call->status));
    if (call->reported || verdict_is_paused() || !library_failure_matters(library_call)) return;
    if (call->folded || cuda_unavailable() || context_has_faulted()) {
        summary_count(TALLY_CONSEQUENCES);
        return;
    }
    struct finding finding;
    check_library_failure(library_call, &finding);
    // A framework tries what may not be supported, and raises an exception over what matters.
    bool is_expected = framework_calling(call) || library_call_is_probe(library_call);
    enum attention attention = is_expected ? ATTENTION_PAID : attention_to(call);
    held_id failure = verdict_hold(&finding, NOT_A_LAST_ERROR, attention);
    FOR_EACH_OPERAND (operand, library_call) {
        if (operand->writes && attention != ATTENTION_PAID)
            allocations_update(operand->address, mark_missed, &failure);
    }
}
