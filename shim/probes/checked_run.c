#include "probes/checked_run.h"

#include "device/exchange.h"
#include "device/race_shadow.h"
#include "device/shadows.h"
#include "probes/race_sample.h"
#include "state/address_info.h"

#include <stdlib.h>

enum { MOST_BLOCKS_WITH_FOOTPRINTS = 1024, MOST_BLOCKS_UPLOADED = 16384 };

static struct bounds unknown_bounds(uint64_t value) {
    return (struct bounds){.size = UINT64_MAX, .value = value, .state = BOUNDS_UNKNOWN};
}

// Any word may be a number, so only NULL and typed pointers are worth asking the driver about.
static struct bounds bounds_outside_blocks(uint64_t value, bool is_pointer) {
    struct address_info where = {.region = value ? REGION_UNTRACKED : REGION_NULL};
    if (value && is_pointer) locate(value, &where);
    bool is_host = where.region == REGION_HOST || where.region == REGION_SYMBOL;
    if (where.region == REGION_NULL || (is_host && !kernels_reach_host_memory()))
        return (struct bounds){.value = value, .state = BOUNDS_UNREACHABLE};
    return unknown_bounds(value);
}

static struct bounds bounds_of_word(const struct checked_run *run, uint64_t value, bool is_pointer) {
    struct address_info where;
    const struct allocation *block = &where.allocation;
    if (!allocations_find_for_kernel(value, &where.allocation))
        return bounds_outside_blocks(value, is_pointer);
    if (!block_has_bounds(block)) return unknown_bounds(value);
    const struct bounds *row = block_table_find(run->table, block->range.start);
    uint32_t clearance = row && row->value == block->number ? row->clearance : 0;
    if (block->freed_at) {
        locate(value, &where);
        if (where.region != REGION_FREED) return unknown_bounds(value);
        return (struct bounds){
            .start = block->range.start, .value = value, .state = BOUNDS_FREED, .clearance = clearance};
    }
    return (struct bounds){.start = block->range.start,
                           .size = block->range.size,
                           .value = value,
                           .state = BOUNDS_LIVE,
                           .clearance = clearance,
                           .shadow = row && row->value == block->number ? row->shadow : 0};
}

static struct bounds bounds_of_root(const struct checked_run *run, size_t index) {
    const struct ptx_root *root = &run->copy->roots[index].root;
    const struct launch *launch = run->launch;
    if (root->kind == ROOT_VARIABLE) {
        struct range variable = run->copy->variables[index];
        return (struct bounds){
            .start = variable.start, .size = variable.size, .value = variable.start, .state = BOUNDS_LIVE};
    }
    if (root->parameter >= launch->kernel->parameter_count) return unknown_bounds(0);
    const struct parameter *parameter = &launch->kernel->parameters[root->parameter];
    size_t offset = (size_t)parameter->offset + root->offset;
    if (offset + sizeof(uint64_t) > launch->argument_bytes) return unknown_bounds(0);
    return bounds_of_word(run, load_word(launch->arguments + offset),
                          parameter->type.class == PARAMETER_POINTER);
}

static size_t root_footprint_bytes(const struct checked_run *run) {
    return run->copy->variant.checks & CHECK_FOOTPRINTS
               ? FOOTPRINT_STRIPES * run->copy->reply.given_root_count * sizeof(struct footprint)
               : 0;
}

static size_t table_bytes(const struct checked_run *run) { return run->table->count * sizeof(struct bounds); }

