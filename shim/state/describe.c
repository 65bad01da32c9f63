#include "state/describe.h"

#include "state/devices.h"
#include "state/handles.h"

#define PHRASE(phrase, text)                                                                                 \
    struct phrase phrase;                                                                                    \
    struct text text = text_in((phrase).text, sizeof(phrase).text)

struct phrase operator_title(struct operator_name made_by) {
    PHRASE(phrase, text);
    text_add(&text, "`%s`%s", made_by.name, made_by.in_backward_pass ? " in the backward pass" : "");
    return phrase;
}

struct phrase launch_title(const struct launch *launch) {
    PHRASE(phrase, text);
    if (launch->made_by.name && launch->number)
        text_add(&text, "%s (launch %lu)", operator_title(launch->made_by).text, launch->number);
    else if (!launch->number)
        text_add(&text, "%s", launch->kernel ? launch->kernel->name : launch->label);
    else if (launch->kernel)
        text_add(&text, "launch %lu of %s", launch->number, launch->kernel->name);
    else
        text_add(&text, "launch %lu (%s)", launch->number, launch->label);
    text_add(&text, "%s", on_device(launch->context).text);
    return phrase;
}

struct phrase launch_configuration(const struct launch *launch) {
    PHRASE(phrase, text);
    const struct shape *shape = &launch->shape;
    text_add(&text, "<<<(%u,%u,%u), (%u,%u,%u), ", shape->grid.x, shape->grid.y, shape->grid.z,
             shape->block.x, shape->block.y, shape->block.z);
    if (shape->cluster.x)
        text_add(&text, "cluster (%u,%u,%u), ", shape->cluster.x, shape->cluster.y, shape->cluster.z);
    text_add(&text, "%zu B, %s>>>", shape->shared_bytes, stream_name(launch->stream).text);
    return phrase;
}

static void add_reference(struct text *text, const struct reference *reference) {
    text_add(text, "#%lu", reference->allocation);
    if (reference->address != reference->block.start)
        text_add(text, "+%lu of", reference->address - reference->block.start);
    text_add(text, " %zu B%s", reference->block.size, reference->freed ? " freed" : "");
}

static void add_bare_pointer(struct text *text, uintptr_t address) {
    if (address)
        text_add(text, "0x%lx", address);
    else
        text_add(text, "NULL");
}

void describe_pointer(struct text *text, uintptr_t address) {
    struct allocation allocation;
    if (allocations_find(address, &allocation))
        add_reference(text, &(struct reference){address, allocation.range, allocation.number,
                                                .freed = allocation.freed_at});
    else
        add_bare_pointer(text, address);
}

void describe_number(struct text *text, const struct parameter *parameter, uint64_t bits) {
    union {
        uint64_t bits;
        float narrow;
        double wide;
    } number = {bits};
    if (parameter->type.class != PARAMETER_REAL)
        text_add(text, parameter->type.class == PARAMETER_SIGNED ? "%ld" : "%lu", bits);
    else if (parameter->size == sizeof(float))
        text_add(text, "%.8g", number.narrow);
    else
        text_add(text, "%.16g", number.wide);
}

static void add_struct(struct text *text, const struct launch *launch, size_t index) {
    text_add(text, "{%u B", launch->kernel->parameters[index].size);
    const char *separator = ": ";
    for (size_t i = 0; i < launch->reference_count; i++) {
        // Padding is full of stale pointers, so freed ones would mislead.
        if (launch->references[i].parameter != index || launch->references[i].freed) continue;
        text_add(text, "%s", separator);
        add_reference(text, &launch->references[i]);
        separator = ", ";
    }
    text_add(text, "}");
}

static void add_argument(struct text *text, const struct launch *launch, size_t index) {
    const struct parameter *parameter = &launch->kernel->parameters[index];
    const struct reference *reference = launch_reference(launch, index);
    uint64_t value = launch_argument(launch, index);
    if (parameter->type.class != PARAMETER_POINTER && parameter->type.class != PARAMETER_OPAQUE)
        describe_number(text, parameter, value);
    else if (reference)
        add_reference(text, reference);
    else if (parameter->type.class == PARAMETER_POINTER)
        add_bare_pointer(text, value);
    else if (parameter->size <= sizeof value)
        text_add(text, value >> 32 ? "0x%lx" : "%lu", value);
    else
        add_struct(text, launch, index);
}

struct phrase launch_arguments(const struct launch *launch) {
    enum { ROOM_FOR_ONE_MORE = 100 };
    if (launch->skips_arguments || (launch->kernel && launch->kernel->layout_is_unknown))
        return (struct phrase){"(...)"};
    PHRASE(phrase, text);
    text_add(&text, "(");
    for (size_t i = 0; launch->kernel && i < launch->kernel->parameter_count; i++) {
        if (i) text_add(&text, ", ");
        if (text.length + ROOM_FOR_ONE_MORE > text.capacity) {
            text_add(&text, "and %zu more", launch->kernel->parameter_count - i);
            break;
        }
        add_argument(&text, launch, i);
    }
    text_add(&text, ")");
    return phrase;
}

struct log_line launch_log_line(const struct launch *launch, const char *place) {
    struct log_line line;
    struct text text = text_in(line.text, sizeof line.text);
    if (launch->number)
        text_add(&text, "launch %lu%s: ", launch->number, on_device(launch->context).text);
    else
        text_add(&text, "graph node: ");
    if (launch->kernel)
        text_add(&text, "%s %s at %s with %s", launch->kernel->brief, launch_configuration(launch).text,
                 place, launch_arguments(launch).text);
    else if (dim3_volume(launch->shape.block))
        text_add(&text, "%s %s at %s", launch->label, launch_configuration(launch).text, place);
    else
        text_add(&text, "%s in %s at %s", launch->label, stream_name(launch->stream).text, place);
    return line;
}
