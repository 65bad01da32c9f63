#include "check/library.h"

#include "check/explain.h"
#include "real/objects.h"
#include "state/handles.h"

static void start(struct finding *finding, enum rule rule, struct library_call *call) {
    finding_start(finding, rule, call_stack(&call->call), "%s: ", call_name(&call->call).text);
    finding_quote(finding, call_stack(&call->call));
}

static void accuse(struct library_call *call, const struct library_operand *operand,
                   struct finding *finding) {
    suspect_add(operand->address, finding->rule, 0);
    call_add_finding(&call->call, finding);
}

// "lda = 64 makes A". It blames the batch if one matrix would fit, and the pitch if a dense one would.
static void add_culprits(struct finding *finding, const struct library_operand *operand, size_t room) {
    struct library_operand single = *operand;
    single.batch.value = 1;
    struct library_operand dense = single;
    dense.pitch = dense.rows;
    struct named culprits[] = {operand->rows, operand->columns};
    if (operand->batch.value > 1 && operand_extent(&single).size <= room) {
        culprits[0] = operand->stride;
        culprits[1] = operand->batch;
    } else if (operand_extent(&dense).size <= room) {
        culprits[0] = operand->pitch;
        culprits[1].name = NULL;
    }
    if (!culprits[0].name || (culprits[1].name && strcmp(culprits[0].name, culprits[1].name) == 0)) {
        culprits[0] = culprits[1];
        culprits[1].name = NULL;
    }
    if (!culprits[0].name) {
        finding_extend_title(finding, "%s is", operand->name);
        return;
    }
    finding_extend_title(finding, "%s = %ld", culprits[0].name, culprits[0].value);
    if (culprits[1].name) finding_extend_title(finding, " and %s = %ld", culprits[1].name, culprits[1].value);
    finding_extend_title(finding, " make%s %s", culprits[1].name ? "" : "s", operand->name);
}

static void advise_on_size(struct finding *finding, const struct library_operand *operand, size_t room) {
    struct library_operand single = *operand;
    single.batch.value = 1;
    size_t size = operand_extent(operand).size;
    if (operand->is_workspace)
        finding_help(finding, "allocate %s bytes for it", operand->rows.name);
    else if (operand->batch.value > 1 && operand->stride.name != operand->rows.name &&
             operand_extent(&single).size == room)
        finding_help(finding, "the block holds just one of the batch; if all of them share it, %s is 0",
                     operand->stride.name);
    else if (operand->element_size > 1 && size / operand->element_size == room)
        finding_help(finding,
                     "that is exactly %zu times the room: the call counts elements, and an allocation bytes",
                     operand->element_size);
    else if (operand->rows.name || operand->columns.name)
        finding_help(finding, "sizes, leading dimensions and strides count elements, here of %zu B",
                     operand->element_size);
}

// The parts of a derived type can be anywhere, so it is wrong only if it ends where nothing is.
static bool ends_in_other_memory(struct range extent) {
    struct address_info where;
    locate(range_end(extent) - 1, &where);
    return where.region != REGION_NOWHERE && where.region != REGION_FREED;
}

static RARELY void accuse_of_size(struct library_call *call, const struct library_operand *operand,
                                  const struct allocation *allocation) {
    struct range extent = operand_extent(operand);
    if ((operand->may_span_blocks && ends_in_other_memory(extent)) ||
        follows_from_earlier(&call->call, operand->address, RULE_BAD_SIZE))
        return;
    struct finding finding;
    size_t offset = operand->address - allocation->range.start;
    size_t room = allocation->range.size - offset;
    start(&finding, RULE_BAD_SIZE, call);
    if (extent.start < allocation->range.start) {
        finding_extend_title(&finding, "%s = %ld takes %s %zu B before the start of #%lu",
                             operand->stride.name, operand->stride.value, operand->name,
                             allocation->range.start - extent.start, allocation->number);
    } else {
        add_culprits(&finding, operand, room);
        finding_extend_title(&finding, " %s%zu B, but #%lu has %zu", operand->is_upper_bound ? "up to " : "",
                             extent.size, allocation->number, room);
        if (offset) finding_extend_title(&finding, " from offset %zu", offset);
        advise_on_size(&finding, operand, room);
    }
    if (operand->is_upper_bound) finding.severity = SEVERITY_WARNING;
    note_allocation(&finding, allocation);
    accuse(call, operand, &finding);
}

