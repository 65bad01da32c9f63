#include "guard/pointer_search.h"

#include "base/arena.h"
#include "base/host_memory.h"
#include "device/errand.h"
#include "guard/allocator.h"
#include "guard/inspection.h"
#include "real/driver.h"
#include "state/handles.h"

#include <errno.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/uio.h>
#include <unistd.h>

#define CHUNK (256 * KIB)
#define MOST_HOST_BYTES GIB
#define MOST_DEVICE_BYTES GIB
#define FREE_TIME (200 * MILLISECOND)
enum { SHARE_OF_RUN = 50, MOST_DEVICE_BLOCKS = 8192 };

// All of it lies in the arena, which is not searched, so that we do not find our own notes.
static struct workspace {
    struct pointer_search search;
    struct range decoys[DECOYS];
    // The driver keeps the start of what it allocated, but a pointer to anywhere else is the program's.
    struct tally {
        size_t to_start, to_inside;
    } tallies[MOST_SOUGHT + DECOYS];
    uintptr_t lowest, highest;
    struct range own_frames;
    size_t bytes_searched;
    bool incomplete;
    size_t holder_count;
    struct range holders[MOST_DEVICE_BLOCKS];
    uint64_t chunk[CHUNK / sizeof(uint64_t)];
} * workspace;

static atomic_flag busy = ATOMIC_FLAG_INIT;
static uint64_t first_search, time_spent;

struct pointer_search *pointer_search_begin(void) {
    inspections_settle();
    // A graph under capture, or a kernel that waits for the host, would not survive our copies and frees.
    if (streams_any_capturing() || inspections_outstanding() || atomic_flag_test_and_set(&busy)) return NULL;
    if (!first_search) first_search = clock_now();
    if (!workspace) workspace = arena_take(sizeof *workspace);
    if (workspace && time_spent < FREE_TIME + (clock_now() - first_search) / SHARE_OF_RUN)
        return memset(workspace, 0, offsetof(struct workspace, holders));
    atomic_flag_clear(&busy);
    return NULL;
}

static void tally_pointer(struct tally *tally, struct range block, uint64_t value) {
    tally->to_start += value == block.start;
    tally->to_inside += value != block.start && range_holds(block, value);
}

static void count_pointer(uint64_t value) {
    if (value < workspace->lowest || value >= workspace->highest) return;
    const struct pointer_search *search = &workspace->search;
    size_t low = 0;
    for (size_t high = search->count; high - low > 1;) {
        size_t middle = (low + high) / 2;
        *(search->blocks[middle].start <= value ? &low : &high) = middle;
    }
    tally_pointer(&workspace->tallies[low], search->blocks[low], value);
    for (size_t i = 0; i < DECOYS; i++)
        tally_pointer(&workspace->tallies[MOST_SOUGHT + i], workspace->decoys[i], value);
}

static void search_chunk(uintptr_t from, size_t bytes) {
    for (size_t i = 0; i < bytes / sizeof(uint64_t); i++) {
        uint64_t word = workspace->chunk[i];
        if (!word || range_holds(workspace->own_frames, from + i * sizeof word)) continue;
        count_pointer(word);
        // Python keeps an integer in digits of 30 bits, and programs tag the top bits of pointers.
        if (word >> 48) count_pointer(word & 0xffffffffffff);
        if (word >> 32 < 1 << 17 && !(word & 3U << 30)) count_pointer((word >> 32) << 30 | (uint32_t)word);
    }
    workspace->bytes_searched += bytes;
}

// Through the kernel, because another thread may unmap what we are reading.
static void search_host_range(struct range range) {
    for (size_t done = 0; done < range.size && !workspace->incomplete; done += CHUNK) {
        struct iovec from = {(void *)(range.start + done), smaller(CHUNK, range.size - done)};
        unsigned char resident[CHUNK / HOST_PAGE] = {0};
        if (!mincore(from.iov_base, from.iov_len, resident) && !memchr(resident, 1, sizeof resident))
            continue;
        ssize_t bytes =
            process_vm_readv(getpid(), &(struct iovec){workspace->chunk, from.iov_len}, 1, &from, 1, 0);
        if (bytes > 0) search_chunk(range.start + done, (size_t)bytes);
        workspace->incomplete = (bytes < 0 && errno != EFAULT) || workspace->bytes_searched > MOST_HOST_BYTES;
    }
}

