// context_generator run FIRST COUNT SECONDS 1
//
// Makes up short, correct driver-API programs for several contexts, one for each seed, and runs them. It uses
// each device's primary context. With only one device it adds contexts of its own, and green ones.
// It prints what generator/main.cu prints, and checks every result against a copy on the host.
#include "api/cuda_types.h"
#include "common/common.h"
#include "kernel_ptx.h"
#include "stand_in/kernel_names.h"

#include <dlfcn.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    MOST_PLACES = 4,
    MOST_QUEUES = 3 * MOST_PLACES,
    BLOCKS = 4,
    MOST_WORDS = 1024,
    SEEDS_FOR_EACH_CONTEXT = 50
};

// For each queue, how many of its operations have finished by some moment.
struct clock {
    unsigned ticks[MOST_QUEUES];
};

static struct place {
    CUcontext context;
    CUdevice device;
    CUgreenCtx green;
    CUfunction fill, mix, typed;
    bool has_peer[MOST_PLACES], has_pool[MOST_PLACES]; // By device.
} places[MOST_PLACES];
static size_t place_count;
static int device_count;

enum queue_kind { LEGACY, BLOCKING, NON_BLOCKING };
static struct queue {
    struct place *place;
    enum queue_kind kind;
    CUstream stream;
    struct clock clock;
} queues[MOST_QUEUES];
static size_t queue_count;

enum block_kind { DEVICE, POOL, MANAGED, PINNED };
static struct block {
    enum block_kind kind;
    struct place *place;
    CUdeviceptr address;
    size_t words;
    struct clock written, used;
    unsigned expected[MOST_WORDS];
} blocks[BLOCKS];

static struct clock host;
static uint64_t random_state;

static size_t below(size_t limit) {
    random_state = random_state * 6364136223846793005U + 1442695040888963407U;
    return (random_state >> 32) * limit >> 32;
}

static bool one_in(size_t count) { return below(count) == 0; }

#define NUMBER(item, array) ((int)((item) - (array)))

PRINTF_LIKE(2) static void did(CUresult status, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    vprintf(format, arguments);
    va_end(arguments);
    printf(status ? " FAILED %d; " : "; ", status);
}

// ---- Order ----

static void merge(struct clock *into, const struct clock *from) {
    for (size_t i = 0; i < MOST_QUEUES; i++)
        into->ticks[i] = (unsigned)larger(into->ticks[i], from->ticks[i]);
}

static void enter(const struct place *place) { cuCtxSetCurrent(place->context); }

static void await_queue(struct queue *queue) {
    enter(queue->place);
    bool all = !queue->place->green && one_in(4);
    did(all ? cuCtxSynchronize() : cuStreamSynchronize(queue->stream), "sync%s(s%d)", all ? "_context" : "",
        NUMBER(queue, queues));
    for (const struct queue *other = queues; other < queues + queue_count; other++)
        if (other == queue || (all && other->place == queue->place)) merge(&host, &other->clock);
}

static void await_on_host(const struct clock *moment) {
    for (size_t i = 0; i < queue_count; i++)
        if (host.ticks[i] < moment->ticks[i]) await_queue(&queues[i]);
}

static void await_all(void) {
    for (size_t i = 0; i < queue_count; i++) await_on_host(&queues[i].clock);
}

static void order_after(struct queue *queue, const struct clock *moment) {
    for (size_t i = 0; i < queue_count; i++) {
        merge(&queue->clock, &host);
        if (queue->clock.ticks[i] >= moment->ticks[i]) continue;
        if (one_in(5)) {
            await_queue(&queues[i]);
            continue;
        }
        CUevent event;
        enter(queues[i].place);
        cuEventCreate(&event, CU_EVENT_DISABLE_TIMING);
        did(cuEventRecord(event, queues[i].stream), "record(s%zu)", i);
        enter(queue->place);
        did(cuStreamWaitEvent(queue->stream, event, 0), "wait(s%d, event)", NUMBER(queue, queues));
        cuEventDestroy_v2(event);
        merge(&queue->clock, &queues[i].clock);
    }
}

// Call it just before each operation. Either block may be NULL.
static void enqueue(struct queue *queue, struct block *written, struct block *read) {
    if (written) order_after(queue, &written->used);
    if (read) order_after(queue, &read->written);
    int number = NUMBER(queue, queues);
    unsigned tick = ++queue->clock.ticks[number];
    if (written) written->written.ticks[number] = written->used.ticks[number] = tick;
    if (read) read->used.ticks[number] = tick;
    enter(queue->place);
}

// ---- Blocks ----

static bool reaches(const struct place *place, const struct block *block) {
    CUdevice owner = block->place->device;
    return block->kind >= MANAGED || owner == place->device ||
           (block->kind == POOL ? place->has_pool : place->has_peer)[owner];
}