static const char *pointer_mode_advice(enum layer layer) {
    if (layer == LAYER_CUBLASLT) return "CUBLASLT_MATMUL_DESC_POINTER_MODE";
    return layer == LAYER_CUSPARSE ? "cusparseSetPointerMode" : "cublasSetPointerMode";
}

static RARELY void accuse_of_space(struct library_call *call, const struct library_operand *operand,
                                   const struct address_info *where) {
    if (follows_from_earlier(&call->call, operand->address, RULE_WRONG_MEMORY_SPACE)) return;
    struct finding finding;
    const char *side = operand->space == SPACE_HOST ? "host" : "device";
    start(&finding, RULE_WRONG_MEMORY_SPACE, call);
    if (operand->is_scalar)
        finding_extend_title(&finding, "the pointer mode puts %s on the %s", operand->name, side);
    else
        finding_extend_title(&finding, "%s must be on the %s", operand->name, side);
    finding_extend_title(&finding, ", but it is %s", region_phrase(where).text);
    if (operand->is_scalar)
        finding_help(&finding, "pass a pointer to %s memory, or change the mode with %s", side,
                     pointer_mode_advice(call->call.info->layer));
    else if (where->region == REGION_SYMBOL)
        finding_help(&finding, "pass the address that cudaGetSymbolAddress gives");
    else if (holds_device_pointer(operand->address, &(struct allocation){0}))
        finding_help(&finding,
                     "it holds a device pointer: remove an &, or copy an array of pointers to the device");
    else if (where->region == REGION_HOST)
        finding_help(&finding, "copy the data to a block from cudaMalloc, and pass that");
    if (where->region == REGION_LIVE) note_allocation(&finding, &where->allocation);
    accuse(call, operand, &finding);
}

// The others answer NULL with a status, which a program may be testing.
static bool uses_null(enum layer layer) { return layer == LAYER_CUBLAS || layer == LAYER_CURAND; }

static bool is_excused(struct library_call *call, const struct library_operand *operand,
                       const struct address_info *where) {
    bool is_freed = where->region == REGION_FREED;
    if (where->region == REGION_NULL)
        return operand->may_be_unused || operand->is_scalar || operand->is_workspace ||
               operand->space != SPACE_DEVICE || !uses_null(call->call.info->layer);
    // A framework knows that what it gives back to its pool stays as it is until the stream's next work.
    if (is_freed && where->allocation.is_piece && framework_calling(&call->call)) return true;
    // A graph's own memory, and virtual memory, need not be mapped until the graph runs.
    if (!is_freed || where->allocation.kind == MEMORY_MAPPED)
        return operand->space == SPACE_ANY || streams_any_capturing();
    return false;
}

static RARELY void judge_other_than_live(struct library_call *call, const struct library_operand *operand,
                                         const struct address_info *where) {
    if (where->region == REGION_UNTRACKED) return;
    if (where->region == REGION_HOST || where->region == REGION_SYMBOL) {
        if (operand->space == SPACE_DEVICE &&
            (where->region == REGION_SYMBOL || !kernels_reach_host_memory()))
            accuse_of_space(call, operand, where);
        return;
    }
    enum rule rule = where->region == REGION_FREED ? RULE_USE_AFTER_FREE : RULE_BAD_POINTER;
    if (is_excused(call, operand, where) || follows_from_earlier(&call->call, operand->address, rule)) return;
    struct finding finding;
    start(&finding, rule, call);
    finding_extend_title(&finding, "%s is %s", operand->name, region_phrase(where).text);
    if (rule == RULE_USE_AFTER_FREE) {
        finding_help(&finding, "free it after its last use");
        note_allocation(&finding, &where->allocation);
    } else {
        finding_help(&finding,
                     "no allocation has set this pointer, or an offset has taken it out of its block");
    }
    accuse(call, operand, &finding);
}

