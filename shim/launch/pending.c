#include "launch/pending.h"

#include "base/arena.h"
#include "base/lock.h"
#include "device/dump.h"
#include "state/handles.h"

#include <stdatomic.h>
#include <sys/queue.h>

enum {
    LARGEST_BATCH = 64,
    LONGEST_QUEUE = 8192, // Far more than the driver's own queue holds, so older launches have ended.
};

// It exists only while it holds a launch.
struct pending_queue {
    LIST_ENTRY(pending_queue) link;
    const struct context *context;
    uintptr_t identity; // 0 once the stream is destroyed.
    struct launch *first, *last;
    struct launch *first_marked, *last_marked;
    size_t length, marked_count;

    // The open batch: the launches after the last marked one.
    uint64_t batch_since;
    size_t batch_size;
    const struct kernel *batch_kernels[LARGEST_BATCH];
    bool probes_are_due; // For its last launch.
    struct launch *first_late, *last_late;
};

static LIST_HEAD(, pending_queue) queues;
static struct recycler recycler = {.record_size = sizeof(struct pending_queue)};
static struct launch *_Atomic first_ended, *latest_ended; // The second is the last one added, or NULL.
static _Atomic uint64_t added;
static atomic_size_t pending_count, marked_count, blocker_count;
static uint64_t last_progress;
static struct { size_t launches, blockers; } on_device[MOST_DEVICES];
static bool blockers_hold_all_devices;
static _Atomic uintptr_t queue_with_room; // The identity of the latest launch's queue, or 0.

#define FOR_EACH_QUEUE(each)                                                                                 \
    for (struct pending_queue *each = LIST_FIRST(&queues), *following;                                       \
         (each) && (following = LIST_NEXT(each, link), true); (each) = following)

static bool is_among(const struct pending_queue *queue, struct streams which) {
    return (!which.context || queue->context == which.context) &&
           (!which.stream || queue->identity == stream_identity(which.stream));
}

static struct pending_queue *queue_for(const struct launch *launch) {
    FOR_EACH_QUEUE (queue) {
        if (is_among(queue, (struct streams){launch->context, launch->stream})) return queue;
    }
    return NULL;
}

static bool needs_marker(const struct pending_queue *queue, const struct launch *launch) {
    return queue->batch_size &&
           (queue->probes_are_due || queue->batch_size >= LARGEST_BATCH || queue->last->plan.may_block ||
            !queue->last->kernel || !launch->kernel || !dump_enabled());
}

static bool batch_has_kernel(const struct pending_queue *queue, const struct kernel *kernel) {
    for (size_t i = 0; i < smaller(queue->batch_size, LARGEST_BATCH); i++)
        if (queue->batch_kernels[i] == kernel) return true;
    return false;
}

struct work_ahead pending_ahead_of(const struct launch *launch) {
    if (!pending_count) return (struct work_ahead){0};
    HOLD(LOCK_PENDING);
    const struct pending_queue *queue = queue_for(launch);
    bool may_block = on_device[device_index(launch->context)].blockers || blockers_hold_all_devices;
    bool any = on_device[device_index(launch->context)].launches || may_block;
    if (!queue) return (struct work_ahead){any, may_block, blocker_count > 0};
    return (struct work_ahead){true,
                               may_block,
                               blocker_count > 0,
                               .any_in_stream = true,
                               .marked_in_stream = queue->marked_count,
                               .batch_is_open = queue->batch_size > 0,
                               .needs_marker = needs_marker(queue, launch),
                               .repeats_kernel = batch_has_kernel(queue, launch->kernel)};
}

// In the order of their launches, whatever their streams, since the earlier is the likelier cause.
static void add_to_ended(struct launch *launch) {
    uint64_t position = launch->pending.position;
    struct launch *before = latest_ended && latest_ended->pending.position < position ? latest_ended : NULL;
    struct launch *after = before ? before->pending.next : first_ended;
    for (; after && after->pending.position < position; after = after->pending.next) before = after;
    launch->pending.next = after;
    if (before)
        before->pending.next = launch;
    else
        first_ended = launch;
    latest_ended = launch;
}

static void end_first(struct pending_queue *queue, bool ran) {
    struct launch *launch = queue->first;
    queue->first = launch->pending.next;
    // A batch's records have left the cache by the time that it ends.
    prefetch_record(queue->first, sizeof *launch);
    queue->length--;
    if (launch == queue->first_late) queue->first_late = launch->next_late;
    if (launch == queue->first_marked) {
        queue->first_marked = launch->pending.next_marked;
        queue->marked_count--;
        marked_count--;
        device_job_release(launch->pending.marker);
    }
    queue->batch_size = smaller(queue->batch_size, queue->length);
    ADD_UNDER_LOCK(blocker_count, -(size_t)launch->plan.may_block);
    if (launch->plan.may_block && !blocker_count) blockers_hold_all_devices = false;
    on_device[device_index(queue->context)].blockers -= launch->plan.may_block;
    on_device[device_index(queue->context)].launches--;
    ADD_UNDER_LOCK(pending_count, -(size_t)1);

    launch->pending = (struct pending_state){.position = launch->pending.position, .ran = ran};
    if (!launch->plan.probes) {
        atomic_store_explicit(&launch->finished, true, memory_order_release);
        launch_release(launch);
        return;
    }
    add_to_ended(launch);
}

