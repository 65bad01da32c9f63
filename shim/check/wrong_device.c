// Memory, streams, events and kernels that belong to another device, or to another context.
#include "check/explain.h"
#include "real/objects.h"
#include "state/devices.h"
#include "state/handles.h"
#include "state/modules.h"

#define LIBRARY_ADVICE                                                                                       \
    "a library's handle belongs to the device that was current as it was created: make one for each device"

static bool is_in_library(const struct stack *stack) {
    const struct object *object = stack && stack->depth ? object_at(stack->frames[0]) : NULL;
    return object && object->from_nvidia && !starts_with(base_name(object->path), "libcudart");
}

static void advise_on_memory(struct finding *finding, const struct launch *launch,
                             const struct allocation *block, const char *subject) {
    CUdevice user = launch->context->device;
    CUdevice owner = block->context->device;
    if (is_in_library(block->allocated_at))
        finding_help(finding, LIBRARY_ADVICE);
    else if (block->kind == MEMORY_POOL)
        finding_help(
            finding,
            "%s memory from a pool of device %d: launch there, or give device %d access to the pool with "
            "cudaMemPoolSetAccess; peer access does not cover pools",
            subject, owner, user);
    else
        finding_help(
            finding,
            "%s memory of device %d: launch there, copy it, or call cudaDeviceEnablePeerAccess(%d, 0) "
            "while device %d is current",
            subject, owner, owner, user);
    note_allocation(finding, block);
}

static bool find_out_of_reach(const struct launch *launch, uintptr_t address, struct allocation *block) {
    return allocations_find(address, block) && !block->freed_by_reset &&
           is_out_of_reach(launch->context, block);
}

// `stored` asks for a pointer in the block that the argument points to.
static bool blame_argument(struct finding *finding, const struct launch *launch, size_t index, bool stored) {
    const struct parameter *parameter = &launch->kernel->parameters[index];
    if (parameter->type.class != PARAMETER_POINTER && parameter->type.class != PARAMETER_OPAQUE) return false;
    FOR_EACH_WORD (at, parameter, launch->argument_bytes) {
        struct allocation block;
        uintptr_t address = load_word(launch->arguments + at);
        if (stored) address = allocations_find(address, &block) ? block.contents.stored_address : 0;
        if (!find_out_of_reach(launch, address, &block)) continue;
        TEXT(subject, 80);
        text_add(&subject,
                 stored || parameter->size > sizeof address ? "a pointer in argument %zu leads to"
                                                            : "argument %zu is",
                 index + 1);
        advise_on_memory(finding, launch, &block, subject.data);
        return true;
    }
    return false;
}

bool explain_wrong_device_fault(struct finding *finding, const struct launch *launch) {
    for (int stored = 0; launch->kernel && launch->context && stored <= 1; stored++)
        for (size_t i = 0; i < launch->kernel->parameter_count; i++) {
            if (!blame_argument(finding, launch, i, stored)) continue;
            finding->rule = RULE_WRONG_DEVICE;
            return true;
        }
    return false;
}

void check_borrowed_argument(struct call *call, const struct launch *launch,
                             const struct reference *reference) {
    struct allocation block;
    struct finding finding;
    if (!find_out_of_reach(launch, reference->address, &block)) return;
    finding_start(&finding, RULE_WRONG_DEVICE, call_stack(call),
                  "%s was given memory that it has no access to", launch_title(launch).text);
    finding.severity = SEVERITY_WARNING;
    name_kernel(&finding, launch);
    finding_quote(&finding, call_stack(call));
    TEXT(subject, 40);
    text_add(&subject, "argument %u is", reference->parameter + 1);
    advise_on_memory(&finding, launch, &block, subject.data);
    finding_note(&finding,
                 "natively the kernel faults if it uses that; here it may not, as the block's guard "
                 "pages are open for a copy between devices");
    call_add_finding(call, &finding);
}

// One of the things that a call needs to be in one context.
struct party {
    const char *name;
    const struct context *context;
    const struct stack *created_at;
};

static struct party party_of_handle(uintptr_t value) {
    struct handle handle;
    if (!handles_find(value, &handle) || handle.destroyed_at) return (struct party){0};
    return (struct party){handle_type_name(handle.type), context_memory_owner(handle.context),
                          handle.created_at};
}

static size_t list_parties(struct call *call, struct party *parties) {
    const struct context *current = context_memory_owner(context_current());
    bool is_default = call->stream == CU_STREAM_LEGACY || call->stream == CU_STREAM_PER_THREAD;
    size_t count = 0;
    for (size_t i = 0; i < call->argument_count && count < 2; i++)
        if (call->arguments[i].type == VALUE_EVENT)
            parties[count++] = party_of_handle(load_word(call->arguments[i].value));
    if (call->names_stream && !is_default) parties[count++] = party_of_handle((uintptr_t)call->stream);
    const struct launch *launch = call->launch;
    if (launch && launch->kernel && launch->context && kernel_is_foreign(launch->kernel, launch->context))
        parties[count++] = (struct party){"a kernel", launch->kernel->context};
    if (call->deepest_action == LAUNCH || (call->names_stream && is_default))
        parties[count++] = (struct party){NULL, current};
    return count;
}

static void add_home(struct text *text, const struct party *party, const struct party *other) {
    if (party->context->device != other->context->device)
        text_add(text, "device %d", party->context->device);
    else
        text_add(text, "context %llu", party->context->id);
}

static void explain_mismatch(struct finding *finding, struct call *call, const struct party *first,
                             const struct party *second) {
    TEXT(words, 200);
    text_add(&words, "was given %s of ", first->name);
    add_home(&words, first, second);
    text_add(&words, second->name ? " and %s of " : " while ", second->name);
    add_home(&words, second, first);
    start_about_call(finding, RULE_WRONG_DEVICE, call, "%s%s", words.data,
                     second->name ? "" : " was current");
    if (is_in_library(call_stack(call)))
        finding_help(finding, LIBRARY_ADVICE ", and give it that device's streams");
    else if (call->deepest_action == LAUNCH)
        finding_help(finding,
                     "a kernel runs on the current device, in one of its streams: call cudaSetDevice "
                     "before the launch, and before creating the stream");
    else
        finding_help(finding,
                     "an event is recorded and timed where it was created: call cudaSetDevice before "
                     "creating it; any stream may wait for it");
    if (first->created_at) finding_note(finding, "it was created at %s", PLACE(first->created_at));
    finding_note(finding, "the call did nothing, and returned %s",
                 status_name(call->info->layer, call->status));
}

bool explain_wrong_device_call(struct finding *finding, struct call *call) {
    enum action action = call->deepest_action;
    if ((call->status != CUDA_ERROR_INVALID_HANDLE && call->status != CUDA_ERROR_INVALID_CONTEXT) ||
        (action != LAUNCH && action != RECORD_EVENT && action != TIME_EVENTS))
        return false;
    struct party parties[5];
    const struct party *first = NULL;
    for (struct party *party = parties, *end = parties + list_parties(call, parties); party < end; party++) {
        if (!party->context) continue;
        if (!first) first = party;
        if (party->context == first->context) continue;
        explain_mismatch(finding, call, first, party);
        return true;
    }
    return false;
}
