// Explains a kernel's fault: its kind, its line, and the argument that is likely to blame.
#include "check/explain.h"
#include "common/options.h"
#include "device/dump.h"
#include "real/driver.h"

// As numbered in cudadebugger.h.
enum { OUT_OF_RANGE = 5, HARDWARE_STACK_OVERFLOW = 9, USER_STACK_OVERFLOW = 35 };
enum { MOST_BUFFERS_SHOWN = 6 };

static enum rule classify(const struct fault *fault) {
    unsigned exception = fault->site ? fault->site->exception : 0;
    if (fault->status == CUDA_ERROR_ASSERT) return RULE_DEVICE_ASSERT;
    if (fault->status == CUDA_ERROR_MISALIGNED_ADDRESS) return RULE_MISALIGNED_ACCESS;
    if (fault->status == CUDA_ERROR_HARDWARE_STACK_ERROR || exception == HARDWARE_STACK_OVERFLOW ||
        exception == USER_STACK_OVERFLOW ||
        (exception == OUT_OF_RANGE && fault->site->touches_stack && fault->site->in_callee))
        return RULE_STACK_OVERFLOW;
    if (exception == OUT_OF_RANGE && !fault->site->touches_stack) return RULE_SHARED_MEMORY;
    return fault->status == CUDA_ERROR_LAUNCH_FAILED && !exception ? RULE_KERNEL_TRAP : RULE_KERNEL_FAULT;
}

static const char *deed(enum rule rule, int status) {
    switch (rule) {
    case RULE_DEVICE_ASSERT: return "failed an assertion";
    case RULE_MISALIGNED_ACCESS: return "made a misaligned access";
    case RULE_STACK_OVERFLOW: return "overflowed its stack";
    case RULE_SHARED_MEMORY: return "went outside its shared memory";
    case RULE_KERNEL_TRAP: return "stopped at a trap";
    default: break;
    }
    if (!status) return "has faulted";
    if (status == CUDA_ERROR_CONTAINED)
        return "made an illegal access to another GPU, or met a hardware error";
    if (status == CUDA_ERROR_MPS_CLIENT_TERMINATED)
        return "was running when the MPS server ended this client";
    if (status == CUDA_ERROR_EXTERNAL_DEVICE) return "was waiting for an external device that failed";
    if (status == CUDA_ERROR_LAUNCH_TIMEOUT) return "ran past the display's time limit";
    if (status == CUDA_ERROR_ILLEGAL_INSTRUCTION || status == CUDA_ERROR_INVALID_PC)
        return "ran an illegal instruction";
    return "made an illegal access";
}

struct blame {
    struct finding *finding;
    const struct launch *launch;
    bool follows_earlier;
    bool found;
};

static void advise(struct blame *blame, const struct address_info *where, const char *subject) {
    struct out_slot slot;
    const char *fix = "it was never set by an allocation";
    if (where->region == REGION_NULL)
        fix = "allocate it before the launch, and check that the allocation worked";
    if (where->region == REGION_FREED) fix = "free it after the last kernel that uses it";
    if (where->region == REGION_SYMBOL) fix = "pass the address that cudaGetSymbolAddress gives";
    if (where->region == REGION_HOST)
        fix = "copy the data to memory from cudaMalloc and use that pointer, or use cudaMallocManaged";
    finding_help(blame->finding, "%s %s: %s", subject, region_phrase(where).text, fix);
    if (where->region == REGION_FREED) note_allocation(blame->finding, &where->allocation);
    if (where->region == REGION_HOST && allocations_find_slot(where->address, &slot))
        finding_note(
            blame->finding,
            "%s stored a device pointer at that very address, at %s: an & is missing there, or extra here",
            slot.callee.text, PLACE(slot.used_at));
    blame->found = true;
}

// The fault may come to light only when the program is already freeing things.
static bool was_live_at_launch(const struct launch *launch, uintptr_t address) {
    for (size_t i = 0; launch->number && i < launch->reference_count; i++)
        if (launch->references[i].address == address) return !launch->references[i].freed;
    return false;
}

