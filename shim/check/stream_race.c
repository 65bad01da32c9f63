// Races between streams.
//
// A copy's bytes are exact. A kernel's pointer argument proves nothing: a flag may skip it, or the kernel may
// choose between two buffers. So a kernel is accused only of the bytes in its footprint.
#include "check/explain.h"
#include "state/freed_tensors.h"
#include "state/handles.h"

// For a copy, a set, an allocation or a free. An empty range is not covered.
static bool covers(const struct access *exact, struct range bytes) {
    if (!bytes.size || bytes.start < exact->bytes.start || range_end(bytes) > range_end(exact->bytes))
        return false;
    return !exact->pitch || (bytes.start - exact->bytes.start) % exact->pitch + bytes.size <= exact->width;
}

// Only the two ends of a footprint's range are certain to have been touched.
static bool covers_an_end(const struct access *exact, struct range touched) {
    return touched.size &&
           (covers(exact, range_at(touched.start)) || covers(exact, range_at(range_end(touched) - 1)));
}

static bool exact_accesses_overlap(const struct access *a, const struct access *b) {
    if (a->is_partial || b->is_partial)
        return a->is_partial ? !b->is_partial && covers(b, a->bytes) : covers(a, b->bytes);
    if (!a->pitch && !b->pitch) return ranges_overlap(a->bytes, b->bytes);
    return covers_an_end(a, b->bytes) || covers_an_end(b, a->bytes);
}

static uint32_t own_changes(const struct access *kernel) {
    return kernel->footprint->other_writers ? 0 : kernel->footprint->changed_windows;
}

static bool writes_within(const struct access *kernel, const struct access *exact) {
    struct range windows[CHANGE_WINDOWS];
    for (size_t i = change_windows(kernel->block, windows); i-- > 0;)
        if ((own_changes(kernel) >> i & 1) && covers(exact, windows[i])) return true;
    return covers_an_end(exact, kernel->footprint->written);
}

static struct kernel_facts facts_of(const struct access *kernel) { return kernel->launch->kernel->facts; }

// What each of the two does to the bytes that they share.
struct conflict {
    bool found, first_writes, second_writes;
};

static struct conflict kernel_against_exact(const struct access *kernel, const struct access *exact) {
    // The kernel may be waiting for a flag that follows the copy.
    if (facts_of(kernel).waits_for_memory || exact->is_partial) return (struct conflict){0};
    if (writes_within(kernel, exact)) return (struct conflict){true, true, exact->writes};
    return (struct conflict){exact->writes && covers_an_end(exact, kernel->footprint->read), false, true};
}

// Two kernels that only write the same bytes most often write the same value, such as an error flag.
static struct conflict kernel_against_kernel(const struct access *a, const struct access *b) {
    // Kernels can order themselves through a flag, a lock or a counter.
    if (facts_of(a).waits_for_memory || facts_of(b).waits_for_memory ||
        (facts_of(a).synchronizes && facts_of(b).synchronizes))
        return (struct conflict){0};
    if (footprints_meet(a->footprint->written, b->footprint->read))
        return (struct conflict){true, true, false};
    return (struct conflict){footprints_meet(a->footprint->read, b->footprint->written), false, true};
}

static bool is_blocking_transfer(const struct access *access) {
    return (access->kind == ACCESS_COPY || access->kind == ACCESS_SET) &&
           !strstr(access->call->symbol, "Async");
}

static struct conflict conflict_between(const struct access *a, const struct access *b) {
    // An MPI sets SYNC_MEMOPS on the blocks that it is given, which makes those transfers wait.
    if (b->kind == ACCESS_BY_HOST && is_blocking_transfer(a)) return (struct conflict){0};
    if (a->kind == ACCESS_KERNEL)
        return (b->kind == ACCESS_KERNEL ? kernel_against_kernel : kernel_against_exact)(a, b);
    if (b->kind == ACCESS_KERNEL) {
        struct conflict reversed = kernel_against_exact(b, a);
        return (struct conflict){reversed.found, reversed.second_writes, reversed.first_writes};
    }
    bool both_set = a->kind == ACCESS_SET && b->kind == ACCESS_SET; // Most often to the same value.
    return (struct conflict){(a->writes || b->writes) && !both_set && exact_accesses_overlap(a, b), a->writes,
                             b->writes};
}