static struct queue *any_queue(void) { return &queues[below(queue_count)]; }

static struct queue *queue_reaching(const struct block *block) {
    struct queue *queue = any_queue();
    while (!reaches(queue->place, block)) queue = any_queue();
    return queue;
}

static struct block *another_block(const struct block *block) {
    return &blocks[((size_t)NUMBER(block, blocks) + 1 + below(BLOCKS - 1)) % BLOCKS];
}

static CUresult launch(const struct queue *queue, CUfunction kernel, size_t threads, void **arguments) {
    return cuLaunchKernel(kernel, 1, 1, 1, (unsigned)threads, 1, 1, 0, queue->stream, arguments, NULL);
}

static void write_block(struct block *block) {
    struct queue *queue = queue_reaching(block);
    unsigned value = (unsigned)below(1000);
    size_t means = below(3);
    for (size_t i = 0; i < block->words; i++) block->expected[i] = value;
    enqueue(queue, block, NULL);
    CUresult status;
    if (means == 0)
        status = cuMemsetD32Async(block->address, value, block->words, queue->stream);
    else if (means == 1 && block->kind <= POOL)
        status = cuMemcpyAsync(block->address, (CUdeviceptr)block->expected, 4 * block->words, queue->stream);
    else
        status = launch(queue, queue->place->fill, block->words, (void *[]){&block->address, &value});
    did(status, "write%zu(b%d, s%d)", means, NUMBER(block, blocks), NUMBER(queue, queues));
}

static void read_block(struct block *block) {
    static unsigned copy[MOST_WORDS];
    size_t bytes = 4 * block->words;
    CUresult status = CUDA_SUCCESS;
    if (block->kind >= MANAGED) {
        await_on_host(&block->written);
        memcpy(copy, (const void *)block->address, bytes);
    } else {
        struct queue *queue = any_queue();
        enqueue(queue, NULL, block);
        status = cuMemcpyDtoHAsync_v2(copy, block->address, bytes, queue->stream);
        await_on_host(&queue->clock);
    }
    if (!status && memcmp(copy, block->expected, bytes) != 0) status = CUDA_ERROR_UNKNOWN;
    did(status, "read(b%d)=%u", NUMBER(block, blocks), copy[0]);
}

static void allocate(struct block *block) {
    static const enum block_kind kinds[] = {DEVICE, DEVICE, DEVICE, DEVICE, POOL, POOL, MANAGED, PINNED};
    struct queue *queue = any_queue();
    *block = (struct block){kinds[below(COUNT_OF(kinds))], queue->place, .words = 1 + below(MOST_WORDS)};
    size_t bytes = 4 * block->words;
    if (block->kind == POOL) enqueue(queue, block, NULL);
    // A pool's block is on its stream's device, whichever is current.
    enter(block->kind == POOL && queue->kind != LEGACY ? any_queue()->place : queue->place);
    CUresult status = block->kind == DEVICE ? cuMemAlloc_v2(&block->address, bytes)
                      : block->kind == POOL ? cuMemAllocAsync(&block->address, bytes, queue->stream)
                      : block->kind == MANAGED
                          ? cuMemAllocManaged(&block->address, bytes, CU_MEM_ATTACH_GLOBAL)
                          : cuMemHostAlloc((void **)&block->address, bytes, 0);
    did(status, "b%d=kind%d(%zu, s%d)", NUMBER(block, blocks), block->kind, bytes, NUMBER(queue, queues));
    if (status) exit(EXIT_FAILURE);
    write_block(block);
}

static void release(struct block *block) {
    struct queue *queue = any_queue();
    if (!one_in(4)) read_block(block);
    if (block->kind == POOL && !one_in(4)) {
        enqueue(queue, block, NULL);
        did(cuMemFreeAsync(block->address, queue->stream), "free(b%d, s%d)", NUMBER(block, blocks),
            NUMBER(queue, queues));
        return;
    }
    await_on_host(&block->used);
    enter(queue->place);
    did(block->kind == PINNED ? cuMemFreeHost((void *)block->address) : cuMemFree_v2(block->address),
        "free(b%d)", NUMBER(block, blocks));
}

// ---- Steps ----

static void replace_block(struct block *block) {
    release(block);
    allocate(block);
}

static void mix_blocks(struct block *into) {
    struct block *from = another_block(into);
    struct queue *queue = queue_reaching(into);
    size_t words = smaller(into->words, from->words);
    if (!reaches(queue->place, from)) return;
    for (size_t i = 0; i < words; i++) into->expected[i] = 3 * into->expected[i] + from->expected[i];
    enqueue(queue, into, from);
    did(launch(queue, queue->place->mix, words, (void *[]){&into->address, &from->address}),
        "mix(b%d, b%d, s%d)", NUMBER(into, blocks), NUMBER(from, blocks), NUMBER(queue, queues));
}

