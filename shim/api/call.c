#include "api/call.h"

#include "base/host_memory.h"
#include "common/text.h"

PER_THREAD struct call *current_call;

struct call *call_outermost(struct call *call) {
    while (call->outer) call = call->outer;
    return call;
}

struct call_name call_name(struct call *call) {
    return call_name_of(call_outermost(call)->info);
}

struct call_name call_name_of(const struct call_info *info) {
    const char *symbol = info->symbol;
    symbol += strspn(symbol, "_");
    struct call_name name = {{0}};
    // A library's header hides "_v2" behind a macro, but its other suffixes are the program's to write.
    const char *hidden = info->layer > LAYER_DRIVER ? strstr(symbol, "_v2") : strchr(symbol, '_');
    struct text text = text_in(name.text, sizeof name.text);
    text_add_bytes(&text, symbol, hidden ? (size_t)(hidden - symbol) : strlen(symbol));
    if (hidden && info->layer > LAYER_DRIVER) text_add(&text, "%s", hidden + strlen("_v2"));
    return name;
}

const struct stack *call_stack(struct call *call) {
    call = call_outermost(call);
    if (!call->stack)
        call->stack = (call->has_brief_stack ? stack_capture_briefly : stack_capture)(call->return_slot);
    return call->stack;
}

uintptr_t call_handle(const struct call *call, enum value_type type) {
    for (size_t i = 0; i < call->argument_count; i++)
        if (call->arguments[i].type == (char)type) return load_word(call->arguments[i].value);
    return 0;
}

void call_read_launch_config(struct call *call) {
    struct launch_request *launch = &call->request.launch;
    CUlaunchConfig config;
    if (!host_read(&config, (uintptr_t)launch->config, sizeof config)) return;
    launch->shape = (struct shape){{config.gridDimX, config.gridDimY, config.gridDimZ},
                                   {config.blockDimX, config.blockDimY, config.blockDimZ},
                                   .shared_bytes = config.sharedMemBytes};
    call->stream = config.hStream;
    call->names_stream = true;
    CUlaunchAttribute attribute;
    for (unsigned i = 0; i < config.numAttrs; i++) {
        if (!host_read(&attribute, (uintptr_t)&config.attrs[i], sizeof attribute)) return;
        if (attribute.id == CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION)
            memcpy(&launch->shape.cluster, &attribute.value.clusterDim, sizeof(dim3));
    }
    launch->attributes = config.attrs;
    launch->attribute_count = config.numAttrs;
}
