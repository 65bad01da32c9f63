#include "entry/wrapper.h"

#include "base/sanitizer.h"
#include "entry/process.h"
#include "hooks/hooks.h"
#include "real/driver.h"

const struct call_info call_table[CALL_COUNT] = {
#define ROW(layer, symbol, declared, per_thread, ...) {#symbol, layer, per_thread, true},
#include "api/rows.h"
#define OTHER_CALL(layer, symbol, per_thread, types) {#symbol, LAYER_##layer, per_thread},
#include "other_calls.def"
};

PER_THREAD struct runtime_copy *entered_runtime;

void *driver_entry(enum call_id id) {
    static void *_Atomic entries[CALL_COUNT];
    static _Atomic bool resolved;
    if (!resolved && driver_handle()) {
        for (enum call_id each = 0; each < CALL_COUNT; each++)
            if (call_table[each].layer == LAYER_DRIVER)
                entries[each] = driver_symbol(call_table[each].symbol);
        resolved = true;
    }
    return entries[id];
}

void *wrapper_inner_driver_entry(enum call_id id) { return current_call ? driver_entry(id) : NULL; }

static void *runtime_function(const struct call *call, enum call_id id) {
    struct runtime_copy *copy =
        entered_runtime ? entered_runtime : runtime_for_caller(call_return_address(call));
    entered_runtime = NULL;
    if (!copy) return NULL;
    runtime_seen(copy);
    return runtime_entry(copy, id, call_table[id].symbol);
}

static bool is_registration(const struct call *call) {
    return call->request.action == DECLARE_SYMBOL || call->request.action == DECLARE_MANAGED_SYMBOL ||
           call->request.action == DECLARE_KERNEL;
}

void *wrapper_begin(struct call *call, enum call_id id) {
    OWN_WORK;
    call->info = &call_table[id];
    void *real = call->info->layer == LAYER_DRIVER ? driver_entry(id) : runtime_function(call, id);
    if (is_registration(call)) {
        hooks_register(call);
    } else {
        process_use_cuda();
        hooks_before(call);
    }
    if (!real) call_answer(call, CUDA_ERROR_NOT_FOUND);
    return real;
}

bool wrapper_should_forward(struct call *call) {
    OWN_WORK;
    bool first = !call->forwarding;
    call->forwarding = false; // hooks_retry() may make calls of our own.
    call->forwarding = !call->answered && (first || (!is_registration(call) && hooks_retry(call)));
    return call->forwarding;
}

int wrapper_end(struct call *call) {
    OWN_WORK;
    if (!is_registration(call)) hooks_after(call);
    return call->status;
}