static const char *verb(const struct access *access, bool writes) {
    if (access->kind == ACCESS_ALLOCATE) return "allocates";
    if (access->kind == ACCESS_FREE) return "frees";
    return writes ? "writes" : "reads";
}

static void advise_on_tensors(struct finding *finding, const struct access *earlier,
                              const struct access *later) {
    struct allocation freed;
    if (earlier->allocation == later->allocation) {
        finding_help(finding,
                     "before the later one, make its stream wait for the other: later.wait_stream(earlier) "
                     "in PyTorch, or later.wait_event(earlier.record()) in CuPy");
        return;
    }
    finding_help(finding,
                 "the pool gave #%lu the memory of #%lu, which %s had yet to finish with: call "
                 "record_stream() on a tensor that another stream uses, or wait for that stream first",
                 later->allocation, earlier->allocation, stream_name(earlier->stream).text);
    if (freed_tensors_find(earlier->allocation, &freed)) note_allocation(finding, &freed);
}

bool check_stream_race(const struct access *earlier, const struct access *later, struct finding *finding) {
    struct conflict conflict = conflict_between(earlier, later);
    if (!conflict.found) return false;
    bool by_host = later->kind == ACCESS_BY_HOST;
    struct stream_name first = stream_name(earlier->stream);
    struct stream_name second = stream_name(later->stream);
    finding_start(finding, RULE_STREAM_RACE, later->stack,
                  "%s %s %s%s%s, and nothing orders it after %s, which %s it in %s", access_actor(later).text,
                  verb(later, conflict.second_writes),
                  access_memory(later->launch || later->in_pool ? later : earlier).text,
                  by_host ? "" : " in ", by_host ? "" : second.text, access_actor(earlier).text,
                  verb(earlier, conflict.first_writes), first.text);
    name_kernel(finding, later->launch ? later->launch : earlier->launch);
    finding_quote(finding, later->stack);
    finding_quote(finding, earlier->stack);
    if (by_host)
        finding_help(finding, "MPI knows nothing of streams: wait for %s with cudaStreamSynchronize first",
                     first.text);
    else if (later->in_pool || later->by.name || earlier->by.name)
        advise_on_tensors(finding, earlier, later);
    else
        finding_help(finding,
                     "record an event in %s after the earlier one, and make %s wait for it with "
                     "cudaStreamWaitEvent; or use one stream",
                     first.text, second.text);
    if (earlier->kind == ACCESS_OPERAND || later->kind == ACCESS_OPERAND)
        finding_note(
            finding,
            "a library works in the stream that it was given, as by cublasSetStream, or else in stream 0");
    if (is_blocking_transfer(earlier))
        finding_note(
            finding,
            "%s can return before the device has the bytes, and a non-blocking stream does not wait for it",
            access_actor(earlier).text);
    note_block_of(finding, later);
    finding_note(finding,
                 "this is judged by the program's calls, so it holds even if this run's results were right");
    return true;
}

static struct phrase node_title(const struct access *access) {
    if (access->launch) return launch_title(access->launch);
    return access->kind == ACCESS_SET ? (struct phrase){"a set"} : (struct phrase){"a copy"};
}

bool check_node_race(const struct access *first, const struct access *second, struct finding *finding) {
    struct conflict conflict = conflict_between(first, second);
    if (!conflict.found) return false;
    finding_start(finding, RULE_STREAM_RACE, second->stack,
                  "%s %s %s in a graph, and no edge orders it after %s, which %s it", node_title(second).text,
                  verb(second, conflict.second_writes), access_memory(second).text, node_title(first).text,
                  verb(first, conflict.first_writes));
    name_kernel(finding, second->launch ? second->launch : first->launch);
    finding_quote(finding, second->stack);
    finding_quote(finding, first->stack);
    finding_help(
        finding,
        "make one node depend on the other; in a capture, with cudaEventRecord and cudaStreamWaitEvent");
    note_block_of(finding, second);
    return true;
}
