// PyTorch's operators. Their kernels have no PTX, but an operator's arguments say which bytes it reads and
// writes. Watching costs about a microsecond for each, so it is on while the work is new, while a graph is
// being captured, and while several streams are in use and the budget lasts.
#include "base/lock.h"
#include "base/sanitizer.h"
#include "common/options.h"
#include "hooks/families.h"
#include "hooks/operator_values.h"
#include "real/pytorch.h"
#include "report/summary.h"
#include "state/budget.h"
#include "state/handles.h"

#include <stdatomic.h>
#include <stdlib.h>

enum { MOST_OPERANDS = 32, MOST_SCANNED_OPERANDS = 1024 };
enum {
    OPERATORS_PER_TURN = 4096,
    FIRST_OPERATORS_PER_BUDGET_SECOND = 25000,
    NANOSECONDS_PER_OPERATOR = 1000
};

// One call of an operator that has not returned yet.
struct operator_call {
    struct operator_call *outer;
    const struct record_function *function;
    struct operator_call *outermost; // The one that the program called.
    const char *name;
    // Of the latest kernel that it has launched itself, and not through another operator.
    const struct stack *stack;
    CUstream stream;
    struct stamp stamp;
    bool is_captured, uses_several_streams;
    struct index_check index_check;
    struct operator_values values; // Of an outermost call.
    size_t input_count;
    struct tensor_view inputs[];
};

static PER_THREAD struct operator_call *innermost;
static atomic_bool can_watch;
static _Atomic int64_t operators_left; // To be watched.

static void settle_watching(void) {
    static bool is_on = true;
    HOLD(LOCK_OPERATORS);
    if (is_on != (operators_left > 0)) pytorch_set_observing(is_on = !is_on);
}

void operators_keep_watching(void) {
    if (!can_watch || operators_left > OPERATORS_PER_TURN / 2) return;
    operators_left = OPERATORS_PER_TURN;
    budget_charge((uint64_t)OPERATORS_PER_TURN / 2 * NANOSECONDS_PER_OPERATOR);
    settle_watching();
}

static void **begin_operator(void **context, const struct record_function *function) {
    OWN_WORK;
    *context = NULL;
    if (--operators_left <= 0) settle_watching();
    const char *name = pytorch_operator_name(function);
    size_t most = options.values && !innermost ? MOST_SCANNED_OPERANDS : MOST_OPERANDS;
    struct operator_call *call = name ? malloc(sizeof *call + most * sizeof *call->inputs) : NULL;
    if (!call) return context;
    *call = (struct operator_call){innermost, function, innermost ? innermost->outermost : call, name,
                                   .index_check = pytorch_index_check(function, allocations_may_hold)};
    call->input_count =
        pytorch_inputs(function, (struct tensor_search){allocations_may_hold, call->inputs, most});
    if (!innermost) operator_set_current(name);
    innermost = call;
    return context;
}

// Which elements these touch depends on the data in their indices, masks or lengths.
static bool picks_elements(const char *name) {
    static const char *const words[] = {"index",  "scatter", "gather",       "embedding", "take",
                                        "put",    "masked",  "searchsorted", "bucketize", "grid_sampler",
                                        "sparse", "loss",    "attention",    "unpool",    "grouped"};
    FOR_EACH_ITEM (word, words) {
        if (strstr(name, *word)) return true;
    }
    return false;
}

static void mark_operand(struct allocation *tensor, const void *state) {
    const struct operator_call *call = state;
    if (call->is_captured) tensor->capture = streams_latest_capture();
    tensor->is_operand = true;
}

struct operands {
    size_t count;
    struct access accesses[2 * MOST_OPERANDS];
};

static void add_operand(struct operands *operands, const struct operator_call *call,
                        const struct tensor_view *view, bool writes, bool is_partial) {
    struct allocation block;
    if (!allocations_find(view->bytes.start, &block) || block.freed_at ||
        range_end(view->bytes) > range_end(block.range))
        return;
    if (!block.is_operand || call->is_captured) allocations_update(view->bytes.start, mark_operand, call);
    if ((is_partial && !view->is_whole) || operands->count == COUNT_OF(operands->accesses)) return;
    operands->accesses[operands->count++] = (struct access){ACCESS_OPERATOR,
                                                            writes,
                                                            .is_partial = is_partial,
                                                            .in_pool = block.is_tensor,
                                                            .stamp = call->stamp,
                                                            .stream = call->stream,
                                                            .allocation = block.number,
                                                            .block = block.range,
                                                            .bytes = view->bytes,
                                                            .pitch = view->pitch,
                                                            .width = view->width,
                                                            .stack = call->stack,
                                                            .by = operator_current()};
}

static bool is_among(const struct tensor_view *view, const struct tensor_view *views, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (views[i].identity == view->identity) return true;
    return false;
}

static bool is_in_place(const struct operator_call *call) {
    return call->name[strlen(call->name) - 1] == '_';
}

