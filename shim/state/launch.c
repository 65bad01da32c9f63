#include "state/launch.h"

#include "base/arena.h"
#include "base/lock.h"
#include "options/options.h"

#include <stdatomic.h>

enum { MOST_ARGUMENT_BYTES = 32768 };

// Records come from the arena, where the leak search does not take their arguments for the program's
// pointers.
#define SMALLEST_RECORD ((size_t)512)
static struct recycler recyclers[8];

static struct launch *take_record(unsigned size_class) {
    HOLD(LOCK_LAUNCHES);
    recyclers[size_class].record_size = SMALLEST_RECORD << size_class;
    return recycler_take_unzeroed(&recyclers[size_class]);
}

static struct launch *new_launch(const struct reference *references, size_t count, const void *arguments,
                                 size_t bytes) {
    unsigned size_class = 0;
    while (SMALLEST_RECORD << size_class < sizeof(struct launch) + count * sizeof *references + bytes)
        size_class++;
    struct launch *launch = take_record(size_class);
    if (!launch) return NULL;
    *launch = (struct launch){.holders = 1,
                              .size_class = size_class,
                              .label = "a kernel",
                              .reference_count = count,
                              .argument_bytes = bytes};
    launch->references = (struct reference *)(launch + 1);
    launch->arguments = (unsigned char *)(launch->references + count);
    if (count) memcpy(launch->references, references, count * sizeof *references);
    if (bytes) memcpy(launch->arguments, arguments, bytes);
    return launch;
}

struct launch *launch_of_references(const char *label, const struct reference *references, size_t count) {
    struct launch *launch = new_launch(references, count, NULL, 0);
    if (launch) launch->label = label;
    return launch;
}

struct references {
    size_t count;
    struct reference items[MOST_REFERENCES];
};

static void add_reference(struct references *found, struct reference reference) {
    struct allocation allocation;
    // A framework's tables hold hundreds of pointers into a few blocks.
    for (size_t i = 0; !reference.certain && i < found->count; i++)
        if (range_holds(found->items[i].block, reference.address) &&
            found->items[i].parameter == reference.parameter)
            return;
    if (!allocations_find_for_kernel(reference.address, &allocation)) return;

    reference.block = allocation.range;
    reference.allocation = allocation.number;
    reference.kind = allocation.kind;
    reference.freed = allocation.freed_at != NULL;
    reference.is_piece = allocation.is_piece;
    reference.has_canary = allocation.has_canary;
    reference.written = allocation.contents.written_otherwise;
    reference.seen_by_vendor = allocation.contents.seen_by_vendor && !allocation.contents.stored_address;
    found->items[found->count++] = reference;
}

static void find_references(const struct kernel *kernel, const unsigned char *arguments, size_t bytes,
                            struct references *found) {
    for (uint32_t i = 0; i < kernel->parameter_count; i++) {
        const struct parameter *parameter = &kernel->parameters[i];
        if (parameter->type.class == PARAMETER_REAL) continue;
        FOR_EACH_WORD (at, parameter, bytes) {
            if (found->count == MOST_REFERENCES) return;
            if (allocations_may_hold(load_word(arguments + at)))
                add_reference(found, (struct reference){load_word(arguments + at), .parameter = i,
                                                        .certain = parameter->type.class == PARAMETER_POINTER,
                                                        .read_only = parameter->type.points_to_const});
        }
    }
}

// The driver is about to read the same memory, so a bad pointer here crashes natively too.
static size_t gather_arguments(const struct kernel *kernel, const struct launch_request *request,
                               unsigned char *into) {
    size_t bytes = smaller(kernel->parameter_bytes, MOST_ARGUMENT_BYTES);
    memset(into, 0, bytes);
    for (size_t i = 0; request->arguments && i < kernel->parameter_count; i++) {
        const struct parameter *parameter = &kernel->parameters[i];
        if (request->arguments[i] && parameter->offset + parameter->size <= bytes)
            memcpy(into + parameter->offset, request->arguments[i], parameter->size);
    }
    if (request->arguments) return bytes;

    const void *buffer = NULL;
    size_t given = 0;
    for (void **setting = request->extra; setting && *setting != CU_LAUNCH_PARAM_END; setting += 2) {
        if (*setting == CU_LAUNCH_PARAM_BUFFER_POINTER) buffer = setting[1];
        if (*setting == CU_LAUNCH_PARAM_BUFFER_SIZE && setting[1]) given = *(const size_t *)setting[1];
    }
    if (buffer) memcpy(into, buffer, smaller(given, bytes));
    return bytes;
}

struct launch *launch_of_kernel(const struct launch_request *request, bool skim_framework) {
    struct kernel *kernel = kernel_of(request->function);
    unsigned char arguments[smaller(kernel ? kernel->parameter_bytes : 0, MOST_ARGUMENT_BYTES) + 1];
    size_t bytes = kernel ? gather_arguments(kernel, request, arguments) : 0;
    struct references found;
    found.count = 0;
    if (kernel && !(skim_framework && kernel->from_framework))
        find_references(kernel, arguments, bytes, &found);

    struct launch *launch = new_launch(found.items, found.count, arguments, bytes);
    if (!launch) return NULL;
    launch->kernel = kernel;
    launch->shape = request->shape;
    return launch;
}

struct launch *launch_of_transfer(const struct transfer *transfer) {
    struct references found = {0};
    if (operand_is_address(&transfer->to))
        add_reference(&found, (struct reference){transfer->to.address, .certain = true});
    if (operand_is_address(&transfer->from))
        add_reference(&found, (struct reference){transfer->from.address, .parameter = 1, .certain = true,
                                                 .read_only = true});
    return launch_of_references(transfer->from.space == SPACE_NONE ? "a set" : "a copy", found.items,
                                found.count);
}

struct launch *launch_hold(struct launch *launch) {
    if (launch) launch->holders++;
    return launch;
}

void launch_release(struct launch *launch) {
    if (!launch || --launch->holders > 0) return;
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

bool launch_is_selected(const struct launch *launch) {
    return !launch->paused && launch->number >= options.launches.first &&
           launch->number <= options.launches.last &&
           (launch->kernel ? launch->kernel->selected : !*options.kernel);
}

bool launch_is_librarys(const struct launch *launch) {
    return launch->from_nvidia || (launch->kernel && launch->kernel->from_framework);
}

bool launch_is_collective(const struct launch *launch) {
    return launch->kernel && starts_with(launch->kernel->name, "nccl");
}

// NCCL hands a collective's work to its proxy thread only after the launch. XLA's timer holds its stream
// until the host sets a flag, but gives up after 100 ms, so it would never be seen to outlast a wait.
bool launch_may_await_host(const struct launch *launch) {
    for (const struct reference *reference = launch->references;
         reference < launch->references + launch->reference_count; reference++)
        if (launch->kernel && memory_is_host_visible(reference->kind) &&
            launch->kernel->parameters[reference->parameter].type.points_to_volatile)
            return true;
    return launch_is_collective(launch);
}
