#include "state/address_info.h"

#include "base/host_memory.h"
#include "real/driver.h"

struct range driver_range(uintptr_t address) {
    CUpointer_attribute names[] = {CU_POINTER_ATTRIBUTE_MEMORY_TYPE, CU_POINTER_ATTRIBUTE_RANGE_START_ADDR,
                                   CU_POINTER_ATTRIBUTE_RANGE_SIZE};
    unsigned type = 0;
    struct range range = {0};
    void *values[] = {&type, &range.start, &range.size};
    driver.cuPointerGetAttributes(COUNT_OF(names), names, values, address);
    if (type && !range.size) return range_at(address);
    return type ? range : (struct range){0};
}

struct mapping_search {
    uintptr_t address;
    bool ordinary;
};

static bool note_if_ordinary(const struct host_mapping *mapping, void *state) {
    struct mapping_search *search = state;
    if (!range_holds(mapping->range, search->address)) return true;
    search->ordinary = !host_mapping_is_cudas(mapping);
    return false;
}

// Once a block is freed, the driver or malloc may hand its addresses out again behind our back.
static bool has_new_owner(uintptr_t address, const struct allocation *freed) {
    if (freed->reserved || memory_is_stream_ordered(freed->kind)) return false;
    if (freed->kind == MEMORY_REGISTERED || driver_range(address).size) return true;
    struct mapping_search search = {.address = address};
    if (host_readable(address)) host_visit_mappings(note_if_ordinary, &search);
    return search.ordinary;
}

static enum region region_of(uintptr_t address, struct address_info *where) {
    if (address < 64 * KIB) return REGION_NULL;
    if (allocations_find(address, &where->allocation)) {
        if (!where->allocation.freed_at) return REGION_LIVE;
        if (!has_new_owner(address, &where->allocation)) return REGION_FREED;
        allocations_forget_freed(address);
    }
    if (symbols_find(address, &where->symbol)) return REGION_SYMBOL;
    if (driver_range(address).size) return REGION_UNTRACKED;
    return host_readable(address) ? REGION_HOST : REGION_NOWHERE;
}

void locate(uintptr_t address, struct address_info *where) {
    where->address = address;
    where->region = region_of(address, where);
}

bool is_device_only(const struct address_info *where) {
    if (where->region != REGION_LIVE) return false;
    // cuMemCreate() can make host memory too.
    enum memory_kind kind = where->allocation.kind;
    return !memory_is_host_visible(kind) && !(kind == MEMORY_MAPPED && host_readable(where->address));
}

bool allocation_holds(const struct allocation *allocation, struct range bytes) {
    if (bytes.start >= allocation->range.start && range_end(bytes) <= range_end(allocation->range))
        return true;
    // Mappings can adjoin, and a registered range is only part of the host's own block.
    return allocation->kind == MEMORY_REGISTERED ||
           (allocation->kind == MEMORY_MAPPED && driver_range(range_end(bytes) - 1).size);
}

bool holds_device_pointer(uintptr_t address, struct allocation *target) {
    uintptr_t value;
    return address % sizeof value == 0 && host_read(&value, address, sizeof value) &&
           allocations_find(value, target) && !target->freed_at;
}

bool kernels_reach_host_memory(void) {
    const struct context *context = context_current();
    return context && driver_attribute(context->device, CU_DEVICE_ATTRIBUTE_PAGEABLE_MEMORY_ACCESS);
}
