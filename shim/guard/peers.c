#include "guard/peers.h"

#include "base/lock.h"
#include "device/device_job.h"
#include "guard/pages.h"
#include "real/driver.h"
#include "state/devices.h"

#include <stdatomic.h>

// Under LOCK_GUARD. A loan that does not fit here is kept for as long as its block.
static struct loan {
    uintptr_t address; // 0 if this place is free.
    uint32_t serial;
    uint64_t devices;
    const struct call *call; // Until it has returned,
    struct device_job *end;  // and then a marker behind its copies.
} loans[256];
static atomic_bool any_loan;

static struct block *block_of(const struct loan *loan) {
    struct block *block = loan->address ? block_at(loan->address) : NULL;
    return block && block->serial == loan->serial && block->life == BLOCK_LIVE ? block : NULL;
}

void peers_update(struct block *block) {
    uint64_t devices = devices_with_access_to(block->context) | block->extras->borrowers;
    for (size_t i = 0; any_loan && i < COUNT_OF(loans); i++)
        if (block_of(&loans[i]) == block) devices |= loans[i].devices;
    pages_set_peers(block, devices);
}

static void update_if_live(void *record, void *unused) {
    (void)unused;
    struct block *block = record;
    if (block->life == BLOCK_LIVE && block_is_paged(block)) peers_update(block);
}

void peers_update_all(void) {
    HOLD(LOCK_GUARD);
    blocks_visit(update_if_live, NULL);
}

static void end_loan(struct loan *loan) {
    struct block *block = block_of(loan);
    device_job_release(loan->end);
    *loan = (struct loan){0};
    if (block) peers_update(block);
}

static void end_finished_loans(void) {
    FOR_EACH_ITEM (loan, loans) {
        if (loan->address && (device_job_done(loan->end) || !block_of(loan))) end_loan(loan);
    }
}

static struct loan *free_place(void) {
    FOR_EACH_ITEM (loan, loans) {
        if (!loan->address) return loan;
    }
    return NULL;
}

static void lend(struct block *block, uint64_t devices, const struct call *call) {
    devices &=
        ~(device_bit(block->context) | devices_with_access_to(block->context) | block->extras->borrowers);
    if (!devices) return;
    if (call && !free_place()) end_finished_loans();
    struct loan *loan = call ? free_place() : NULL;
    if (loan)
        *loan = (struct loan){block->user.start, block->serial, devices, call};
    else
        block->extras->borrowers |= devices;
    any_loan = true;
    peers_update(block);
}

void peers_lend(struct call *call, const struct transfer *transfer) {
    const struct operand *operands[] = {&transfer->to, &transfer->from};
    if (devices_visible() <= 1 || call_outermost(call)->reported) return;
    uint64_t devices = device_bit(context_current()) | device_bit(context_of_stream(call->stream));
    devices |= device_bit(owner_on_device(&transfer->to)) | device_bit(owner_on_device(&transfer->from));
    bool is_in_graph = call->captured || call->request.action != TRANSFER;
    IGNORE_OTHER_CAPTURES();
    HOLD(LOCK_GUARD);
    FOR_EACH_ITEM (operand, operands) {
        struct block *block = operand_is_address(*operand) ? block_at((*operand)->address) : NULL;
        if (block && block->life == BLOCK_LIVE && block_is_paged(block))
            lend(block, devices, is_in_graph ? NULL : call);
    }
}

static bool has_loan(const struct call *call) {
    HOLD(LOCK_GUARD);
    FOR_EACH_ITEM (loan, loans) {
        if (loan->call == call) return true;
    }
    return false;
}

void peers_follow_copies(struct call *call) {
    if (!any_loan || !has_loan(call)) return;
    struct context *context = call->status == CUDA_SUCCESS ? context_of_stream(call->stream) : NULL;
    struct device_job *marker =
        context && context_load_resources(context) ? device_job_mark(context, call->stream) : NULL;
    HOLD(LOCK_GUARD);
    FOR_EACH_ITEM (loan, loans) {
        if (loan->call != call) continue;
        loan->call = NULL;
        loan->end = device_job_hold(marker);
        if (call->status != CUDA_SUCCESS) end_loan(loan);
    }
    device_job_release(marker);
}

const struct reference *peers_end_loans(const struct launch *launch) {
    if (!any_loan) return NULL;
    IGNORE_OTHER_CAPTURES();
    HOLD(LOCK_GUARD);
    end_finished_loans();
    for (const struct reference *reference = launch->references;
         reference < launch->references + launch->reference_count; reference++) {
        const struct block *block =
            reference->certain && !reference->freed ? block_at(reference->address) : NULL;
        if (block && block_is_paged(block) && (block->extras->peers & device_bit(launch->context)) &&
            access_right_to(launch->context, block->context, block->kind, NULL) == MAY_NOT_ACCESS)
            return reference;
    }
    return NULL;
}
