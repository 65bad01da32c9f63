#include "state/devices.h"

#include "base/lock.h"
#include "common/text.h"
#include "real/driver.h"
#include "real/program_code.h"

#include <stdatomic.h>

// Under LOCK_CONTEXTS. Each mask has a bit for each device.
static struct shared_pool {
    CUmemoryPool handle;
    uint64_t readers, writers;
} shared_pools[64];
static bool has_more_shared_pools;

static atomic_bool any_access_given;

int devices_visible(void) {
    static atomic_int visible;
    int count = visible;
    if (!count && driver.cuDeviceGetCount(&count) == CUDA_SUCCESS) visible = count;
    return count;
}

bool devices_may_be_several(void) {
    if (devices_visible() <= 1) return false;
    for (const struct context *context = contexts_newest(); context; context = context->next)
        if (context->device != contexts_newest()->device) return true;
    return framework_seen() || program_can(CAN_CHOOSE_DEVICE);
}

struct device_words on_device(const struct context *context) {
    struct device_words words;
    struct text text = text_in(words.text, sizeof words.text);
    if (context && (context->device || devices_visible() > 1))
        text_add(&text, " on device %d", context->device);
    return words;
}

static bool has_peer_access(const struct context *user, const struct context *owner) {
    return user->peers[device_index(owner)] == owner && !owner->ended && !user->ended;
}

void devices_note_peer_access(struct context *user, const struct context *owner, bool enabled) {
    HOLD(LOCK_CONTEXTS);
    user->peers[device_index(owner)] = enabled ? owner : NULL;
    user->peer_devices =
        enabled ? user->peer_devices | device_bit(owner) : user->peer_devices & ~device_bit(owner);
    any_access_given = true;
}

static struct shared_pool *find_pool(CUmemoryPool handle) {
    FOR_EACH_ITEM (pool, shared_pools) {
        if (pool->handle == handle) return pool;
    }
    return NULL;
}

void devices_note_pool_access(CUmemoryPool pool, CUdevice user, CUmemAccess_flags access) {
    uint64_t bit = (uint64_t)1 << (unsigned)user % MOST_DEVICES;
    HOLD(LOCK_CONTEXTS);
    struct shared_pool *record = find_pool(pool);
    if (!record) record = find_pool(NULL);
    any_access_given = true;
    has_more_shared_pools |= !record;
    if (record)
        *record = (struct shared_pool){
            pool, (record->readers & ~bit) | (access != CU_MEM_ACCESS_FLAGS_PROT_NONE ? bit : 0),
            (record->writers & ~bit) | (access == CU_MEM_ACCESS_FLAGS_PROT_READWRITE ? bit : 0)};
}

void devices_note_new_pool(CUmemoryPool pool) {
    HOLD(LOCK_CONTEXTS);
    struct shared_pool *record = find_pool(pool);
    if (record) *record = (struct shared_pool){0};
}

bool devices_share_memory(void) { return any_access_given; }

uint64_t devices_with_access_to(const struct context *owner) {
    uint64_t devices = 0;
    for (const struct context *user = any_access_given ? contexts_newest() : NULL; user; user = user->next)
        if (has_peer_access(user, owner)) devices |= device_bit(user);
    return devices & ~device_bit(owner);
}

static enum access_right right_to_pool(const struct context *user, CUmemoryPool pool) {
    HOLD(LOCK_CONTEXTS);
    const struct shared_pool *record = pool ? find_pool(pool) : NULL;
    if (!record) return pool && !has_more_shared_pools ? MAY_NOT_ACCESS : ACCESS_UNKNOWN;
    if (record->writers & device_bit(user)) return MAY_ACCESS;
    return record->readers & device_bit(user) ? ACCESS_UNKNOWN : MAY_NOT_ACCESS;
}

enum access_right access_right_to(const struct context *user, const struct context *owner,
                                  enum memory_kind kind, CUmemoryPool pool) {
    user = context_memory_owner(user);
    if (!user || !owner) return ACCESS_UNKNOWN;
    // Seen with driver 580: the contexts of one device can use each other's memory.
    if (user->device == owner->device) return MAY_ACCESS;
    const struct context *peer = user->peers[device_index(owner)];
    switch (kind) {
    case MEMORY_PINNED: return MAY_ACCESS;
    case MEMORY_MANAGED:
        return driver_attribute(user->device, CU_DEVICE_ATTRIBUTE_CONCURRENT_MANAGED_ACCESS) ? MAY_ACCESS
                                                                                             : ACCESS_UNKNOWN;
    case MEMORY_POOL: return right_to_pool(user, pool);
    case MEMORY_DEVICE:
        if (has_peer_access(user, owner)) return MAY_ACCESS;
        // Only the last context of a device is remembered as a peer.
        return peer && !peer->ended ? ACCESS_UNKNOWN : MAY_NOT_ACCESS;
    default: return ACCESS_UNKNOWN;
    }
}

const struct context *owner_on_device(const struct operand *operand) {
    struct allocation allocation;
    bool is_known = operand_is_address(operand) && allocations_find(operand->address, &allocation);
    return is_known && !memory_is_host_visible(allocation.kind) ? allocation.context : NULL;
}
