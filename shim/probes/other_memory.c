#include "probes/other_memory.h"

#include "common/text.h"
#include "guard/trappable.h"
#include "real/driver.h"

#include <stdlib.h>

enum { MOST_VARIABLES = 16, MOST_BLOCKS = 32 };

static bool is_variable(const struct checked_run *run, uint32_t root) {
    return run->copy->roots[root].root.kind == ROOT_VARIABLE;
}

static bool is_managed(uintptr_t variable) {
    unsigned answer = 0;
    CUpointer_attribute name = CU_POINTER_ATTRIBUTE_IS_MANAGED;
    if (variables_can_be_trapped()) driver.cuPointerGetAttributes(1, &name, (void *[]){&answer}, variable);
    return answer;
}

static void add_variable(struct other_memory *memory, const struct kernel_copy *copy, uint32_t root) {
    struct range bytes = copy->variables[root];
    struct named_reference *added = &memory->each[memory->variable_count++];
    added->reference = (struct reference){bytes.start,
                                          bytes,
                                          NO_ALLOCATION,
                                          UINT32_MAX,
                                          is_managed(bytes.start) ? MEMORY_MANAGED : MEMORY_DEVICE,
                                          .read_only = copy->roots[root].root.uses == USE_READ};
    const char *name = copy_string(copy, copy->roots[root].readable_name);
    struct text text = text_in(added->name, sizeof added->name);
    text_add_untrusted(&text, name, strlen(name));
}

void other_memory_list(const struct checked_run *run) {
    const struct copy_reply *reply = &run->copy->reply;
    size_t variables = 0;
    for (uint32_t root = 0; root < reply->given_root_count; root++) variables += is_variable(run, root);
    variables = smaller(variables, MOST_VARIABLES);
    bool loads_pointers = run->parameters->block_footprints && reply->facts.other_uses;
    size_t capacity = variables + (loads_pointers ? MOST_BLOCKS : 0);
    struct other_memory *memory = capacity && run->copy->variant.checks & CHECK_FOOTPRINTS
                                      ? malloc(sizeof *memory + capacity * sizeof *memory->each)
                                      : NULL;
    if (!memory) return;
    *memory = (struct other_memory){loads_pointers, reply->facts.other_uses & (USE_WRITE | USE_ATOMIC),
                                    .count = variables, capacity};
    for (uint32_t root = 0; memory->variable_count < variables; root++)
        if (is_variable(run, root)) add_variable(memory, run->copy, root);
    run->launch->other_memory = memory;
}

static bool is_given(const struct launch *launch, uint64_t allocation) {
    for (size_t i = 0; i < launch->reference_count; i++)
        if (launch->references[i].allocation == allocation) return true;
    return false;
}

void other_memory_add_footprints(const struct checked_run *run) {
    struct other_memory *memory = run->launch->other_memory;
    if (!memory) return;
    for (uint32_t root = 0, i = 0; i < memory->variable_count; root++)
        if (is_variable(run, root)) memory->each[i++].reference.footprint = checked_run_footprint(run, root);
    for (uint32_t i = 0; memory->loads_pointers && i < run->table->count; i++) {
        const struct bounds *row = &run->table->rows[i];
        struct block_footprint footprint = checked_run_footprint(run, ORIGIN_BLOCK | i);
        if (memory->count < memory->capacity && (footprint.read.size || footprint.written.size) &&
            !is_given(run->launch, row->value))
            memory->each[memory->count++].reference =
                (struct reference){row->start, {row->start, row->size}, row->value, .footprint = footprint};
    }
}