static void judge(struct library_call *call, const struct library_operand *operand) {
    // Memory that is not CUDA's is of interest only where the device needs it.
    if (operand->space != SPACE_DEVICE && !allocations_may_hold(operand->address)) return;
    struct range extent = operand_extent(operand);
    if (!extent.size) return;
    struct address_info where;
    locate(operand->address, &where);
    if (where.region != REGION_LIVE)
        judge_other_than_live(call, operand, &where);
    else if (operand->space == SPACE_HOST && is_device_only(&where))
        accuse_of_space(call, operand, &where);
    else if (!allocation_holds(&where.allocation, extent))
        accuse_of_size(call, operand, &where.allocation);
}

void check_library_call(struct library_call *call) {
    if (call->has_no_output || call->refusal.operand) return;
    FOR_EACH_OPERAND (operand, call) {
        if (!call->call.findings && !call->call.reported) judge(call, operand);
    }
}

bool library_failure_matters(const struct library_call *call) {
    enum layer layer = call->call.info->layer;
    if (layer == LAYER_NCCL) return call->call.status != ncclInProgress;
    if (layer == LAYER_CUSPARSE) return call->call.status != CUSPARSE_STATUS_ZERO_PIVOT;
    if (layer != LAYER_MPI) return true;
    FOR_EACH_OPERAND (operand, call) {
        if (operand->address) return true;
    }
    return false;
}

bool library_call_is_probe(const struct library_call *call) {
    static const char *const words[] = {"Get",   "Check",    "Query",    "Find",    "Estimate",
                                        "Init_", "AlgoInit", "Destroy",  "destroy", "Free",
                                        "Abort", "Finalize", "ufferSize"};
    FOR_EACH_ITEM (word, words) {
        if (!call->operand_count && strstr(call->call.info->symbol, *word)) return true;
    }
    return false;
}

static void explain_refusal(struct finding *finding, const struct refusal *refusal) {
    finding->rule = RULE_BAD_SIZE;
    finding_extend_title(finding, ": %s = %ld is ", refusal->given.name, refusal->given.value);
    if (refusal->given.value < 0) {
        finding_extend_title(finding, "negative");
        return;
    }
    const char *lines = refusal->is_row_major ? "columns" : "rows";
    finding_extend_title(finding, "less than the %ld %s of %s", refusal->least.value, lines,
                         refusal->operand);
    finding_help(finding, "%s is %s-major, so its leading dimension is at least its %s%s%s", refusal->operand,
                 refusal->is_row_major ? "row" : "column", lines, refusal->least.name ? ", " : "",
                 refusal->least.name ? refusal->least.name : "");
}

static void explain_null(struct finding *finding, const struct library_call *call) {
    FOR_EACH_OPERAND (operand, call) {
        if (operand->address || !operand_extent(operand).size) continue;
        finding_extend_title(finding, ": %s is NULL", operand->name);
        if (operand->is_workspace)
            finding_help(finding, "%s = %ld: allocate that many bytes for it", operand->rows.name,
                         operand->rows.value);
        return;
    }
}

void check_library_failure(struct library_call *call, struct finding *finding) {
    start_about_call(finding, RULE_FAILED_CALL, &call->call, "failed with %s",
                     status_name(call->call.info->layer, call->call.status));
    // A setting can fail without harm, so ignoring that is only likely a bug.
    if (!call->operand_count && strstr(call->call.info->symbol, "Set")) finding->severity = SEVERITY_WARNING;
    if (call->refusal.operand && call->refusal.given.name)
        explain_refusal(finding, &call->refusal);
    else
        explain_null(finding, call);
}