static bool take_workspace(struct checked_run *run, struct context *context, bool may_precede) {
    bool looks_up = run->copy->reply.looks_up_blocks;
    size_t roots_end = sizeof(struct check_scratch) + root_footprint_bytes(run);
    bool follows_blocks = looks_up && run->copy->variant.checks & CHECK_FOOTPRINTS &&
                          run->table->count <= MOST_BLOCKS_WITH_FOOTPRINTS;
    bool uploads = looks_up && may_precede && run->table->count <= MOST_BLOCKS_UPLOADED;
    run->result_bytes = roots_end + (follows_blocks ? run->table->count * sizeof(struct footprint) : 0);
    run->used_bytes = run->result_bytes + (uploads ? table_bytes(run) : 0);
    run->workspace = device_buffer_take(&context->pools->workspaces, run->used_bytes, !may_precede);
    if (!run->workspace) return false;
    uint64_t start = run->workspace->range.start;
    const struct device_buffer *heap = context->pools->heap_is_stale ? NULL : context->pools->heap;
    *run->parameters = (struct check_parameters){
        .log = run->log->device,
        .scratch = start,
        .blocks = uploads ? start + run->result_bytes : run->table->buffer->device,
        .root_footprints = root_footprint_bytes(run) ? start + sizeof(struct check_scratch) : 0,
        .block_footprints = follows_blocks ? start + roots_end : 0,
        .heap = heap ? heap->range.start : 0,
        .block_count = (uint32_t)run->table->count};
    return true;
}

// A store through a pointer that lies in no block, such as one before an array, marks no shadow.
static void doubt_shadows(struct checked_run *run) {
    size_t count = run->copy->reply.given_root_count;
    bool has_stray_root = false;
    for (size_t i = 0; i < count; i++)
        has_stray_root |= run->roots[i].state == BOUNDS_UNKNOWN && run->roots[i].value >> 32 &&
                          (run->copy->roots[i].root.uses & (USE_WRITE | USE_ATOMIC));
    if (!has_stray_root) return;
    shadows_give_up();
    for (size_t i = 0; i < count; i++) run->roots[i].shadow = 0;
}

struct checked_run *checked_run_new(struct launch *launch, struct kernel_copy *copy, struct context *context,
                                    bool may_precede) {
    size_t count = launch->kernel->parameter_count;
    size_t root_count = copy->reply.given_root_count;
    struct checked_run *run =
        calloc(1, sizeof *run + (count + 1) * sizeof(void *) + sizeof(struct check_parameters) +
                      root_count * sizeof(struct bounds));
    if (!run) {
        copy_release(copy);
        return NULL;
    }
    *run = (struct checked_run){launch_hold(launch), copy, block_table_current(context),
                                result_buffer_take(context, sizeof(struct violation_log)),
                                .arguments = (void **)(run + 1)};
    run->parameters = (struct check_parameters *)(run->arguments + count + 1);
    run->roots = (struct bounds *)(run->parameters + 1);
    if (!run->table || !run->log || !take_workspace(run, context, may_precede)) {
        checked_run_free(run);
        return NULL;
    }
    memset(run->log->host, 0, sizeof(struct violation_log));
    launch_list_arguments(launch, run->arguments, run->parameters);
    run->parameters->races = race_sample_for(launch, copy, context);
    for (size_t i = 0; i < root_count; i++) run->roots[i] = bounds_of_root(run, i);
    doubt_shadows(run);
    return run;
}

static struct device_job *exchange(const struct checked_run *run, CUstream stream, struct exchange_job job) {
    struct job_addresses addresses;
    bool to_host = !job.to;
    struct device_job *made =
        device_job_new((struct context *)run->table->context, 1, to_host ? job.copied_bytes : 0, &addresses);
    job.completion = addresses.completions;
    if (to_host) job.to = addresses.result;
    return device_job_launch(made, stream, OWN_EXCHANGE, (struct job_shape){1, 1, EXCHANGE_THREADS, 0}, &job);
}

bool checked_run_before(struct checked_run *run, CUstream stream, bool timed) {
    struct range workspace = run->workspace->range;
    size_t uploaded = run->used_bytes - run->result_bytes;
    bool is_needed = uploaded || !run->workspace->zeroed;
    if (is_needed || timed)
        run->before =
            exchange(run, stream,
                     (struct exchange_job){.from = run->table->buffer->device,
                                           .to = workspace.start + run->result_bytes,
                                           .copied_bytes = uploaded,
                                           .zeroed = workspace.start,
                                           .zeroed_bytes = run->workspace->zeroed ? 0 : run->result_bytes});
    if (!run->workspace->zeroed) run->used_bytes = workspace.size;
    run->workspace->zeroed = false;
    return run->before || !is_needed;
}

