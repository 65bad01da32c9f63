#include "guard/pointer_search.h"

#include "base/arena.h"
#include "base/host_memory.h"
#include "device/device_job.h"
#include "real/driver.h"
#include "real/objects.h"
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
    uint64_t started;
    const struct stack *site;
    const struct sample *samples;
    struct sample *new_sample;
    size_t count, found_count;
    struct sought {
        struct range block; // In address order.
        const struct sample *sample;
        bool found;
    } sought[MOST_SOUGHT];
    struct range own_frames, own_data;
    uintptr_t programs_copy; // Where the block that is being sampled has just been handed out.
    size_t bytes_searched;
    bool incomplete;
    size_t holder_count;
    struct holder {
        struct range range;
        struct context *context;
    } holders[MOST_DEVICE_BLOCKS];
    uint64_t chunk[CHUNK / sizeof(uint64_t)];
} * workspace;

static atomic_flag busy = ATOMIC_FLAG_INIT;
static uint64_t first_search, time_spent;

static bool begin(struct call *call) {
    if (atomic_flag_test_and_set(&busy)) return false;
    if (!first_search) first_search = clock_now();
    if (!workspace) workspace = arena_take(sizeof *workspace);
    if (!workspace || time_spent > FREE_TIME + (clock_now() - first_search) / SHARE_OF_RUN) {
        atomic_flag_clear(&busy);
        return false;
    }
    memset(workspace, 0, offsetof(struct workspace, holders));
    workspace->started = clock_now();
    const struct object *library = object_at((uintptr_t)&workspace);
    if (library) workspace->own_data = library->range;
    workspace->own_frames = host_stack_below((uintptr_t)(call_outermost(call) + 1));
    return true;
}

static bool end(void) {
    bool complete = !workspace->incomplete;
    time_spent += clock_now() - workspace->started;
    atomic_flag_clear(&busy);
    return complete;
}

// Most programs keep their pointers, and the search can stop once that is plain.
static bool can_stop(void) { return workspace->incomplete || 2 * workspace->found_count >= workspace->count; }

static bool is_drivers_copy(const struct sample *sample, uintptr_t place) {
    for (size_t i = 0; sample && i < sample->count; i++)
        if (sample->driver_copies[i] == place) return true;
    return false;
}

static void note_pointer(uint64_t value, uintptr_t place) {
    struct sought *sought = workspace->sought;
    if (value < sought->block.start || value >= range_end(sought[workspace->count - 1].block)) return;
    for (size_t left = workspace->count; left > 1;) {
        size_t half = left / 2;
        bool upper = sought[half].block.start <= value;
        sought += upper ? half : 0;
        left = upper ? left - half : half;
    }
    if (sought->found || !range_holds(sought->block, value) || is_drivers_copy(sought->sample, place) ||
        result_buffers_hold(place))
        return;
    struct sample *sample = workspace->new_sample;
    if (sample && sample->count < MOST_DRIVER_COPIES) {
        sample->driver_copies[sample->count++] = place;
        return;
    }
    sought->found = true;
    workspace->found_count++;
}

static void search_chunk(uintptr_t from, size_t bytes) {
    for (size_t i = 0; i < bytes / sizeof(uint64_t); i++) {
        uint64_t word = workspace->chunk[i];
        uintptr_t place = from + i * sizeof word;
        if (!word || place == workspace->programs_copy || range_holds(workspace->own_frames, place) ||
            range_holds(workspace->own_data, place))
            continue;
        // Programs tag the top bits of pointers, and Python keeps an integer in digits of 30 bits.
        note_pointer(word & 0xffffffffffff, place);
        if (word >> 49 == 0 && !(word & 3U << 30)) note_pointer((word >> 32) << 30 | (uint32_t)word, place);
    }
    workspace->bytes_searched += bytes;
}

