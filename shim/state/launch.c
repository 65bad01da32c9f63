#include "state/launch.h"

#include "base/arena.h"
#include "base/lock.h"
#include "common/options.h"
#include "state/handles.h"

#include <stdalign.h>
#include <stdatomic.h>
#include <stdlib.h>

enum { MOST_ARGUMENT_BYTES = 32768, MOST_ATTRIBUTES = 256 };

// Records come from the arena, where the leak search does not take their arguments for the program's
// pointers.
#define SMALLEST_RECORD ((size_t)512)
static struct recycler recyclers[8];

static struct launch *take_record(unsigned size_class) {
    HOLD(LOCK_LAUNCHES);
    recyclers[size_class].record_size = SMALLEST_RECORD << size_class;
    struct launch *record = recycler_take_unzeroed(&recyclers[size_class]);
    // It was last used a batch ago, and has probably left the cache.
    prefetch_record(recyclers[size_class].unused, SMALLEST_RECORD);
    return record;
}

// The caller fills in the attributes and the arguments, and adds up to `most_references`.
static struct launch *new_launch(const char *label, size_t attributes, size_t bytes, size_t most_references) {
    size_t arguments_at = sizeof(struct launch) + attributes * sizeof(CUlaunchAttribute);
    size_t references_at = arguments_at + round_up(bytes, alignof(struct reference));
    unsigned size_class = 0;
    while (SMALLEST_RECORD << size_class < references_at + most_references * sizeof(struct reference))
        size_class++;
    struct launch *launch = take_record(size_class);
    if (!launch) return NULL;
    *launch = (struct launch){.holders = 1,
                              .size_class = size_class,
                              .label = label,
                              .references = (struct reference *)((char *)launch + references_at),
                              .argument_bytes = bytes,
                              .arguments = (unsigned char *)launch + arguments_at,
                              .attribute_count = attributes,
                              .attributes = (CUlaunchAttribute *)(launch + 1)};
    return launch;
}

struct launch *launch_of_references(const char *label, const struct reference *references, size_t count) {
    struct launch *launch = new_launch(label, 0, 0, count);
    if (!launch || !count) return launch;
    memcpy(launch->references, references, count * sizeof *references);
    launch->reference_count = count;
    return launch;
}

static void add_reference(struct launch *launch, struct reference reference) {
    struct allocation allocation;
    // A framework's tables hold hundreds of pointers into a few blocks.
    for (size_t i = 0; !reference.certain && i < launch->reference_count; i++)
        if (range_holds(launch->references[i].block, reference.address) &&
            launch->references[i].parameter == reference.parameter)
            return;
    if (!allocations_find_for_kernel(reference.address, &allocation)) return;

    reference.block = allocation.range;
    reference.allocation = allocation.number;
    reference.kind = allocation.kind;
    reference.freed = allocation.freed_at != NULL;
    reference.is_piece = allocation.is_piece;
    reference.is_tensor = allocation.is_tensor;
    reference.used_by_capture = allocation.capture && allocation.capture == streams_latest_capture();
    reference.has_canary = allocation.has_canary;
    reference.partly_filled =
        !allocation.contents.written_otherwise && allocation.contents.uploaded < allocation.range.size;
    reference.holds_pointers = allocation.contents.stored_address != 0;
    reference.written = allocation.contents.written_otherwise;
    reference.seen_by_vendor = allocation.contents.seen_by_vendor && !allocation.contents.stored_address;
    launch->references[launch->reference_count++] = reference;
}

static void find_references(struct launch *launch) {
    const struct kernel *kernel = launch->kernel;
    for (uint32_t i = 0; i < kernel->parameter_count; i++) {
        const struct parameter *parameter = &kernel->parameters[i];
        if (parameter->type.class == PARAMETER_REAL) continue;
        FOR_EACH_WORD (at, parameter, launch->argument_bytes) {
            uint64_t word = load_word(launch->arguments + at);
            if (launch->reference_count == MOST_REFERENCES) return;
            if (allocations_may_hold(word))
                add_reference(launch,
                              (struct reference){word, .parameter = i,
                                                 .certain = parameter->type.class == PARAMETER_POINTER,
                                                 .read_only = parameter->type.points_to_const});
        }
    }
}

// Most arguments have one of two sizes, and a call of memcpy() would delay our reading them back.
static void copy_argument(void *into, const void *from, size_t size) {
    if (size == sizeof(uint64_t))
        memcpy(into, from, sizeof(uint64_t));
    else if (size == sizeof(uint32_t))
        memcpy(into, from, sizeof(uint32_t));
    else
        memcpy(into, from, size);
}

