// The launch log and the call log.
#include "base/host_memory.h"
#include "base/lock.h"
#include "common/options.h"
#include "hooks/families.h"
#include "real/objects.h"
#include "report/output.h"
#include "state/describe.h"
#include "state/handles.h"
#include "state/library_routines.h"

#include <stdatomic.h>

enum { MOST_DISTINCT = 20 };

static uint64_t logged[MOST_DISTINCT + 1];
static atomic_size_t logged_count;

void log_forget(void) { logged_count = 0; }

// The count of distinct configurations so far if this one is new, or else 0.
static size_t count_if_distinct(const struct launch *launch) {
    if (logged_count > MOST_DISTINCT) return 0;
    uint64_t hash =
        hash_word(hash_word(shape_hash(&launch->shape), (uintptr_t)launch->kernel), (uintptr_t)launch->graph);
    HOLD(LOCK_REPORT);
    for (size_t i = 0; i < logged_count; i++)
        if (logged[i] == hash) return 0;
    if (logged_count > MOST_DISTINCT) return 0;
    logged[logged_count] = hash;
    return ++logged_count;
}

// A framework's own launches, and those that it generates, say nothing to its user.
static bool is_frameworks_own(const struct launch *launch) {
    if (!framework_seen()) return false;
    if (launch_is_from_library(launch) || (launch->kernel && starts_with(launch->kernel->name, "triton_") &&
                                           strstr(launch->kernel->name, "_fused")))
        return true;
    const struct object *caller = launch->stack->depth ? object_at(launch->stack->frames[0]) : NULL;
    return caller && caller->framework;
}

void log_launch(const struct launch *launch) {
    bool selected = launch->number ? launch_is_selected(launch) : launch->kernel && launch->kernel->selected;
    if (options.log == LOG_OFF || !selected) return;
    if (options.log == LOG_DISTINCT && is_frameworks_own(launch)) return;
    size_t distinct = options.log == LOG_DISTINCT ? count_if_distinct(launch) : 1;
    if (distinct > MOST_DISTINCT)
        output_log("launches after the first %d distinct ones are not logged; log=launches logs them all",
                   MOST_DISTINCT);
    else if (distinct)
        output_log("%s", launch_log_line(launch, PLACE(launch->stack)).text);
}

static void add_value(struct text *text, const struct argument *argument) {
    static const char *const directions[] = {"HostToHost", "HostToDevice", "DeviceToHost", "DeviceToDevice",
                                             "Default"};
    uint64_t word = 0;
    dim3 size;
    memcpy(&word, argument->value, smaller(argument->size, sizeof word));
    if (argument->name) text_add(text, "%s=", argument->name);
    if (argument->name && strcmp(argument->name, "kind") == 0 && word < COUNT_OF(directions)) {
        text_add(text, "cudaMemcpy%s", directions[word]);
        return;
    }
    switch (argument->type) {
    case VALUE_INT: text_add(text, "%d", (int)word); break;
    case VALUE_LONG: text_add(text, "%ld", (long)word); break;
    case VALUE_SIZE: text_add(text, "%lu", word); break;
    case VALUE_STREAM: text_add(text, "%s", stream_name((CUstream)word).text); break;
    case VALUE_OPAQUE: text_add(text, "..."); break;
    case VALUE_DIM3:
        memcpy(&size, argument->value, sizeof size);
        text_add(text, "(%u,%u,%u)", size.x, size.y, size.z);
        break;
    default: describe_pointer(text, word); break;
    }
}

static void add_copied_bytes(struct text *text, const struct call *call) {
    const struct transfer *transfer = &call->request.transfer.only;
    unsigned char bytes[16];
    bool arrived = transfer->to.space == SPACE_HOST && !call->names_stream;
    const struct operand *host = arrived ? &transfer->to : &transfer->from;
    if (host->space != SPACE_HOST || transfer->height != 1 || transfer->width > sizeof bytes ||
        !host_read(bytes, host->address, transfer->width))
        return;
    text_add(text, ", bytes");
    for (size_t i = 0; i < transfer->width; i++) text_add(text, " %02x", bytes[i]);
}

void log_call(struct call *call) {
    TEXT(line, 1024);
    for (size_t i = 0; i < call->argument_count; i++) {
        if (i) text_add(&line, ", ");
        add_value(&line, &call->arguments[i]);
    }
    text_add(&line, ") = %s", status_name(call->info->layer, call->status));
    if (call->status == 0 && call->request.action == TRANSFER) add_copied_bytes(&line, call);
    if (call->status == 0 && call->request.action == ALLOCATE && call->request.memory.out) {
        text_add(&line, ", giving ");
        describe_pointer(&line, *(uintptr_t *)call->request.memory.out);
    }
    output_log("%s(%s at %s", call_name(call).text, line.data, PLACE(call_stack(call)));
}

void log_library_call(struct library_call *call) {
    struct argument arguments[MOST_LIBRARY_ARGUMENTS];
    for (size_t i = 0; i < call->call.argument_count; i++)
        arguments[i] = (struct argument){library_parameter_name(call->form.routine, i), call->types[i],
                                         sizeof call->values[i], &call->values[i]};
    call->call.arguments = arguments;
    log_call(&call->call);
    call->call.arguments = NULL;
}