// The queue may be gone afterwards.
static void end_through(struct pending_queue *queue, uint64_t position, bool ran) {
    while (queue->first && queue->first->pending.position <= position) end_first(queue, ran);
    if (queue->first) return;
    LIST_REMOVE(queue, link);
    recycler_give(&recycler, queue);
}

static struct pending_queue *new_queue(const struct launch *launch) {
    struct pending_queue *queue = recycler_take_unzeroed(&recycler);
    if (!queue) return NULL;
    memset(queue, 0, offsetof(struct pending_queue, batch_kernels));
    queue->context = launch->context;
    queue->identity = stream_identity(launch->stream);
    LIST_INSERT_HEAD(&queues, queue, link);
    return queue;
}

static void put_off_after_steps(struct pending_queue *queue) {
    *(queue->first_late ? &queue->last_late->next_late : &queue->first_late) = queue->last;
    queue->last_late = queue->last;
}

void pending_add(struct launch *launch) {
    HOLD(LOCK_PENDING);
    struct pending_queue *queue = queue_for(launch);
    if (!queue && !(queue = new_queue(launch))) return;
    if (queue->probes_are_due) put_off_after_steps(queue);
    if (!queue->batch_size) queue->batch_since = clock_now();
    launch->pending =
        (struct pending_state){queue, .position = ADD_UNDER_LOCK(added, 1), .since = queue->batch_since};
    *(queue->first ? &queue->last->pending.next : &queue->first) = launch_hold(launch);
    queue->last = launch;
    if (queue->batch_size < LARGEST_BATCH) queue->batch_kernels[queue->batch_size] = launch->kernel;
    queue->batch_size++;
    queue->probes_are_due = launch->plan.probes_after && launch->plan.follow == FOLLOW_LATER;
    ADD_UNDER_LOCK(blocker_count, launch->plan.may_block);
    on_device[device_index(queue->context)].blockers += launch->plan.may_block;
    on_device[device_index(queue->context)].launches++;
    ADD_UNDER_LOCK(pending_count, 1);
    atomic_store_explicit(&queue_with_room,
                          needs_marker(queue, launch) ? 0 : queue_identity(launch->context, launch->stream),
                          memory_order_relaxed);
    if (++queue->length > LONGEST_QUEUE) end_first(queue, true);
}

bool pending_has_room(const struct context *context, CUstream stream) {
    return queue_with_room == queue_identity(context, stream) && !blocker_count;
}

void pending_note_may_block(struct launch *launch) {
    HOLD(LOCK_PENDING);
    if (!launch->pending.queue || launch->plan.may_block) return;
    launch->plan.may_block = true;
    blocker_count++;
    on_device[device_index(launch->context)].blockers++;
}

void pending_note_devices_linked(void) {
    HOLD(LOCK_PENDING);
    blockers_hold_all_devices = blocker_count > 0;
}

uint64_t pending_position(void) { return added; }

// Another thread's per-thread stream has no handle here.
static bool is_usable(const struct pending_queue *queue) {
    return queue->identity == stream_identity(queue->last->stream);
}

size_t pending_open_batches(struct streams which, uint64_t position, struct open_batch *batches,
                            size_t most) {
    size_t count = 0;
    if (!pending_count) return 0;
    HOLD(LOCK_PENDING);
    FOR_EACH_QUEUE (queue) {
        if (count == most || !queue->batch_size || !is_among(queue, which) ||
            queue->last->pending.position > position)
            continue;
        batches[count++] = (struct open_batch){launch_hold(queue->last), queue->batch_since, is_usable(queue),
                                               queue->probes_are_due && is_usable(queue), queue->first_late};
        if (batches[count - 1].probes_are_due) queue->last->in_after_steps = true;
        for (struct launch *late = queue->first_late; late; late = late->next_late)
            launch_hold(late)->in_after_steps = true;
        queue->probes_are_due = false;
        queue->first_late = NULL;
    }
    return count;
}

void pending_release_batch(const struct open_batch *batch) {
    for (struct launch *late = batch->first_late, *next; late; late = next) {
        next = late->next_late;
        late->in_after_steps = false;
        launch_release(late);
    }
    if (batch->probes_are_due) batch->last->in_after_steps = false;
    launch_release(batch->last);
}