// The kernel leaves it alone, and so needs no access to it.
static void pass_unused(struct block *block) {
    struct queue *queue = any_queue();
    uint64_t zero = 0;
    await_on_host(&block->used);
    enqueue(queue, NULL, block);
    did(launch(queue, queue->place->typed, 1, (void *[]){&block->address, &zero, &zero, &zero, &zero}),
        "pass(b%d, s%d)", NUMBER(block, blocks), NUMBER(queue, queues));
}

static void copy_in_stream(struct block *into) {
    struct block *from = another_block(into);
    struct queue *queue = any_queue();
    size_t bytes = 4 * smaller(into->words, from->words);
    bool by_peer_call = into->kind == DEVICE && from->kind == DEVICE && one_in(2);
    memcpy(into->expected, from->expected, bytes);
    enqueue(queue, into, from);
    did(by_peer_call ? cuMemcpyPeerAsync(into->address, into->place->context, from->address,
                                         from->place->context, bytes, queue->stream)
                     : cuMemcpyAsync(into->address, from->address, bytes, queue->stream),
        "copy%s_async(b%d, b%d, s%d)", by_peer_call ? "_peer" : "", NUMBER(into, blocks),
        NUMBER(from, blocks), NUMBER(queue, queues));
}

// It is the first of its context's.
static struct queue *default_queue(const struct place *place) {
    struct queue *queue = queues;
    while (queue->place != place) queue++;
    return queue;
}

// A blocking copy between two contexts' memory is ordered both ways with their default streams.
static void copy_between_contexts(struct block *into) {
    struct block *from = another_block(into);
    struct queue *queue = any_queue();
    if (into->kind != DEVICE || from->kind != DEVICE || into->place == from->place || queue->kind != LEGACY ||
        into->place->green || from->place->green)
        return;
    struct queue *ordered[] = {default_queue(into->place), default_queue(from->place)};
    size_t bytes = 4 * smaller(into->words, from->words);
    bool by_peer_call = one_in(2);
    memcpy(into->expected, from->expected, bytes);
    for (size_t i = 0; i < COUNT_OF(ordered); i++) merge(&queue->clock, &ordered[i]->clock);
    enqueue(queue, into, from);
    did(by_peer_call
            ? cuMemcpyPeer(into->address, into->place->context, from->address, from->place->context, bytes)
            : cuMemcpy(into->address, from->address, bytes),
        "copy%s(b%d, b%d, s%d)", by_peer_call ? "_peer" : "", NUMBER(into, blocks), NUMBER(from, blocks),
        NUMBER(queue, queues));
    // Their next operations follow it. A wait for those streams alone does not.
    for (size_t i = 0; i < COUNT_OF(ordered); i++) {
        struct block *block = i ? from : into;
        unsigned value = (unsigned)below(1000);
        if (ordered[i] == queue || one_in(2)) continue;
        merge(&ordered[i]->clock, &queue->clock);
        enqueue(ordered[i], block, NULL);
        block->expected[0] = value;
        did(launch(ordered[i], block->place->fill, 1, (void *[]){&block->address, &value}),
            "write_first(b%d)", NUMBER(block, blocks));
    }
}

static void change_access(struct block *block) {
    struct place *user = any_queue()->place;
    CUdevice owner = block->place->device;
    int possible = 0;
    if (owner != user->device) cuDeviceCanAccessPeer(&possible, user->device, owner);
    if (!possible) return;
    bool *has_access = &(block->kind == POOL ? user->has_pool : user->has_peer)[owner];
    if (*has_access) await_all();
    *has_access = !*has_access;
    enter(user);
    CUmemoryPool pool;
    CUmemAccessDesc access = {{.type = CU_MEM_LOCATION_TYPE_DEVICE, .id = user->device},
                              *has_access ? CU_MEM_ACCESS_FLAGS_PROT_READWRITE
                                          : CU_MEM_ACCESS_FLAGS_PROT_NONE};
    cuDeviceGetMemPool(&pool, owner);
    did(block->kind == POOL ? cuMemPoolSetAccess(pool, &access, 1)
        : *has_access       ? cuCtxEnablePeerAccess(block->place->context, 0)
                            : cuCtxDisablePeerAccess(block->place->context),
        "%s_access(%d, %d)=%d", block->kind == POOL ? "pool" : "peer", user->device, owner, *has_access);
}

// ---- Contexts ----

// The stand-in has no green contexts.
#define OPTIONAL(name) ((__typeof__(name) *)dlsym(dlopen("libcuda.so.1", RTLD_NOW), #name))