static bool search_mapping(const struct host_mapping *mapping, void *state) {
    (void)state;
    struct range arena = arena_range();
    struct range range = mapping->range;
    // CUDA's own memory is searched block by block, which leaves out the driver's launch buffers.
    if (!mapping->writable || starts_with(mapping->name, "/dev/nvidia") ||
        starts_with(mapping->name, "/dev/zero"))
        return true;
    if (range.size > 64 * GIB) {
        workspace->incomplete = true;
    } else if (ranges_overlap(range, arena)) {
        if (range.start < arena.start)
            search_host_range((struct range){range.start, arena.start - range.start});
        if (range_end(range) > range_end(arena))
            search_host_range((struct range){range_end(arena), range_end(range) - range_end(arena)});
    } else {

        search_host_range(range);
    }
    return !workspace->incomplete;
}

static void note_holder(const struct allocation *allocation, void *state) {
    (void)state;
    if (allocation->kind == MEMORY_REGISTERED || allocation->kind == MEMORY_IMPORTED) return;
    // Blocks of plain numbers hold no pointers, and they are most of the memory.
    const struct contents *contents = &allocation->contents;
    bool numbers =
        contents->element_size && contents->element_size != sizeof(void *) && !contents->stored_address;
    if (numbers) return;
    if (workspace->holder_count == MOST_DEVICE_BLOCKS)
        workspace->incomplete = true;
    else
        workspace->holders[workspace->holder_count++] = allocation->range;
}

static bool is_idle(const void *stream) {
    return driver.cuStreamQuery((CUstream)stream) != CUDA_ERROR_NOT_READY;
}

static void search_device(struct context *context) {
    allocations_visit_live(note_holder, NULL);
    size_t total = 0;
    for (size_t i = 0; i < workspace->holder_count; i++) total += workspace->holders[i].size;
    CUstream stream = context_own_stream(context);
    workspace->incomplete |= !stream || total > MOST_DEVICE_BYTES;
    workspace->own_frames = (struct range){0};
    for (size_t i = 0; i < workspace->holder_count && !workspace->incomplete; i++) {
        struct range holder = workspace->holders[i];
        for (size_t done = 0; done < holder.size && !workspace->incomplete; done += CHUNK) {
            size_t bytes = smaller(CHUNK, holder.size - done);
            workspace->incomplete =
                driver.cuMemcpyDtoHAsync_v2(workspace->chunk, holder.start + done, bytes, stream) ||
                !context_await(context, LONGEST_WAIT, is_idle, stream);
            search_chunk(0, bytes);
        }
    }
}

// Pointers to a block's start that are the driver's: as many as to a block that the program never saw.
static size_t driver_share(void) {
    size_t least = SIZE_MAX;
    for (size_t i = 0; i < DECOYS; i++) least = smaller(least, workspace->tallies[MOST_SOUGHT + i].to_start);
    return least;
}

static size_t count_unreferenced(void) {
    size_t lost = 0;
    for (size_t i = 0; i < workspace->search.count; i++) {
        const struct tally *tally = &workspace->tallies[i];
        bool like_decoy = workspace->search.blocks[i].size == workspace->decoys[0].size;
        lost += !tally->to_inside && tally->to_start <= (like_decoy ? driver_share() : 0);
    }
    return workspace->incomplete ? 0 : lost;
}

static void widen_bounds(struct range range) {
    if (!range.size) return;
    workspace->lowest = smaller(workspace->lowest, range.start);
    workspace->highest = larger(workspace->highest, range_end(range));
}

size_t pointer_search_count_lost(struct pointer_search *search, struct call *call,
                                 const struct allocation *latest) {
    uint64_t start = clock_now();
    workspace->lowest = UINTPTR_MAX;
    for (size_t i = 0; i < search->count; i++) widen_bounds(search->blocks[i]);
    for (size_t i = 0; i < DECOYS; i++) {
        guard_make_decoy(call, latest, &workspace->decoys[i]);
        widen_bounds(workspace->decoys[i]);
    }
    // The wrapper's frame holds the registers that it saved for the program, so that is searched.
    workspace->own_frames = host_stack_below((uintptr_t)(call_outermost(call) + 1));
    host_visit_mappings(search_mapping, NULL);
    if (count_unreferenced() > search->count / 2) search_device(latest->context);
    size_t lost = count_unreferenced();
    for (size_t i = 0; i < DECOYS; i++) guard_free_decoy(call, latest, workspace->decoys[i]);
    time_spent += clock_now() - start;
    atomic_flag_clear(&busy);
    return lost;
}