// The driver is about to read the same memory, so a bad pointer here crashes natively too.
static void gather_arguments(struct launch *launch, const struct launch_request *request) {
    const struct kernel *kernel = launch->kernel;
    unsigned char *into = launch->arguments;
    size_t bytes = launch->argument_bytes;
    memset(into, 0, bytes);
    launch->arguments_are_whole = !kernel->layout_is_unknown && bytes == kernel->parameter_bytes &&
                                  !(request->arguments && request->extra);
    for (size_t i = 0; request->arguments && i < kernel->parameter_count; i++) {
        const struct parameter *parameter = &kernel->parameters[i];
        if (request->arguments[i] && parameter->offset + parameter->size <= bytes)
            copy_argument(into + parameter->offset, request->arguments[i], parameter->size);
        else
            launch->arguments_are_whole = false;
    }
    if (request->arguments) return;

    const void *buffer = NULL;
    size_t given = 0;
    for (void **setting = request->extra; setting && *setting != CU_LAUNCH_PARAM_END; setting += 2) {
        if (*setting == CU_LAUNCH_PARAM_BUFFER_POINTER) buffer = setting[1];
        if (*setting == CU_LAUNCH_PARAM_BUFFER_SIZE && setting[1]) given = *(const size_t *)setting[1];
    }
    if (buffer) memcpy(into, buffer, smaller(given, bytes));
    if (bytes && (!buffer || given < bytes || given > round_up(bytes, alignof(max_align_t))))
        launch->arguments_are_whole = false;
}

struct launch *launch_of_kernel(struct kernel *kernel, const struct launch_request *request,
                                bool with_arguments) {
    bool examined = kernel && with_arguments;
    size_t bytes = examined ? smaller(kernel->parameter_bytes, MOST_ARGUMENT_BYTES) : 0;
    struct launch *launch = new_launch("a kernel", smaller(request->attribute_count, MOST_ATTRIBUTES), bytes,
                                       smaller(bytes / sizeof(void *), MOST_REFERENCES));
    if (!launch) return NULL;
    launch->kernel = kernel;
    launch->shape = request->shape;
    for (size_t i = 0; i < launch->attribute_count; i++) launch->attributes[i] = request->attributes[i];
    const CUlaunchAttributeValue *cooperation = launch_attribute(launch, CU_LAUNCH_ATTRIBUTE_COOPERATIVE);
    launch->cooperative = request->cooperative || (cooperation && cooperation->cooperative);
    launch->skips_arguments = !with_arguments;
    if (!examined) return launch;
    gather_arguments(launch, request);
    find_references(launch);
    return launch;
}

struct launch *launch_of_transfer(const struct transfer *transfer) {
    struct launch *launch = new_launch(transfer->from.space == SPACE_NONE ? "a set" : "a copy", 0, 0, 2);
    if (launch && operand_is_address(&transfer->to))
        add_reference(launch, (struct reference){transfer->to.address, .certain = true});
    if (launch && operand_is_address(&transfer->from))
        add_reference(launch, (struct reference){transfer->from.address, .parameter = 1, .certain = true,
                                                 .read_only = true});
    return launch;
}

struct launch *launch_hold(struct launch *launch) {
    if (launch) launch->holders++;
    return launch;
}

void launch_release(struct launch *launch) {
    // Nobody can take hold of it but through a holder, so the last needs no atomic subtraction.
    if (!launch || (launch->holders > 1 && --launch->holders > 0)) return;
    if (launch->other_memory) free(launch->other_memory);
    HOLD(LOCK_LAUNCHES);
    recycler_give(&recyclers[launch->size_class], launch);
}

uint64_t launch_argument(const struct launch *launch, size_t parameter) {
    const struct parameter *layout = &launch->kernel->parameters[parameter];
    uint64_t value = 0;
    if (!layout->size || layout->size > sizeof value ||
        layout->offset + layout->size > launch->argument_bytes)
        return 0;
    memcpy(&value, launch->arguments + layout->offset, layout->size);
    uint64_t sign = (uint64_t)1 << (8 * layout->size - 1);
    return layout->type.class == PARAMETER_SIGNED ? (value ^ sign) - sign : value;
}

const struct reference *launch_reference(const struct launch *launch, size_t parameter) {
    if (launch->kernel->parameters[parameter].size != sizeof(void *)) return NULL;
    for (size_t i = 0; i < launch->reference_count; i++)
        if (launch->references[i].parameter == parameter) return &launch->references[i];
    return NULL;
}