void pending_close_batch(struct launch *last, struct device_job *marker) {
    HOLD(LOCK_PENDING);
    struct pending_queue *queue = last->pending.queue;
    if (queue && !marker) {
        end_through(queue, last->pending.position, true);
        return;
    }
    // Another thread that uses the same stream may have been quicker.
    if (!queue || (queue->first_marked && queue->last_marked->pending.position >= last->pending.position))
        return;
    last->pending.marker = device_job_hold(marker);
    *(queue->first_marked ? &queue->last_marked->pending.next_marked : &queue->first_marked) = last;
    queue->last_marked = last;
    queue->marked_count++;
    marked_count++;
    queue->batch_size = 0;
    for (const struct launch *later = last->pending.next; later; later = later->pending.next)
        if (queue->batch_size++ < LARGEST_BATCH) queue->batch_kernels[queue->batch_size - 1] = later->kernel;
}

void pending_forget_streams(struct streams which) {
    HOLD(LOCK_PENDING);
    FOR_EACH_QUEUE (queue) {
        if (is_among(queue, which)) queue->identity = 0;
    }
}

void pending_drop(const struct context *context) {
    HOLD(LOCK_PENDING);
    FOR_EACH_QUEUE (queue) {
        if (queue->context == context) end_through(queue, UINT64_MAX, false);
    }
}

static const struct launch *last_done_in(const struct pending_queue *queue) {
    const struct launch *done = NULL;
    for (const struct launch *marked = queue->first_marked; marked && device_job_done(marked->pending.marker);
         marked = marked->pending.next_marked)
        done = marked;
    return done;
}

void pending_collect(void) {
    if (!marked_count) return;
    HOLD(LOCK_PENDING);
    FOR_EACH_QUEUE (queue) {
        const struct launch *done = last_done_in(queue);
        if (!done) continue;
        // After a fault the stream runs on, but only once the dump is written.
        uint64_t now = clock_now();
        if (now - queue->first->pending.since > QUICKER_THAN_ANY_FAULT && dump_begun()) return;
        last_progress = now;
        device_job_learn_grid_id(done->pending.marker);
        end_through(queue, done->pending.position, true);
    }
}

bool pending_any(void) { return pending_count > 0; }

bool pending_any_on(const struct context *context) {
    if (!pending_count) return false;
    HOLD(LOCK_PENDING);
    return on_device[device_index(context)].launches > 0;
}

bool pending_any_marked(void) { return marked_count > 0; }

bool pending_any_may_block(void) { return blocker_count > 0; }

bool pending_all(bool (*holds)(const struct launch *launch)) {
    HOLD(LOCK_PENDING);
    FOR_EACH_QUEUE (queue) {
        for (const struct launch *launch = queue->first; launch; launch = launch->pending.next)
            if (!holds(launch)) return false;
    }
    return true;
}

bool pending_any_beyond(struct streams which, uint64_t position) {
    HOLD(LOCK_PENDING);
    FOR_EACH_QUEUE (queue) {
        if (!is_among(queue, which) || queue->last->pending.position > position) return true;
    }
    return false;
}

struct launch *pending_take_ended(void) {
    if (!first_ended) return NULL;
    HOLD(LOCK_PENDING);
    struct launch *launch = first_ended;
    if (!launch || launch->in_after_steps) return NULL;
    first_ended = launch->pending.next;
    if (launch == latest_ended) latest_ended = NULL;
    return launch;
}

size_t pending_list(const struct context *context, bool oldest_batches, struct launch **launches,
                    size_t most) {
    size_t count = 0;
    HOLD(LOCK_PENDING);
    FOR_EACH_QUEUE (queue) {
        for (struct launch *launch = queue->first; launch && queue->context == context && count < most;
             launch = launch->pending.next) {
            if (launch->number) launches[count++] = launch_hold(launch);
            if (oldest_batches && launch->pending.marker) break;
        }
    }
    return count;
}

struct stall pending_stall(void) {
    struct stall stall = {0};
    const struct pending_queue *oldest = NULL;
    HOLD(LOCK_PENDING);
    FOR_EACH_QUEUE (queue) {
        if (!oldest || queue->first->pending.position < oldest->first->pending.position) oldest = queue;
    }
    if (!oldest || !oldest->first) return stall;
    for (const struct launch *launch = oldest->first; launch && !stall.is_marked;
         launch = launch->pending.next) {
        stall.batch_size++;
        stall.is_marked = launch->pending.marker != NULL;
        stall.may_be_waiting |= !launch->number || launch_is_collective(launch);
    }
    stall.launch = launch_hold(oldest->first);
    stall.duration = clock_now() - larger(oldest->first->pending.since, last_progress);
    stall.stream_is_usable = oldest->identity == (uintptr_t)oldest->first->stream;
    return stall;
}

void pending_after_fork(void) {
    LIST_INIT(&queues);
    first_ended = latest_ended = NULL;
    pending_count = marked_count = blocker_count = 0;
    memset(on_device, 0, sizeof on_device);
}