// An operator writes its results, and if its name ends in _ its first argument. It reads the rest.
static void find_operands(const struct operator_call *call, struct operands *operands) {
    struct tensor_view outputs[MOST_OPERANDS];
    size_t count =
        pytorch_outputs(call->function, (struct tensor_search){allocations_may_hold, outputs, MOST_OPERANDS});
    bool in_place = is_in_place(call);
    bool has_out_arguments = !in_place && pytorch_has_out_arguments(call->function);
    bool picks = picks_elements(call->name);
    for (const struct tensor_view *input = call->inputs; input < call->inputs + call->input_count; input++)
        if (!has_out_arguments || !is_among(input, outputs, count))
            add_operand(operands, call, input, in_place && input->argument == 0, picks);
    for (const struct tensor_view *output = outputs; output < outputs + count; output++) {
        bool is_new = !is_among(output, call->inputs, call->input_count);
        if (is_new || has_out_arguments) add_operand(operands, call, output, true, picks && !is_new);
    }
}

static void note_accesses(const struct operator_call *call) {
    struct operands operands;
    operands.count = 0;
    find_operands(call, &operands);
    if (!call->stamp.tick || call->uses_several_streams || verdict_is_paused()) return;
    order_note_accesses(call->stamp, operands.accesses, operands.count);
    races_judge(false);
}

// Attention's other results are statistics for the backward pass, padded with Inf. A copy with one tensor on
// the device has its values from the host.
static void judge_values(struct operator_call *call) {
    struct tensor_view outputs[MOST_OPERANDS];
    struct tensor_views inputs = {call->inputs, call->input_count};
    struct tensor_views results = {call->inputs, 0};
    while (is_in_place(call) && results.count < inputs.count && !inputs.each[results.count].argument)
        results.count++;
    if (!is_in_place(call))
        results = (struct tensor_views){
            outputs, pytorch_outputs(call->function,
                                     (struct tensor_search){allocations_may_hold, outputs, MOST_OPERANDS})};
    if (strstr(call->name, "attention") && !strstr(call->name, "backward"))
        results.count = smaller(results.count, 1);
    if (inputs.count == MOST_SCANNED_OPERANDS || (strcmp(call->name, "copy_") == 0 && inputs.count == 1))
        inputs.count = 0;
    operator_values_judge(&call->values, inputs, results);
}

static void end_operator(const struct record_function *function, void *context) {
    OWN_WORK;
    (void)context;
    struct operator_call *call = innermost;
    if (!call || call->function != function) return;
    if (call->stack) note_accesses(call);
    if (call->values.launch) judge_values(call);
    innermost = call->outer;
    if (!innermost) operator_set_current(NULL);
    free(call);
}

void hooks_watch_operators(void) {
    static atomic_bool tried;
    if (tried || atomic_exchange(&tried, true)) return;
    operators_left =
        options.values ? INT64_MAX : (int64_t)(options.budget * FIRST_OPERATORS_PER_BUDGET_SECOND);
    can_watch = pytorch_observe((struct pytorch_observer){begin_operator, end_operator});
    if (!can_watch) summary_caveat("not checked: races between operators, in this version of PyTorch");
}

// A launch that is not watched has the name that its line's earlier launches had, if they all agreed.
void operators_name_launch(struct launch *launch) {
    static const char several[] = "";
    if (!can_watch || !launch->kernel || !launch_is_from_library(launch)) return;
    struct stack *site = (struct stack *)launch->stack;
    const char *usual = site->operator_name;
    const char *name = operator_current().name;
    if (innermost && innermost->index_check.indices.size) launch->index_check = &innermost->index_check;
    if (name && usual != name) site->operator_name = usual && strcmp(usual, name) != 0 ? several : name;
    if (!name && usual != several) name = usual;
    launch->made_by = (struct operator_name){name, name && python_runs_backward_pass()};
}

// A tensor that does not own its memory, as from from_blob(), can outlive it. One that is to be overwritten
// may have been given new memory by now.
static void look_for_freed_inputs(const struct operator_call *call, const struct launch *launch) {
    struct allocation block;
    struct finding finding;
    if (pytorch_has_out_arguments(call->function)) return;
    for (const struct tensor_view *input = call->inputs; input < call->inputs + call->input_count; input++) {
        if ((is_in_place(call) && input->argument == 0) || !allocations_find(input->bytes.start, &block) ||
            !block.is_tensor || !block.freed_at)
            continue;
        explain_freed_operand(launch, &block, &finding);
        report(&finding);
        return;
    }
}

void operators_before_launch(struct launch *launch) {
    if (!innermost || !launch->made_by.name || !launch_is_selected(launch)) return;
    if (!innermost->stack) look_for_freed_inputs(innermost, launch);
    if (!options.values || !values_are_read()) return;
    struct operator_call *call = innermost->outermost;
    bool overwrites = is_in_place(call) || pytorch_has_out_arguments(call->function);
    operator_values_before(&call->values, launch,
                           (struct tensor_views){call->inputs, overwrites ? call->input_count : 0});
}

void operators_note_launch(const struct launch *launch) {
    static _Atomic CUstream latest_stream;
    if (!can_watch) return;
    bool changes_stream = launch->stream != latest_stream;
    if (changes_stream) latest_stream = launch->stream;
    if (!launch->number || (changes_stream && budget_spare()) ||
        (!launch->repeated && budget_grants_launch(operators_note_launch, launch)))
        operators_keep_watching();
    struct operator_call *call = innermost;
    if (!call || !launch_is_from_library(launch) || (launch->number && !launch_is_selected(launch))) return;
    call->uses_several_streams |= call->stack && call->stream != launch->stream;
    call->stack = launch->stack;
    call->stream = launch->stream;
    call->stamp = launch->stamp;
    call->is_captured = !launch->number;
}