// Any word may be a number, so only a typed pointer is blamed for being NULL or wild.
static bool consider(struct blame *blame, uintptr_t address, bool is_pointer, const char *subject) {
    struct address_info where;
    struct allocation allocation;
    if (was_live_at_launch(blame->launch, address) ||
        (allocations_find_for_kernel(address, &allocation) && !allocation.freed_at))
        return false;
    locate(address, &where);
    if (where.region == REGION_UNTRACKED || (where.region == REGION_HOST && kernels_reach_host_memory()))
        return false;
    if (!is_pointer && (where.region == REGION_NULL || where.region == REGION_NOWHERE)) return false;
    if (suspect_known(address))
        blame->follows_earlier = blame->found = true;
    else
        advise(blame, &where, subject);
    return true;
}

static void consider_arguments(struct blame *blame, bool typed_pointers) {
    const struct launch *launch = blame->launch;
    for (size_t i = 0; launch->kernel && i < launch->kernel->parameter_count; i++) {
        const struct parameter *parameter = &launch->kernel->parameters[i];
        if (parameter->type.class != (typed_pointers ? PARAMETER_POINTER : PARAMETER_OPAQUE)) continue;
        FOR_EACH_WORD (at, parameter, launch->argument_bytes) {
            TEXT(subject, 80);
            if (typed_pointers || parameter->size == sizeof(void *))
                text_add(&subject, "argument %zu is", i + 1);
            else
                text_add(&subject, "the member at byte %zu of argument %zu points to", at - parameter->offset,
                         i + 1);
            if (consider(blame, load_word(launch->arguments + at), typed_pointers, subject.data)) break;
        }
    }
}

static void consider_stored_pointers(struct blame *blame) {
    for (size_t i = 0; i < blame->launch->reference_count; i++) {
        const struct reference *reference = &blame->launch->references[i];
        struct allocation allocation;
        if (!allocations_find(reference->block.start, &allocation) || allocation.freed_at) continue;
        TEXT(subject, 80);
        text_add(&subject, "a pointer stored in #%lu points to", allocation.number);
        uintptr_t stored = allocation.contents.stored_address;
        if (stored && consider(blame, stored, false, subject.data) && allocation.contents.uploaded_at)
            finding_note(
                blame->finding,
                "it was copied there at %s; copying a struct does not copy what its pointers point to",
                PLACE(allocation.contents.uploaded_at));
    }
}

// The rest of a block's last page is mapped, so an overrun that ends there cannot be what faulted.
static struct overrun overrun_to_fault(struct range block) {
    enum { DEVICE_PAGE = 2 << 20 };
    return (struct overrun){round_up(range_end(block), DEVICE_PAGE) - range_end(block) + 1, SIZE_MAX};
}

static void blame_illegal_access(struct blame *blame) {
    consider_arguments(blame, true);
    if (!blame->follows_earlier) consider_arguments(blame, false);
    // The other arguments' blocks would only distract from one that is no block at all.
    size_t most_shown = blame->found ? 0 : MOST_BUFFERS_SHOWN;
    if (!blame->follows_earlier) consider_stored_pointers(blame);
    if (blame->follows_earlier ||
        (!blame->found && explain_wrong_device_fault(blame->finding, blame->launch)))
        return;

    const struct launch *launch = blame->launch;
    size_t shown = 0;
    bool advised = blame->found;
    if (!advised && options.guard == GUARD_FRONT) {
        finding_help(
            blame->finding,
            "with guard=front, this is probably a negative index; look for i - 1 in the first thread");
        advised = true;
    }
    for (size_t i = 0; i < launch->reference_count; i++) {
        blame->follows_earlier |= suspect_known(launch->references[i].address);
        advised = advised || advise_on_overrun(blame->finding, launch, &launch->references[i],
                                               overrun_to_fault(launch->references[i].block));
    }
    if (!advised)
        finding_help(
            blame->finding,
            "check the index against the sizes below, and any pointer that the kernel loads from memory");
    for (size_t i = 0; i < launch->reference_count && shown < most_shown; i++) {
        struct allocation allocation;
        if (!allocations_find(launch->references[i].block.start, &allocation) || allocation.freed_at)
            continue;
        note_allocation(blame->finding, &allocation);
        shown++;
    }
}

