#include "guard/pages.h"

#include "real/driver.h"

#include <sys/resource.h>

// A wild index can reach far, and addresses cost nothing unless `ulimit -v` limits them.
#define GAP (GIB + 4 * MIB)
enum { SHARE_OF_LIMIT = 128 };

static size_t reserved_for_gaps, latest_limit;

size_t pages_address_limit(void) {
    struct rlimit limit;
    bool is_limited = getrlimit(RLIMIT_AS, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY;
    return latest_limit = is_limited ? limit.rlim_cur : SIZE_MAX;
}

// Asking takes a system call. Each mapping does that, so at most one goes by a limit that is out of date.
bool pages_have_addresses(void) {
    return latest_limit == SIZE_MAX || reserved_for_gaps <= pages_address_limit() / SHARE_OF_LIMIT;
}

static struct device_guards *guards(const struct block *block) { return guards_of(block->context->device); }

static CUresult set_access(struct range range, CUdevice device, CUmemAccess_flags flags) {
    CUmemAccessDesc access = {{CU_MEM_LOCATION_TYPE_DEVICE, device}, flags};
    return driver.cuMemSetAccess(range.start, range.size, &access, 1);
}

static CUresult map(struct range range, CUmemGenericAllocationHandle memory, CUdevice device,
                    CUmemAccess_flags flags) {
    CUresult result = driver.cuMemMap(range.start, range.size, 0, memory, 0);
    if (result != CUDA_SUCCESS) return result;
    result = set_access(range, device, flags);
    if (result != CUDA_SUCCESS) driver.cuMemUnmap(range.start, range.size);
    return result;
}

// Like cudaMalloc's memory, it can be shared with another process and with a network card.
static CUresult create_memory(CUmemGenericAllocationHandle *memory, size_t bytes, CUdevice device) {
    CUmemAllocationProp properties = {CU_MEM_ALLOCATION_TYPE_PINNED,
                                      CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR,
                                      {CU_MEM_LOCATION_TYPE_DEVICE, device},
                                      .allocFlags.gpuDirectRDMACapable = guards_of(device)->can_rdma};
    return driver.cuMemCreate(memory, bytes, &properties, 0);
}

CUresult pages_adopt(struct block *block, size_t bytes) {
    CUdeviceptr start = 0;
    size_t gap = round_up(pages_address_limit() == SIZE_MAX ? GAP : 1, guards(block)->page);
    CUresult result = driver.cuMemAddressReserve(&start, bytes + 2 * gap, 0, 0, 0);
    block->extent = (struct range){start, bytes + 2 * gap};
    block->extras->pages = (struct range){start + gap, bytes};
    if (result == CUDA_SUCCESS) {
        reserved_for_gaps += 2 * gap;
        result = map(block->extras->pages, block->extras->memory, block->context->device,
                     CU_MEM_ACCESS_FLAGS_PROT_READWRITE);
        if (result != CUDA_SUCCESS) pages_unreserve(block);
    }
    if (result != CUDA_SUCCESS) driver.cuMemRelease(block->extras->memory);
    return result;
}

CUresult pages_create(struct block *block, size_t bytes) {
    CUresult result = create_memory(&block->extras->memory, bytes, block->context->device);
    return result == CUDA_SUCCESS ? pages_adopt(block, bytes) : result;
}

void pages_unmap(struct block *block) {
    pages_remove_slack(block);
    driver.cuMemUnmap(block->extras->pages.start, block->extras->pages.size);
    driver.cuMemRelease(block->extras->memory);
}

void pages_unreserve(struct block *block) {
    reserved_for_gaps -= block->extent.size - block->extras->pages.size;
    driver.cuMemAddressFree(block->extent.start, block->extent.size);
}

// The gap before the block has the addresses to map it at meanwhile.
static bool copy_pages_into(const struct block *block, CUmemGenericAllocationHandle memory, CUstream stream) {
    struct range staging = {block->extent.start, block->extras->pages.size};
    if (map(staging, memory, block->context->device, CU_MEM_ACCESS_FLAGS_PROT_READWRITE) != CUDA_SUCCESS)
        return false;
    bool copied = !driver.cuMemcpyAsync(staging.start, block->extras->pages.start, staging.size, stream) &&
                  !driver.cuStreamSynchronize(stream);
    driver.cuMemUnmap(staging.start, staging.size);
    return copied;
}

bool pages_move_to_host(struct block *block, CUstream stream) {
    struct extras *extras = block->extras;
    CUmemAllocationProp properties = {CU_MEM_ALLOCATION_TYPE_PINNED,
                                      .location = {CU_MEM_LOCATION_TYPE_HOST_NUMA}};
    CUmemGenericAllocationHandle host;
    if (driver.cuMemCreate(&host, extras->pages.size, &properties, 0) != CUDA_SUCCESS) return false;
    if (copy_pages_into(block, host, stream) && !driver.cuMemUnmap(extras->pages.start, extras->pages.size)) {
        CUdevice device = block->context->device;
        extras->is_on_host =
            map(extras->pages, host, device, CU_MEM_ACCESS_FLAGS_PROT_READWRITE) == CUDA_SUCCESS;
        if (!extras->is_on_host)
            map(extras->pages, extras->memory, device, CU_MEM_ACCESS_FLAGS_PROT_READWRITE);
    }
    driver.cuMemRelease(extras->is_on_host ? extras->memory : host);
    if (extras->is_on_host) extras->memory = host;
    return extras->is_on_host;
}

// The page after the block, and the one before it if the block starts near its first page's start.
static size_t slack_ranges(const struct block *block, struct range *ranges) {
    size_t page = guards(block)->page;
    ranges[0] = (struct range){range_end(block->extras->pages), page};
    ranges[1] = (struct range){block->extras->pages.start - page, page};
    return block->user.start - block->extras->pages.start < page / 8 ? 2 : 1;
}

static void open_slack_to(const struct block *block, uint64_t devices) {
    struct range ranges[2];
    for (; devices; devices &= devices - 1)
        for (size_t i = slack_ranges(block, ranges); i-- > 0;)
            set_access(ranges[i], __builtin_ctzl(devices), CU_MEM_ACCESS_FLAGS_PROT_READ);
}

void pages_set_peers(struct block *block, uint64_t peers) {
    peers &= ~((uint64_t)1 << block->context->device);
    for (CUdevice device = 0; device < MOST_DEVICES && peers != block->extras->peers; device++) {
        uint64_t bit = (uint64_t)1 << device;
        if ((peers ^ block->extras->peers) & bit)
            set_access(block->extras->pages, device,
                       peers & bit ? CU_MEM_ACCESS_FLAGS_PROT_READWRITE : CU_MEM_ACCESS_FLAGS_PROT_NONE);
    }
    if (block->has_slack) open_slack_to(block, peers & ~block->extras->peers);
    block->extras->peers = peers;
}

void pages_add_slack(struct block *block) {
    struct device_guards *device = guards(block);
    if (block->has_slack) return;
    // One page serves every block, since nothing can write to it.
    if (!device->slack && create_memory(&device->slack, device->page, block->context->device) != CUDA_SUCCESS)
        return;
    struct range ranges[2];
    for (size_t i = slack_ranges(block, ranges); i-- > 0;)
        map(ranges[i], device->slack, block->context->device, CU_MEM_ACCESS_FLAGS_PROT_READ);
    open_slack_to(block, block->extras->peers);
    block->has_slack = true;
}

void pages_remove_slack(struct block *block) {
    struct range ranges[2];
    for (size_t i = block->has_slack ? slack_ranges(block, ranges) : 0; i-- > 0;)
        driver.cuMemUnmap(ranges[i].start, ranges[i].size);
    block->has_slack = false;
}
