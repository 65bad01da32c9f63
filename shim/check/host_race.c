// The host touches memory that the GPU may still be using, or asks for a time that it may not have yet.
//
// A copy's bytes are exact. A kernel's pointer argument proves nothing, so it is accused only of the bytes
// that it changed and of those in its footprint.
#include "check/explain.h"

static struct range overlap_of(struct range a, struct range b) {
    uintptr_t start = larger(a.start, b.start);
    return (struct range){start, ranges_overlap(a, b) ? smaller(range_end(a), range_end(b)) - start : 0};
}

static bool kernel_changed(const struct host_touch *touch) {
    const struct access *kernel = touch->work;
    struct range bytes = overlap_of(touch->bytes, kernel->bytes);
    size_t offset = bytes.start - kernel->bytes.start;
    return touch->before && bytes.size && !kernel->footprint->other_writers &&
           memcmp(touch->before + offset, touch->after + offset, bytes.size) != 0;
}

// Only the ends of a footprint are certain. In an array of numbers, so is all between them if it starts at
// the argument and has one element for each thread.
static bool is_in_footprint(const struct host_touch *touch, struct range used) {
    if (!ranges_overlap(used, touch->bytes)) return false;
    if (range_holds(touch->bytes, used.start) || range_holds(touch->bytes, range_end(used) - 1)) return true;
    const struct launch *launch = touch->work->launch;
    const struct reference *reference = access_reference(touch->work);
    size_t element = reference_type(launch, reference).element_size;
    return element && used.start == reference->address && used.size / element <= launch_threads(launch) &&
           used.size / element > launch_threads(launch) - dim3_volume(launch->shape.block);
}

enum use { UNUSED, READS, WRITES };

static enum use use_of(const struct host_touch *touch) {
    const struct access *work = touch->work;
    if (work->kind != ACCESS_KERNEL)
        return !ranges_overlap(touch->bytes, work->bytes) ? UNUSED : work->writes ? WRITES : READS;
    if (kernel_changed(touch) || is_in_footprint(touch, work->footprint->written)) return WRITES;
    return is_in_footprint(touch, work->footprint->read) ? READS : UNUSED;
}

static const char *wait_for(const struct access *work) {
    if (work->by.name) return "torch.cuda.synchronize()";
    return work->stream == CU_STREAM_LEGACY ? "cudaDeviceSynchronize" : "cudaStreamSynchronize";
}

bool check_host_race(const struct host_touch *touch, struct finding *finding) {
    const struct access *work = touch->work;
    enum use use = use_of(touch);
    if (use == UNUSED || !ranges_overlap(touch->bytes, work->block) || (use == READS && !touch->writing))
        return false;
    finding_start(finding, RULE_HOST_RACE, touch->stack,
                  "host code %s %s at offset %lu, without waiting for %s, which %s it",
                  touch->writing ? "wrote to" : "read", access_memory(work).text,
                  larger(touch->bytes.start, work->bytes.start) - work->block.start, access_actor(work).text,
                  use == WRITES ? "writes" : "reads");
    name_kernel(finding, work->launch);
    finding_quote(finding, touch->stack);
    finding_quote(finding, work->stack);
    finding_help(
        finding,
        "that call returns before its work is done: call %s first, or wait for an event recorded after it",
        wait_for(work));
    note_block_of(finding, work);
    return true;
}

void check_early_elapsed_time(struct call *call, struct finding *finding) {
    start_about_call(finding, RULE_HOST_RACE, call, "was called without waiting for its events");
    finding_help(finding, "wait for the later event with cudaEventSynchronize first");
    finding_note(finding, "this time they had happened; otherwise the call fails, and stores no time");
}