static void blame_misalignment(struct blame *blame) {
    const struct launch *launch = blame->launch;
    for (size_t i = 0; i < launch->reference_count; i++) {
        const struct reference *reference = &launch->references[i];
        if (reference->freed || reference->address % 16 == 0) continue;
        finding_help(
            blame->finding,
            "argument %u is %lu B into #%lu, and so is aligned to only %lu B; round its offset up to the "
            "size of the widest access (16 B for float4)",
            reference->parameter + 1, reference->address - reference->block.start, reference->allocation,
            reference->address & -reference->address);
        return;
    }
    finding_help(blame->finding,
                 "an access must be aligned to its own size; look for a pointer cast to a wider type");
}

static void blame_shared_memory(struct blame *blame) {
    const struct launch *launch = blame->launch;
    int fixed =
        launch->kernel && launch->context
            ? kernel_attribute(launch->kernel, CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES, launch->context->device)
            : -1;
    if (launch->shape.shared_bytes)
        finding_help(blame->finding,
                     "the launch gave %zu B of dynamic shared memory; that size is in bytes, not elements",
                     launch->shape.shared_bytes);
    else if (fixed > 0)
        finding_help(blame->finding, "check the index against the kernel's %d B of __shared__ arrays", fixed);
    else
        finding_help(blame->finding, "an extern __shared__ array needs its size at the launch: <<<grid, "
                                     "block, bytes>>>; otherwise check the index");
}

// False if the fault was an access.
static bool blame_instruction(struct blame *blame, int status) {
    if (status == CUDA_ERROR_LAUNCH_TIMEOUT)
        finding_help(blame->finding,
                     "look for a loop that does not end, or split the work into shorter launches");
    else if (status == CUDA_ERROR_INVALID_PC)
        finding_help(
            blame->finding,
            "look for a function pointer, or an object with virtual functions, that was made on the host");
    else if (status == CUDA_ERROR_ILLEGAL_INSTRUCTION)
        finding_help(blame->finding, "look for a *_sync call whose mask does not name the lanes that make "
                                     "it, a misused barrier, or a bad function pointer");
    else
        return false;
    return true;
}

static bool is_kernels_doing(int status) {
    return status && status != CUDA_ERROR_MPS_CLIENT_TERMINATED && status != CUDA_ERROR_EXTERNAL_DEVICE;
}

static void blame_launch(struct blame *blame, const struct fault_site *site) {
    if (blame->finding->rule == RULE_KERNEL_FAULT && site && site->touches_stack) {
        finding_help(blame->finding, "an index into one of the thread's local arrays is out of range");
        return;
    }
    switch (blame->finding->rule) {
    case RULE_KERNEL_FAULT: blame_illegal_access(blame); break;
    case RULE_MISALIGNED_ACCESS: blame_misalignment(blame); break;
    case RULE_SHARED_MEMORY: blame_shared_memory(blame); break;
    case RULE_DEVICE_ASSERT:
        finding_help(
            blame->finding,
            blame->launch->made_by.name && blame->launch->faulting_access
                ? "an index is out of range; check where it comes from"
                : "CUDA's own message gives the condition; check the data that the kernel was given");
        break;
    case RULE_STACK_OVERFLOW:
        finding_help(blame->finding, "make sure that the recursion ends, or raise the limit with "
                                     "cudaDeviceSetLimit(cudaLimitStackSize, bytes)");
        break;
    default: finding_help(blame->finding, "the kernel called __trap(), or a library's check did"); break;
    }
}

