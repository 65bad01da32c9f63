// The tensors that a framework cuts out of its pool. A training step makes hundreds, so this must be quick.
#include "base/sanitizer.h"
#include "guard/pieces.h"
#include "hooks/families.h"
#include "real/frameworks.h"
#include "report/summary.h"
#include "state/handles.h"

void hooks_tensor_made(enum framework_id framework, struct range range, size_t padding,
                       const uintptr_t *return_slot) {
    OWN_WORK;
    if (process_state.inherited) return;
    framework_note_tensor(framework);
    // A graph uses the tensors of its capture at each replay, long after they are freed.
    if (streams_any_capturing()) {
        allocations_keep_whole((struct range){range.start, range.size + padding});
        return;
    }
    allocations_note_tensor((struct tensor_event){range, summary_count(TALLY_ALLOCATIONS),
                                                  stack_capture_script(return_slot),
                                                  (uint32_t)smaller(padding, UINT32_MAX)});
}

void hooks_tensor_freed(uintptr_t address, const uintptr_t *return_slot) {
    OWN_WORK;
    if (process_state.inherited) return;
    pieces_drop(range_at(address));
    allocations_note_tensor((struct tensor_event){{address}, .at = stack_capture_script(return_slot)});
}
