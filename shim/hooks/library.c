#include "hooks/library.h"

#include "base/sanitizer.h"
#include "check/library.h"
#include "common/options.h"
#include "hooks/families.h"
#include "real/objects.h"
#include "state/budget.h"
#include "state/library_routines.h"
#include "state/library_work.h"
#include "state/operator_name.h"

static PER_THREAD int open_groups;

static bool is_checked(void) {
    return process_state.driver_started && !process_state.inherited && !cuda_unavailable();
}

// MPI knows nothing of streams: it uses its buffers at once. The others' work waits for its launch.
static void note_accesses(struct library_call *call) {
    // A framework's operator has given its accesses already.
    if (operator_current().name) return;
    bool is_mpi = call->call.info->layer == LAYER_MPI;
    if (call->has_no_output || call->refusal.operand || call->call.reported ||
        (!is_mpi && !call->call.stream))
        return;
    FOR_EACH_OPERAND (operand, call) {
        struct library_access access = {call->call.info, call->call.stream};
        if (!operand_access(operand, &access)) continue;
        if (is_mpi)
            order_host_access(&call->call, library_access_in_full(&access));
        else
            library_work_add(&access);
    }
}

// PyTorch takes these operands from its tensors' own shapes, and looking each up would cost its step much.
static bool may_skip_operands(struct call *call) {
    if ((call->info->layer != LAYER_CUBLAS && call->info->layer != LAYER_CUBLASLT) || options.tensors)
        return false;
    const struct framework *framework = framework_calling(call);
    return framework && framework->id == FRAMEWORK_PYTORCH &&
           budget_is_repeat((struct sample_key){may_skip_operands, .sizes = call_return_address(call)});
}

void library_before(struct library_call *call) {
    OWN_WORK;
    if (may_skip_operands(&call->call)) return;
    library_describe(call);
    if (!call->operand_count || !is_checked()) return;
    check_library_call(call);
    note_accesses(call);
    if (!call->call.findings) return;
    report_call_findings(&call->call);
    halt_if_asked();
}

void library_after(struct library_call *call) {
    OWN_WORK;
    if (call->records && call->call.status == 0) {
        call->has_returned = true;
        library_describe(call);
    }
    if (call->group_change > 0 || open_groups > 0) open_groups += call->group_change;
    if (!open_groups) library_work_clear();
    // Destructors call the libraries after CUDA has shut down.
    if (call->call.status != 0 && process_uses_cuda() && !is_exiting()) follow_library_failure(call);
    if (options.log == LOG_CALLS && process_uses_cuda()) log_library_call(call);
}