static void note_origin(struct finding *finding, const struct fault *fault) {
    const struct launch *launch = fault->launch;
    if (fault->node)
        finding_note(finding, "it was put in the graph at %s as %s with %s", PLACE(fault->node->stack),
                     launch_configuration(fault->node).text, launch_arguments(fault->node).text);
    if (launch && launch->made_by.name)
        finding_note(finding, "its kernel is %s", launch->kernel->name);
    else if (launch && launch->kernel)
        finding_note(finding, "launched at %s as %s with %s", PLACE(launch->stack),
                     launch_configuration(launch).text, launch_arguments(launch).text);
    else if (launch)
        finding_note(finding, "launched at %s", PLACE(launch->stack));

    const struct launch *culprit = fault->node ? fault->node : launch;
    if ((launch && launch->faulting_site && launch->faulting_site->line) ||
        (culprit && launch_is_prebuilt(culprit)))
        return;
    if (!fault->site && fault->dump_is_unfinished)
        finding_note(finding, "the device line follows once the driver has dumped the grid, in some seconds");
    else if (!fault->site)
        finding_note(finding, "there is no device line, because %s",
                     dump_enabled() ? "the driver left no dump" : dump_absence_reason());
    else if (!fault->site->line)
        finding_note(finding, "build with -lineinfo to see the device line");
}

// An offset into a wheel's kernel means nothing to its user.
static bool is_told_in_python(const struct launch *launch, const struct fault_site *site) {
    return launch && launch->stack->script &&
           (launch->made_by.name || (launch_is_prebuilt(launch) && !site->line));
}

static void quote_fault(struct finding *finding, const struct fault *fault, const struct stack *host) {
    const struct launch *launch = fault->launch;
    enum rule rule = finding->rule;
    // A copy may make the access in a function of ours, so its own record knows the place better than the
    // dump.
    if (launch && launch->faulting_site &&
        (rule == RULE_KERNEL_FAULT || rule == RULE_MISALIGNED_ACCESS || rule == RULE_SHARED_MEMORY))
        finding_quote_device(finding, launch->faulting_site);
    else if (fault->site && !is_told_in_python(launch, fault->site))
        finding_quote_device(finding, fault->site);
    else if (host)
        finding_quote(finding, host);
}

void check_fault(const struct fault *fault, struct finding *finding) {
    const struct launch *launch = fault->launch;
    const struct stack *host = launch              ? launch->stack
                               : fault->noticed_by ? call_stack(fault->noticed_by)
                                                   : NULL;
    enum rule rule = classify(fault);
    finding_start(finding, rule, host, "%s", launch ? launch_title(launch).text : "a kernel");
    name_kernel(finding, fault->node ? fault->node : launch);
    if (fault->node) finding_extend_title(finding, ", in %s,", launch_title(fault->node).text);
    if (fault->other_suspects && !fault->node)
        finding_extend_title(finding, ", or one of %zu later launches,", fault->other_suspects);
    finding_extend_title(finding, " %s", deed(rule, fault->status));
    quote_fault(finding, fault, host);

    struct blame blame = {finding, .launch = fault->node ? fault->node : launch};
    if (launch && launch->fault_is_explained)
        blame.follows_earlier = true;
    else if (blame.launch && is_kernels_doing(fault->status) && !blame_instruction(&blame, fault->status))
        blame_launch(&blame, fault->site);
    if (launch && launch->faulting_access) finding_note(finding, "%s", launch->faulting_access);
    if (blame.follows_earlier)
        finding_extend_title(finding, ", probably because of %s",
                             findings_counted(SEVERITY_ERROR)     ? "the error above"
                             : findings_counted(SEVERITY_WARNING) ? "the warning above"
                                                                  : "a finding that was suppressed");
    note_origin(finding, fault);
    finding_note(finding, "a fault ends the whole CUDA context, so this kernel's other results are lost too");
}