// Through the kernel, because another thread may unmap what we are reading.
static void search_host_range(struct range range) {
    for (size_t done = 0; done < range.size && !can_stop(); done += CHUNK) {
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

static void search_around_arena(struct range range) {
    uintptr_t end = range_end(range);
    for (uintptr_t next = range.start; next < end;) {
        struct range ours = arena_lowest_within((struct range){next, end - next});
        if (!ours.size) ours.start = end;
        if (ours.start > next) search_host_range((struct range){next, ours.start - next});
        next = range_end(ours);
    }
}

static bool search_mapping(const struct host_mapping *mapping, void *state) {
    (void)state;
    struct range range = mapping->range;
    // CUDA's own memory is searched block by block, which leaves out the driver's launch buffers.
    if (!mapping->writable || host_mapping_is_cudas(mapping)) return true;
    if (range.size > 64 * GIB)
        workspace->incomplete = true;
    else
        search_around_arena(range);
    return !can_stop();
}

static void note_holder(const struct allocation *allocation, void *state) {
    (void)state;
    if (allocation->kind == MEMORY_REGISTERED || allocation->kind == MEMORY_IMPORTED) return;
    // Blocks of plain numbers hold no pointers, and they are most of the memory.
    const struct contents *contents = &allocation->contents;
    bool numbers =
        contents->element_size > 1 && contents->element_size != sizeof(void *) && !contents->stored_address;
    if (numbers) return;
    if (workspace->holder_count == MOST_DEVICE_BLOCKS)
        workspace->incomplete = true;
    else
        workspace->holders[workspace->holder_count++] =
            (struct holder){allocation->range, allocation->context};
}

// Each block is read in its own context, since no other may have access to its pages.
static void search_device(struct context *searcher) {
    allocations_visit_live(note_holder, NULL);
    size_t total = 0;
    for (size_t i = 0; i < workspace->holder_count; i++) total += workspace->holders[i].range.size;
    workspace->incomplete |= total > MOST_DEVICE_BYTES;
    workspace->own_frames = (struct range){0};
    for (size_t i = 0; i < workspace->holder_count && !can_stop(); i++) {
        struct range holder = workspace->holders[i].range;
        struct context *context = workspace->holders[i].context;
        if (!context || !context_own_stream(context)) context = searcher;
        CUstream stream = context_own_stream(context);
        USE_CONTEXT(context->handle);
        for (size_t done = 0; done < holder.size && !can_stop(); done += CHUNK) {
            size_t bytes = smaller(CHUNK, holder.size - done);
            workspace->incomplete =
                !stream ||
                driver.cuMemcpyDtoHAsync_v2(workspace->chunk, holder.start + done, bytes, stream) ||
                !context_await_own_stream(context, LONGEST_WAIT);
            search_chunk(0, bytes);
        }
    }
}

bool pointer_search_sample(struct call *call, const struct allocation *block, struct sample *sample) {
    if (!begin(call)) return false;
    *sample = (struct sample){.allocation = block->number};
    workspace->new_sample = sample;
    workspace->sought[workspace->count++].block = block->range;
    workspace->programs_copy = (uintptr_t)call->request.memory.out;
    host_visit_mappings(search_mapping, NULL);
    return end();
}

static void seek_if_judgeable(const struct allocation *allocation, void *state) {
    (void)state;
    if (allocation->allocated_at != workspace->site || workspace->count == MOST_SOUGHT) return;
    const struct sample *sample = NULL;
    for (size_t i = 0; i < MOST_SAMPLES; i++)
        if (workspace->samples[i].allocation == allocation->number) sample = &workspace->samples[i];
    if (sample || allocation->hidden_start)
        workspace->sought[workspace->count++] = (struct sought){allocation->range, sample, false};
}

bool pointer_search_losses(struct call *call, const struct allocation *block, const struct sample *samples,
                           size_t *judged, size_t *lost) {
    if (streams_any_capturing() || !begin(call)) return false;
    workspace->site = block->allocated_at;
    workspace->samples = samples;
    allocations_visit_live(seek_if_judgeable, NULL);
    if (!can_stop()) host_visit_mappings(search_mapping, NULL);
    if (!can_stop()) search_device(block->context);
    *judged = workspace->count;
    *lost = can_stop() ? 0 : workspace->count - workspace->found_count;
    return end();
}
