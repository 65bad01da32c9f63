// A kernel's pointer arguments, before it runs. A kernel need not use what it is given, so these
// are warnings, and only for arguments that the signature says are pointers.
#include "check/explain.h"
#include "state/freed_tensors.h"
#include "state/graphs.h"

static void warn(struct call *call, struct finding *finding, uintptr_t pointer) {
    finding->severity = SEVERITY_WARNING;
    suspect_add(pointer, finding->rule, 0);
    call_add_finding(call, finding);
}

static void check_freed(struct call *call, const struct launch *launch, const struct reference *reference) {
    struct address_info where;
    locate(reference->address, &where);
    // A framework knows that a tensor which it has just freed stays as it is until the stream's next
    // operator.
    if (where.region != REGION_FREED || (reference->is_tensor && launch_is_from_library(launch))) return;
    struct finding finding;
    finding_start(&finding, RULE_USE_AFTER_FREE, call_stack(call), "%s was given %s as argument %u",
                  launch_title(launch).text, region_phrase(&where).text, reference->parameter + 1);
    name_kernel(&finding, launch);
    finding_quote(&finding, call_stack(call));
    finding_help(&finding, "free it after the last kernel that uses it");
    note_allocation(&finding, &where.allocation);
    warn(call, &finding, reference->address);
}

void explain_freed_operand(const struct launch *launch, const struct allocation *tensor,
                           struct finding *finding) {
    finding_start(finding, RULE_USE_AFTER_FREE, launch->stack,
                  "%s was given a tensor whose memory has been freed", launch_title(launch).text);
    finding->severity = SEVERITY_WARNING;
    name_kernel(finding, launch);
    finding_quote(finding, launch->stack);
    finding_help(finding, "a tensor that is made from an address, as by from_blob(), does not keep that "
                          "memory alive: keep its owner, or clone it");
    note_allocation(finding, tensor);
}

static void check_untracked(struct call *call, const struct launch *launch, size_t index) {
    uintptr_t address = launch_argument(launch, index);
    struct address_info where;
    struct finding finding;
    locate(address, &where);
    if (where.region == REGION_SYMBOL) {
        finding_start(&finding, RULE_WRONG_MEMORY_SPACE, call_stack(call), "%s was given %s as argument %zu",
                      launch_title(launch).text, region_phrase(&where).text, index + 1);
        name_kernel(&finding, launch);
        finding_quote(&finding, call_stack(call));
        finding_help(&finding,
                     "use %s by name inside the kernel, or pass the address that cudaGetSymbolAddress gives",
                     where.symbol.name);
        warn(call, &finding, address);
    } else if (where.region == REGION_HOST && launch->kernel->parameters[index].type.element_size &&
               holds_device_pointer(address, &where.allocation) && !suspect_known(address) &&
               explain_ampersand(&finding, call, address, "")) {
        finding_note(&finding, "it is argument %zu of %s", index + 1, launch_title(launch).text);
        warn(call, &finding, address);
    }
}

void check_launch(struct call *call, const struct launch *launch) {
    // The other mistakes are in a line's text, and a library's would have shown by now.
    bool only_freed = launch->repeated && launch_is_from_library(launch);
    for (size_t i = 0; launch->kernel && i < launch->kernel->parameter_count; i++) {
        if (launch->kernel->parameters[i].type.class != PARAMETER_POINTER) continue;
        const struct reference *reference = launch_reference(launch, i);
        if (only_freed && !(reference && reference->freed)) continue;
        if (!reference)
            check_untracked(call, launch, i);
        else if (reference->freed)
            check_freed(call, launch, reference);
        else if (!reference->is_tensor)
            check_input_units(call, launch, reference);
    }
}

struct stale_node {
    struct launch *node;
    struct reference reference;
    struct address_info where;
};

static bool is_freed_now(const struct reference *reference, struct address_info *where) {
    struct allocation now;
    if (reference->is_tensor || reference->used_by_capture) {
        *where = (struct address_info){.address = reference->address, .region = REGION_FREED};
        return reference->used_by_capture && freed_tensors_find(reference->allocation, &where->allocation);
    }
    if (!reference->certain || !allocations_find_for_kernel(reference->address, &now) || !now.freed_at)
        return false;
    locate(reference->address, where);
    return where->region == REGION_FREED;
}

static bool look_for_freed(struct launch *node, void *state) {
    struct stale_node *stale = state;
    for (size_t i = 0; i < node->reference_count; i++) {
        stale->reference = node->references[i];
        if (!is_freed_now(&stale->reference, &stale->where)) continue;
        stale->node = launch_hold(node);
        return false;
    }
    return true;
}

static void check_host_buffers(struct call *call, const struct launch *launch) {
    const struct stack *copied_at;
    struct host_buffer buffer = graphs_find_gone_buffer(call, launch->graph, &copied_at);
    if (buffer.fate == BUFFER_LIVE) return;
    struct finding finding;
    start_about_call(&finding, RULE_USE_AFTER_FREE, call, "runs a graph that copies %s %s",
                     buffer.is_destination ? "to" : "from",
                     buffer.fate == BUFFER_FREED ? "host memory that has been freed"
                                                 : "a local variable of a function that has returned");
    finding_help(&finding, "a graph keeps the address, not the bytes, and copies at each launch: keep the "
                           "buffer for as long as the graph");
    finding_note(&finding, "the copy was put in the graph at %s", PLACE(copied_at));
    warn(call, &finding, buffer.address);
}

void check_graph_launch(struct call *call, const struct launch *launch) {
    check_host_buffers(call, launch);
    struct stale_node stale = {0};
    if (graphs_need_recheck(launch->graph)) graphs_visit(launch->graph, look_for_freed, &stale);
    if (!stale.node) return;
    struct finding finding;
    start_about_call(&finding, RULE_USE_AFTER_FREE, call, "runs a graph that still points to %s",
                     region_phrase(&stale.where).text);
    name_kernel(&finding, stale.node);
    if (stale.reference.used_by_capture) {
        finding_help(&finding, "a graph keeps the addresses that it was captured with: keep the tensor, and "
                               "put new values into it with copy_()");
        finding_note(&finding, "the capture used it at %s", PLACE(stale.node->stack));
    } else {
        finding_help(&finding,
                     "a graph keeps the addresses that it was built with: keep the block, or capture "
                     "or update the graph again");
        finding_note(&finding, "it is argument %u of %s, which was put in the graph at %s",
                     stale.reference.parameter + 1, launch_title(stale.node).text, PLACE(stale.node->stack));
    }
    note_allocation(&finding, &stale.where.allocation);
    warn(call, &finding, stale.reference.address);
    launch_release(stale.node);
}
