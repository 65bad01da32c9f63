// Races between streams, and between the GPU and the host.
//
// A copy's bytes are exact. A kernel's are not: it may use any part of a block, so it is accused
// only where it was seen to change the bytes, or where every part of the block would be a conflict.
#include "check/explain.h"
#include "state/handles.h"

static bool is_whole(const struct access *access) { return access->bytes.size == access->block.size; }

static bool range_contains(struct range outer, struct range inner) {
    return inner.start >= outer.start && range_end(inner) <= range_end(outer);
}

static bool changed_within(const struct access *kernel, struct range bytes) {
    struct range windows[CHANGE_WINDOWS];
    for (size_t i = kernel->changed ? change_windows(kernel->block, windows) : 0; i-- > 0;)
        if ((kernel->changed >> i & 1) && range_contains(bytes, windows[i])) return true;
    return false;
}

static bool changed_throughout(const struct access *kernel) {
    struct range windows[CHANGE_WINDOWS];
    return kernel->changed &&
           (size_t)__builtin_popcount(kernel->changed) == change_windows(kernel->block, windows);
}

// A pointer into the middle of a block is where the kernel starts, unless it is one end of a range.
static bool starts_at_its_pointer(const struct access *kernel) {
    size_t pointers = 0;
    for (size_t i = 0; i < kernel->launch->reference_count; i++)
        pointers += kernel->launch->references[i].allocation == kernel->allocation;
    return pointers == 1 && kernel->bytes.start != kernel->block.start && !kernel->writes;
}

// Kernels can order themselves through a flag or a counter that they share.
static bool share_another_block(const struct access *a, const struct access *b) {
    for (const struct reference *x = a->launch->references;
         x < a->launch->references + a->launch->reference_count; x++)
        for (const struct reference *y = b->launch->references;
             y < b->launch->references + b->launch->reference_count; y++)
            if (x->allocation == y->allocation && x->allocation != a->allocation &&
                !(x->read_only && y->read_only))
                return true;
    return false;
}

static bool kernel_conflicts(const struct access *kernel, const struct access *other) {
    if (other->kind == ACCESS_KERNEL)
        return changed_throughout(kernel) && !other->writes && !share_another_block(kernel, other);
    if (changed_within(kernel, other->bytes)) return true;
    return other->writes && (is_whole(other) ||
                             (starts_at_its_pointer(kernel) && ranges_overlap(other->bytes, kernel->bytes)));
}

bool accesses_race(const struct access *earlier, const struct access *later) {
    if (earlier->kind == ACCESS_KERNEL || later->kind == ACCESS_KERNEL)
        return (earlier->kind == ACCESS_KERNEL && kernel_conflicts(earlier, later)) ||
               (later->kind == ACCESS_KERNEL && kernel_conflicts(later, earlier));
    bool both_set = earlier->kind == ACCESS_SET && later->kind == ACCESS_SET; // Most often to the same value.
    return (earlier->writes || later->writes) && !both_set && ranges_overlap(earlier->bytes, later->bytes);
}

static struct phrase actor(const struct access *access) {
    if (access->launch) return launch_title(access->launch);
    struct phrase phrase;
    memcpy(phrase.text, call_name_of(access->call).text, sizeof(struct call_name));
    return phrase;
}

static const char *verb(const struct access *access) {
    if (access->kind == ACCESS_ALLOCATE) return "allocates";
    if (access->kind == ACCESS_FREE) return "frees";
    if (access->kind == ACCESS_KERNEL && access->writes && !access->changed) return "uses";
    return access->writes ? "writes" : "reads";
}

void check_stream_race(struct call *call, const struct access *earlier, const struct access *later) {
    struct finding finding;
    struct allocation allocation;
    struct stream_name first = stream_name(earlier->stream);
    struct stream_name second = stream_name(later->stream);
    finding_start(&finding, RULE_STREAM_RACE, later->stack,
                  "%s %s #%lu in %s, and nothing orders it after %s, which %s it in %s", actor(later).text,
                  verb(later), later->allocation, second.text, actor(earlier).text, verb(earlier),
                  first.text);
    name_kernel(&finding, later->launch ? later->launch : earlier->launch);
    finding_quote(&finding, later->stack);
    finding_quote(&finding, earlier->stack);
    finding_help(&finding,
                 "record an event in %s after the earlier one, and make %s wait for it with "
                 "cudaStreamWaitEvent; or use one stream",
                 first.text, second.text);
    if (earlier->kind != ACCESS_KERNEL && !strstr(earlier->call->symbol, "Async"))
        finding_note(
            &finding,
            "%s can return before the device has the bytes, and a non-blocking stream does not wait for it",
            actor(earlier).text);
    if (allocations_find(later->block.start, &allocation) && allocation.number == later->allocation) {
        allocation.freed_at = NULL;
        note_allocation(&finding, &allocation);
    }
    finding_note(&finding,
                 "this is judged by the program's calls, so it holds even if this run's results were right");
    report_call(call, &finding);
}

// A loop that waits for a flag reads early on purpose. Its line is all that tells it apart.
static bool looks_like_polling(const struct access *access, const struct stack *stack) {
    struct source_call source;
    if (!output_ask_source(stack, "", &source)) return access->block.size <= 64;
    static const char *const signs[] = {"while", "volatile", "atomic", ".load(", ".wait("};
    FOR_EACH_ITEM (sign, signs) {
        if (strstr(source.arguments[0], *sign)) return true;
    }
    return false;
}

bool check_host_race(const struct access *access, uintptr_t address, bool writing,
                     const struct stack *stack) {
    if (!writing && looks_like_polling(access, stack)) return false;
    struct finding finding;
    struct allocation allocation;
    finding_start(&finding, RULE_HOST_RACE, stack,
                  "host code %s #%lu at offset %lu, without waiting for %s, which %s it",
                  writing ? "wrote to" : "read", access->allocation, address - access->block.start,
                  actor(access).text, access->writes ? "writes" : "reads");
    name_kernel(&finding, access->launch);
    finding_quote(&finding, stack);
    finding_quote(&finding, access->stack);
    finding_help(
        &finding,
        "that call returns before its work is done: call %s first, or wait for an event recorded after it",
        access->stream == CU_STREAM_LEGACY ? "cudaDeviceSynchronize" : "cudaStreamSynchronize");
    if (allocations_find(access->block.start, &allocation)) note_allocation(&finding, &allocation);
    report(&finding);
    return true;
}
