#include "launch/visibility.h"

#include "base/host_memory.h"
#include "common/environment.h"
#include "real/driver.h"
#include "real/program_code.h"
#include "state/address_info.h"
#include "state/devices.h"
#include "state/handles.h"

#include <stdatomic.h>
#include <stdlib.h>

static atomic_bool has_observer, has_dependent_launches;
static const struct context *_Atomic first_context;
static atomic_int hardware_queues;
static atomic_bool reaches_pageable_memory;

static void learn_machine(const struct context *context) {
    enum { USUAL_QUEUES = 8 };
    long queues = strtol(variable_text("CUDA_DEVICE_MAX_CONNECTIONS"), NULL, 10);
    hardware_queues = queues > 0 && queues <= 32 ? (int)queues : USUAL_QUEUES;
    reaches_pageable_memory = driver_attribute(context->device, CU_DEVICE_ATTRIBUTE_PAGEABLE_MEMORY_ACCESS);
    // A thread may be about to drive the other GPU, and would be held up.
    if (devices_may_be_several()) has_observer = true;
    first_context = context;
}

static bool is_given_host_memory(const struct launch *launch) {
    for (size_t at = 0; at + sizeof(void *) <= launch->argument_bytes; at += sizeof(void *)) {
        uint64_t word = load_word(launch->arguments + at);
        if (word >> 16 && !(word >> 47) && !allocations_find(word, &(struct allocation){0}) &&
            host_readable(word))
            return true;
    }
    return false;
}

void visibility_note_launch(const struct launch *launch) {
    const struct context *first = first_context;
    if (!first || first->ended) learn_machine(first = launch->context);
    struct kernel_facts facts = launch->kernel ? launch->kernel->facts : (struct kernel_facts){0};
    if (!has_dependent_launches && (facts.triggers_dependents || launch_is_dependent(launch)))
        has_dependent_launches = true;
    if (!has_observer && (launch->context != first || launch->stream == CU_STREAM_PER_THREAD ||
                          (reaches_pageable_memory && is_given_host_memory(launch))))
        has_observer = true;
}

void visibility_note_observer(void) { has_observer = true; }

// Stream 0 and one blocking stream wait for each other, so they are one stream of work.
bool wait_could_be_seen_by_streams(void) {
    struct handle_counts counts = handles_counted();
    return has_observer || has_dependent_launches || counts.streams > 1 || counts.non_blocking_streams ||
           counts.events;
}

bool wait_could_be_seen(void) { return wait_could_be_seen_by_streams() || allocations_any_shared(); }

bool wait_could_be_seen_later(void) { return framework_seen() || program_can(CAN_OVERLAP_KERNELS); }

bool streams_may_share_queue(void) {
    return hardware_queues == 1 ||
           (hardware_queues && handles_counted().most_streams_on_a_device >= hardware_queues);
}

bool may_follow_at_once(void) { return !has_dependent_launches && !streams_may_share_queue(); }

bool any_launch_is_dependent(void) { return has_dependent_launches; }