struct reference *launch_known_reference(const struct launch *launch, size_t index) {
    if (index < launch->reference_count) return &launch->references[index];
    struct other_memory *other = launch->other_memory;
    index -= launch->reference_count;
    return other && index < other->variable_count ? &other->each[index].reference : NULL;
}

const char *reference_variable(const struct reference *reference) {
    return reference->allocation == NO_ALLOCATION ? ((const struct named_reference *)reference)->name : NULL;
}

bool launch_has_integer(const struct launch *launch, uint64_t value) {
    for (size_t i = 0; launch->kernel && i < launch->kernel->parameter_count; i++) {
        enum parameter_class class = launch->kernel->parameters[i].type.class;
        if ((class == PARAMETER_SIGNED || class == PARAMETER_UNSIGNED) && launch_argument(launch, i) == value)
            return true;
    }
    return false;
}

uint64_t dim3_volume(dim3 size) { return saturating_multiply((uint64_t)size.x * size.y, size.z); }

uint64_t launch_threads(const struct launch *launch) {
    return saturating_multiply(dim3_volume(launch->shape.grid), dim3_volume(launch->shape.block));
}

bool launch_is_in_range(const struct launch *launch) {
    return !launch->paused && launch->number >= options.launches.first &&
           launch->number <= options.launches.last;
}

bool launch_is_selected(const struct launch *launch) {
    return launch_is_in_range(launch) && (launch->kernel ? launch->kernel->selected : !*options.kernel);
}

bool launch_is_from_library(const struct launch *launch) {
    return launch->from_nvidia || (launch->kernel && launch->kernel->from_framework);
}

bool launch_is_prebuilt(const struct launch *launch) {
    return launch_is_from_library(launch) || (launch->kernel && launch->kernel->from_wheel);
}

bool launch_is_collective(const struct launch *launch) {
    // One of NVIDIA's that has no name may be one.
    return launch->kernel ? starts_with(launch->kernel->name, "nccl") : launch->from_nvidia;
}

const CUlaunchAttributeValue *launch_attribute(const struct launch *launch, CUlaunchAttributeID id) {
    for (size_t i = launch->attribute_count; i-- > 0;)
        if (launch->attributes[i].id == id) return &launch->attributes[i].value;
    return NULL;
}

struct parameter_type reference_type(const struct launch *launch, const struct reference *reference) {
    return launch->kernel && reference->certain ? launch->kernel->parameters[reference->parameter].type
                                                : (struct parameter_type){0};
}

size_t change_windows(struct range block, struct range *windows) {
    // At least 8 bytes, because a number can change and keep some of its bytes.
    size_t count = larger(smaller(block.size / 8, CHANGE_WINDOWS), 1);
    size_t step = count == 1 ? block.size : round_down(block.size / count, 8);
    size_t size = smaller(step, CHANGE_WINDOW_BYTES);
    for (size_t i = 0; i < count; i++) windows[i] = (struct range){block.start + i * step, size};
    windows[count - 1].start = range_end(block) - size;
    return count;
}

static uint64_t hash_dim3(uint64_t hash, dim3 size) {
    return hash_word(hash_word(hash, (uint64_t)size.x << 32 | size.y), size.z);
}

uint64_t shape_hash(const struct shape *shape) {
    return hash_dim3(hash_dim3(hash_dim3(shape->shared_bytes, shape->grid), shape->block), shape->cluster);
}

bool launch_talks_to_host(const struct launch *launch) {
    struct kernel_facts facts = launch->kernel ? launch->kernel->facts : (struct kernel_facts){0};
    const struct reference *reference;
    for (size_t i = 0; (reference = launch_known_reference(launch, i)); i++) {
        if (memory_is_host_visible(reference->kind) && (facts.waits_for_memory || facts.publishes ||
                                                        reference_type(launch, reference).points_to_volatile))
            return true;
    }
    return false;
}

bool launch_is_dependent(const struct launch *launch) {
    const CUlaunchAttributeValue *value =
        launch_attribute(launch, CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION);
    return value && value->programmaticStreamSerializationAllowed;
}

void launch_list_arguments(const struct launch *launch, void **list, void *added) {
    const struct kernel *kernel = launch->kernel;
    for (size_t i = 0; i < kernel->parameter_count; i++)
        list[i] = launch->arguments + kernel->parameters[i].offset;
    list[kernel->parameter_count] = added;
}
