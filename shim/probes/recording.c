#include "probes/recording.h"

#include "report/output.h"
#include "report/summary.h"
#include "state/address_info.h"
#include "state/describe.h"

static void add_buffer(struct text *line, const struct scanned_buffer *buffer, const char *role,
                       size_t element_size) {
    const struct scan_result *after = &buffer->after;
    struct allocation allocation = {0};
    allocations_find(buffer->reference->block.start, &allocation);
    text_add(line, "\t%u %s %lu %lu %u %zu %llx %llu %llx %llx %llx %llu %llu %a %a %s",
             buffer->reference->parameter + 1, role, buffer->reference->allocation, buffer->target.size,
             buffer->target.format, element_size, buffer->before.fingerprint, buffer->before.unwritten_bytes,
             after->fingerprint, after->bag, after->head, after->nans, after->infinities, after->sum,
             after->magnitude, PLACE(allocation.allocated_at));
}

// Leaves out what differs between two runs of one program: addresses, and the padding in structs.
static void add_scalars(struct text *line, const struct launch *launch) {
    for (size_t i = 0; launch->kernel && i < smaller(launch->kernel->parameter_count, 64); i++) {
        const struct parameter *parameter = &launch->kernel->parameters[i];
        const struct reference *reference = launch_reference(launch, i);
        uint64_t value = launch_argument(launch, i);
        bool is_number =
            parameter->type.class != PARAMETER_POINTER && parameter->type.class != PARAMETER_OPAQUE;
        if (i) text_add(line, ", ");
        if (reference)
            text_add(line, "+%lu", reference->address - reference->block.start);
        else if (is_number &&
                 (parameter->type.class == PARAMETER_REAL || !looks_like_address(value) || value >> 44 == 0))
            describe_number(line, parameter, value);
        else if (parameter->type.class == PARAMETER_POINTER || is_number)
            text_add(line, value ? "address" : "NULL");
        else if (!launch->kernel->typed && parameter->size <= sizeof(uint32_t))
            text_add(line, "0x%lx", value);
        else
            text_add(line, "{}");
    }
}

// Covers what add_scalars() leaves out, except for where each block happens to lie.
static uint64_t hash_arguments(const struct launch *launch) {
    uint64_t hash = 0;
    for (size_t at = 0; at < launch->argument_bytes; at += sizeof hash) {
        uint64_t word = 0;
        memcpy(&word, launch->arguments + at, smaller(sizeof word, launch->argument_bytes - at));
        for (size_t i = 0; i < launch->reference_count; i++) {
            const struct reference *reference = &launch->references[i];
            if (word == reference->address && !reference->freed) word -= reference->block.start;
        }
        hash = hash_word(hash, word);
    }
    return hash;
}

void record_launch(const struct launch *launch, const struct scanned_buffer *buffers, size_t count) {
    TEXT(line, 12 * KIB);
    struct launch shown = *launch;
    shown.stream = NULL; // Streams are numbered as they are made, which threads do in any order.
    text_add(&line, "launch\t%lu\t%s\t%s\t%s\t", launch->number,
             launch->kernel ? launch->kernel->name : launch->label, PLACE(launch->stack),
             launch_configuration(&shown).text);
    add_scalars(&line, launch);
    text_add(&line, " @%lx", hash_arguments(launch));
    for (size_t i = 0; i < count; i++) {
        const struct reference *reference = buffers[i].reference;
        const char *role = reference->read_only ? "r" : "w";
        add_buffer(&line, &buffers[i], reference->certain ? role : "?",
                   reference_type(launch, reference).element_size);
    }
    text_add(&line, "\n");
    output_record(line.data);
}

void record_transfer(struct call *call, const struct transfer *transfer) {
    struct context *context = context_of_stream(call->stream);
    if (!context || transfer_is_empty(transfer) || !context_own_stream(context)) return;
    struct allocation allocation;
    bool to_device = operand_is_address(&transfer->to) && transfer->to.space != SPACE_HOST &&
                     driver_range(transfer->to.address).size;
    const struct operand *operand = to_device ? &transfer->to : &transfer->from;
    struct range extent = transfer_extent(transfer, operand);
    if (!operand_is_address(operand) || !driver_range(extent.start).size) return;
    // A __device__ variable is no allocation of ours, but it is an input all the same.
    if (!allocations_find(extent.start, &allocation))
        allocation = (struct allocation){0};
    else if (!scan_can_read(&allocation, context))
        return;

    struct reference reference = {extent.start, extent, allocation.number, .certain = true};
    struct scanned_buffer buffer = {&reference,
                                    {extent.start, extent.size, (uint8_t)allocation.contents.format, true,
                                     allocation.contents.element_size % 8 == 0}};
    struct device_job *job = scan_start(context, call->stream, &buffer.target, 1);
    if (device_job_await(job, LONGEST_WAIT)) {
        buffer.after = scan_result_of(job, 0);
        bool from_host = transfer->from.space == SPACE_HOST ||
                         (transfer->from.space == SPACE_ANY && !driver_range(transfer->from.address).size);
        TEXT(line, 1024);
        text_add(&line, "%s\t%lu\t%s\t%s\t%zu B\t",
                 !to_device  ? "download"
                 : from_host ? "upload"
                             : "copy",
                 summary_counted(TALLY_LAUNCHES), call_name(call).text, PLACE(call_stack(call)), extent.size);
        add_buffer(&line, &buffer, "w", allocation.contents.element_size);
        text_add(&line, "\n");
        output_record(line.data);
    }
    device_job_release(job);
}