static bool create_green(struct place *place) {
#if CUDA_VERSION >= 12050
    CUdevResource all;
    CUdevResource part;
    CUdevResourceDesc description;
    return OPTIONAL(cuGreenCtxStreamCreate) &&
           !OPTIONAL(cuDeviceGetDevResource)(0, &all, CU_DEV_RESOURCE_TYPE_SM) &&
           !OPTIONAL(cuDevSmResourceSplitByCount)(&part, &(unsigned){1}, &all, NULL, 0, 16) &&
           !OPTIONAL(cuDevResourceGenerateDesc)(&description, &part, 1) &&
           !OPTIONAL(cuGreenCtxCreate)(&place->green, description, 0, CU_GREEN_CTX_DEFAULT_STREAM) &&
           !OPTIONAL(cuCtxFromGreenCtx)(&place->context, place->green);
#else
    return place->green;
#endif
}

static void open_place(struct place *place) {
    int number = NUMBER(place, places);
    CUmodule module;
    *place = (struct place){.device = number < device_count ? number : 0};
    if (number < device_count)
        cuDevicePrimaryCtxRetain(&place->context, number);
    else if ((number == 1 || !create_green(place)) && !cuCtxCreate_v2(&place->context, 0, 0))
        cuCtxPopCurrent_v2(&place->context);
    enter(place);
    cuModuleLoadData(&module, kernel_ptx);
    cuModuleGetFunction(&place->fill, module, FILL_KERNEL);
    cuModuleGetFunction(&place->mix, module, MIX_KERNEL);
    cuModuleGetFunction(&place->typed, module, TYPED_KERNEL);
}

static void replace_own_contexts(void) {
    for (struct place *place = places + device_count; place < places + place_count; place++) {
        enter(places);
        did(place->green ? OPTIONAL(cuGreenCtxDestroy)(place->green) : cuCtxDestroy_v2(place->context),
            "destroy(c%d)", NUMBER(place, places));
        open_place(place);
    }
}

static void open_queues(void) {
    queue_count = 0;
    for (struct place *place = places; place < places + place_count; place++) {
        enter(place);
        for (enum queue_kind kind = place->green ? NON_BLOCKING : LEGACY; kind <= NON_BLOCKING; kind++) {
            if (kind != LEGACY && !place->green && one_in(2)) continue;
            struct queue *queue = &queues[queue_count++];
            *queue = (struct queue){place, kind};
            did(kind == LEGACY
                    ? CUDA_SUCCESS
                    : cuStreamCreate(&queue->stream, kind == BLOCKING ? 0 : CU_STREAM_NON_BLOCKING),
                "s%d=stream%d(c%d)", NUMBER(queue, queues), kind, NUMBER(place, places));
        }
    }
}

static void run_sequence(unsigned seed) {
    static void (*const steps[])(struct block *) = {write_block,
                                                    read_block,
                                                    replace_block,
                                                    mix_blocks,
                                                    mix_blocks,
                                                    mix_blocks,
                                                    copy_in_stream,
                                                    copy_in_stream,
                                                    copy_between_contexts,
                                                    copy_between_contexts,
                                                    copy_between_contexts,
                                                    change_access,
                                                    pass_unused};
    random_state = seed * 0x9e3779b97f4a7c15U;
    host = (struct clock){0};
    (void)fprintf(stderr, "@ %u\n", seed);
    printf("%u: ", seed);
    if (seed % SEEDS_FOR_EACH_CONTEXT == 0) replace_own_contexts();
    open_queues();
    FOR_EACH_ITEM (block, blocks) {
        allocate(block);
    }
    for (size_t left = 5 + below(20); left > 0; left--) steps[below(COUNT_OF(steps))](&blocks[below(BLOCKS)]);
    FOR_EACH_ITEM (block, blocks) {
        release(block);
    }
    await_all();
    for (const struct queue *queue = queues; queue < queues + queue_count; queue++)
        if (queue->stream) cuStreamDestroy_v2(queue->stream);
    puts("end");
    (void)fflush(stdout);
}

int main(int count, char **arguments) {
    if (count != 6 || strcmp(arguments[1], "run") != 0 || cuInit(0) || cuDeviceGetCount(&device_count)) {
        (void)fputs("see the top of tests/stress/context_generator.c for the arguments; a driver is needed\n",
                    stderr);
        return 2;
    }
    device_count = (int)smaller((size_t)device_count, MOST_PLACES);
    place_count = device_count > 1 ? (size_t)device_count : MOST_PLACES;
    for (size_t i = 0; i < place_count; i++) open_place(&places[i]);
    unsigned first = (unsigned)strtoul(arguments[2], NULL, 10);
    unsigned end = first + (unsigned)strtoul(arguments[3], NULL, 10);
    uint64_t deadline = clock_now() + (uint64_t)(strtod(arguments[4], NULL) * (double)SECOND);
    for (unsigned seed = first; seed < end && clock_now() < deadline; seed++) run_sequence(seed);
    return EXIT_SUCCESS;
}
