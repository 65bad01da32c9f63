// The tensors that a framework cuts out of its pool. A training step makes hundreds, so this must be quick.
#include "guard/pieces.h"
#include "hooks/families.h"
#include "real/frameworks.h"
#include "report/summary.h"
#include "state/freed_tensors.h"
#include "state/handles.h"

void hooks_tensor_made(enum framework_id framework, struct range range, size_t padding,
                       const uintptr_t *return_slot) {
    if (process_state.inherited) return;
    framework_note_tensor(framework);
    // A graph uses the tensors of its capture at each replay, long after they are freed.
    if (streams_any_capturing()) {
        allocations_keep_whole((struct range){range.start, range.size + padding});
        return;
    }
    allocations_add_piece(
        &(struct allocation){range, summary_count(TALLY_ALLOCATIONS), .reserved = true, .is_piece = true,
                             .is_tensor = true, .by_library = true,
                             .padding = (uint32_t)smaller(padding, UINT32_MAX),
                             .allocated_at = stack_capture_script(return_slot),
                             .contents = {.seen_by_vendor = true, .written_otherwise = true}},
        padding);
}

void hooks_tensor_freed(uintptr_t address, const uintptr_t *return_slot) {
    struct allocation tensor;
    if (process_state.inherited ||
        !allocations_free_tensor(address, stack_capture_script(return_slot), &tensor))
        return;
    if (tensor.has_canary) pieces_drop(tensor.range);
    if (tensor.is_operand || tensor.capture) freed_tensors_add(&tensor);
}