void checked_run_after(struct checked_run *run, CUstream stream) {
    uint64_t start = run->workspace->range.start;
    run->after = exchange(run, stream,
                          (struct exchange_job){.from = start,
                                                .copied_bytes = run->result_bytes,
                                                .zeroed = start,
                                                .zeroed_bytes = run->used_bytes});
}

size_t checked_run_records(const struct checked_run *run, const struct violation **records) {
    *records = ((const struct violation_log *)run->log->host)->records;
    size_t count = 0;
    while (count < MAX_VIOLATIONS && __atomic_load_n(&(*records)[count].kind, __ATOMIC_ACQUIRE)) count++;
    return count;
}

static uint64_t clock_of(const struct device_job *job) {
    struct completion completion = device_job_completion(job, 0);
    return (uint64_t)completion.last << 32 | completion.first;
}

uint64_t checked_run_duration(const struct checked_run *run) {
    if (!device_job_done(run->before) || !device_job_done(run->after)) return 0;
    return clock_of(run->after) - smaller(clock_of(run->before), clock_of(run->after));
}

uint32_t checked_run_threads_at(const struct checked_run *run, uint32_t site) {
    if (!device_job_done(run->after)) return 0;
    return ((const struct check_scratch *)device_job_result(run->after))->sites[site % SITE_SLOTS].threads;
}

const struct bounds *checked_run_bounds(const struct checked_run *run, uint32_t origin) {
    size_t index = origin & ORIGIN_INDEX;
    if (origin & ORIGIN_BLOCK) return index < run->table->count ? &run->table->rows[index] : NULL;
    return origin < run->copy->reply.given_root_count ? &run->roots[origin] : NULL;
}

static void widen(struct extent *whole, struct extent part) {
    *whole = (struct extent){(uint32_t)larger(whole->inverted_first, part.inverted_first),
                             (uint32_t)larger(whole->end, part.end)};
}

static struct range range_of(const struct bounds *bounds, struct extent extent) {
    uint32_t first = ~extent.inverted_first;
    if (extent.end <= first || extent.end > bounds->size || bounds->size >= 4 * GIB) return (struct range){0};
    return (struct range){bounds->start + first, extent.end - first};
}

struct block_footprint checked_run_footprint(const struct checked_run *run, uint32_t origin) {
    const struct bounds *bounds = checked_run_bounds(run, origin);
    bool is_row = origin & ORIGIN_BLOCK;
    uint64_t array = is_row ? run->parameters->block_footprints : run->parameters->root_footprints;
    if (!bounds || bounds->state != BOUNDS_LIVE || !array || !device_job_done(run->after))
        return (struct block_footprint){0};
    const struct footprint *stripes = (const struct footprint *)((const char *)device_job_result(run->after) +
                                                                 (array - run->parameters->scratch));
    struct footprint whole = {0};
    for (size_t i = 0; i < (is_row ? 1 : FOOTPRINT_STRIPES); i++) {
        const struct footprint *stripe =
            &stripes[i * run->copy->reply.given_root_count + (origin & ORIGIN_INDEX)];
        widen(&whole.read, stripe->read);
        widen(&whole.written, stripe->written);
    }
    return (struct block_footprint){.read = range_of(bounds, whole.read),
                                    .written = range_of(bounds, whole.written)};
}

void checked_run_free(struct checked_run *run) {
    if (run->workspace && device_job_done(run->after)) run->workspace->zeroed = true;
    // If one of our kernels is still queued, it would clear the memory under its next user.
    if ((!run->before || device_job_done(run->before)) && (!run->after || device_job_done(run->after)))
        device_buffer_give(run->workspace);
    if (run->table && run->parameters->races.shadow) race_shadow_release(run->table->context);
    device_job_release(run->before);
    device_job_release(run->after);
    result_buffer_give(run->log);
    block_table_release(run->table);
    // The leak search would take these for the program's pointers.
    for (size_t i = 0; i < run->copy->reply.given_root_count; i++)
        ((volatile struct bounds *)run->roots)[i] = (struct bounds){0};
    copy_release(run->copy);
    launch_release(run->launch);
    free(run);
}
