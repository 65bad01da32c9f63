// Streams and events. Work runs as it is queued, and what must wait advances when a call looks at it.
// With $STAND_IN_DELAYS, a seed, work runs late instead, in any order that the streams allow.
// With $STAND_IN_BUSY_MS too, an idle stream takes that long to start, as on a GPU that others keep busy.
#include "stand_in.h"

#include <pthread.h>
#include <sched.h>
#include <stdlib.h>

enum { MOST_HANDLES = 256 };
// A GPU's queue holds about as many launches. There one more would block, and here it fails.
enum { QUEUE_DEPTH = 1020 };

// A handle is reused only once all have been used, so a stale one gives an error rather than a crash.
static struct CUstream_st {
    CUcontext context;
    bool live;
    unsigned flags;
    CUgraph capture;
    uint64_t submitted, finished; // They count on through the handle's reuse.
    STAILQ_HEAD(, work) queue;
    uint64_t starts_at;
} streams[MOST_HANDLES];
static size_t stream_count;

// What a stream had been given at some moment.
struct point {
    CUstream stream;
    uint64_t submitted;
};

static struct CUevent_st {
    struct point point;
    CUcontext context;
    bool live, covers_context;
} events[MOST_HANDLES];
static size_t event_count;

static CUcontext running;

#define FOR_EACH_STREAM(each) for (CUstream each = streams; (each) < streams + stream_count; (each)++)

CUcontext running_context(void) { return running; }

static CUstream new_stream(CUcontext context, unsigned flags) {
    CUstream stream = stream_count < MOST_HANDLES ? &streams[stream_count++] : streams;
    while (stream->live || stream->finished < stream->submitted)
        if (++stream == streams + MOST_HANDLES) return NULL;
    *stream = (struct CUstream_st){context,
                                   true,
                                   flags,
                                   NULL,
                                   stream->submitted,
                                   stream->finished,
                                   STAILQ_HEAD_INITIALIZER(stream->queue)};
    return stream;
}

// It serves as both kinds of default stream.
static CUstream default_stream(CUcontext context) {
    if (!context || !context->active) return NULL;
    if (!context->default_stream) context->default_stream = new_stream(context, 0);
    return context->default_stream;
}

static CUstream resolve(CUstream stream) {
    if (stream && stream != CU_STREAM_LEGACY && stream != CU_STREAM_PER_THREAD)
        return stream->live ? stream : NULL;
    return default_stream(current_context());
}

CUcontext stream_context(CUstream stream) {
    LOCKED();
    stream = resolve(stream);
    return stream ? stream->context : NULL;
}

static void drop_first(CUstream stream) {
    struct work *work = STAILQ_FIRST(&stream->queue);
    STAILQ_REMOVE_HEAD(&stream->queue, link);
    stream->finished++;
    free(work);
}

// False if there was nothing that could finish.
static bool step(CUstream stream) {
    const struct work *work = STAILQ_FIRST(&stream->queue);
    if (!work || devices_are_stalled() || (stream->starts_at && clock_now() < stream->starts_at))
        return false;
    running = stream->context;
    CUresult result = running->unnoticed_fault
                          ? CUDA_SUCCESS
                          : work->kernel->run(work->arguments, work->blocks, work->threads);
    if (result == CUDA_ERROR_NOT_READY) return false;
    if (result != CUDA_SUCCESS) contexts_note_fault(result);
    drop_first(stream);
    return true;
}

static unsigned delay_seed;

static void step_at_random(void) {
    LOCKED();
    size_t first = (size_t)rand_r(&delay_seed);
    for (size_t i = 0; i < stream_count && !step(&streams[(first + i) % stream_count]); i++) continue;
}

// Someone may be waiting for a kernel without making any call.
static void *play_devices(void *unused) {
    for (;; sleep_for(MILLISECOND / 20)) step_at_random();
    return unused;
}

static bool has_delays(void) {
    static long seed = -1;
    pthread_t thread;
    if (seed < 0 && (delay_seed = (unsigned)(seed = setting("STAND_IN_DELAYS", 0))))
        pthread_create(&thread, NULL, play_devices, NULL);
    return seed;
}

static void advance(void) {
    if (has_delays()) step_at_random();
    for (bool moved = !has_delays(); moved;) {
        moved = false;
        FOR_EACH_STREAM (stream) {
            while (step(stream)) moved = true;
        }
    }
}

static CUresult enqueue(CUstream stream, const struct work *work) {
    if (stream->submitted - stream->finished == QUEUE_DEPTH && !step(stream)) advance();
    if (stream->submitted - stream->finished == QUEUE_DEPTH) return CUDA_ERROR_LAUNCH_TIMEOUT;
    struct work *queued = malloc(sizeof *queued);
    if (!queued) return CUDA_ERROR_OUT_OF_MEMORY;
    *queued = *work;
    static long busy_ms = -1;
    if (busy_ms < 0) busy_ms = setting("STAND_IN_BUSY_MS", 0);
    if (busy_ms && STAILQ_EMPTY(&stream->queue))
        stream->starts_at = clock_now() + (uint64_t)busy_ms * MILLISECOND;
    STAILQ_INSERT_TAIL(&stream->queue, queued, link);
    stream->submitted++;
    return CUDA_SUCCESS;
}

static bool is_reached(struct point point) {
    return !point.stream || point.stream->finished >= point.submitted;
}

static struct point end_of(CUstream stream) { return (struct point){stream, stream->submitted}; }

static CUresult await_point(const void *point, unsigned blocks, unsigned threads) {
    (void)blocks, (void)threads;
    return is_reached(*(const struct point *)point) ? CUDA_SUCCESS : CUDA_ERROR_NOT_READY;
}

static CUresult follow(CUstream stream, struct point point) {
    static struct CUfunc_st code = {.run = await_point};
    if (point.stream == stream || is_reached(point)) return CUDA_SUCCESS;
    struct work work = {.kernel = &code};
    memcpy(work.arguments, &point, sizeof point);
    return enqueue(stream, &work);
}

static bool is_among(CUstream stream, CUcontext context, bool all) {
    return stream->context == context && (all || !(stream->flags & CU_STREAM_NON_BLOCKING));
}

// "Stream synchronization behavior": the default stream and its context's blocking streams wait for each
// other.
static CUresult follow_implicitly(CUstream stream) {
    CUstream legacy = stream->context->default_stream;
    if (!legacy || (stream->flags & CU_STREAM_NON_BLOCKING)) return CUDA_SUCCESS;
    if (stream != legacy) return follow(stream, end_of(legacy));
    FOR_EACH_STREAM (other) {
        if (is_among(other, stream->context, false)) RETURN_FAILURE(follow(stream, end_of(other)));
    }
    return CUDA_SUCCESS;
}

CUresult stream_submit(CUstream stream, const struct work *work) {
    stream = resolve(stream);
    if (!stream) return CUDA_ERROR_INVALID_HANDLE;
    if (stream->capture) return graph_add(stream->capture, work);
    RETURN_FAILURE(follow_implicitly(stream));
    RETURN_FAILURE(enqueue(stream, work));
    if (!has_delays()) advance();
    return CUDA_SUCCESS;
}

CUresult stream_submit_own(CUstream stream, CUfunction code, const void *arguments, size_t size) {
    ENTER();
    struct work work = {.kernel = code};
    memcpy(work.arguments, arguments, size);
    return stream_submit(stream, &work);
}

CUresult stream_follow_context(CUstream stream, CUcontext context, bool all) {
    stream = resolve(stream);
    FOR_EACH_STREAM (other) {
        if (is_among(other, context, all)) RETURN_FAILURE(follow(stream, end_of(other)));
    }
    return CUDA_SUCCESS;
}

// A stream that is made later is not held back.
CUresult context_follow_stream(CUcontext context, CUstream stream, bool all) {
    struct point point = end_of(resolve(stream));
    default_stream(context);
    FOR_EACH_STREAM (other) {
        if (is_among(other, context, all) && other->live) RETURN_FAILURE(follow(other, point));
    }
    return CUDA_SUCCESS;
}

CUgraph *stream_capture(CUstream stream) {
    stream = resolve(stream);
    return stream ? &stream->capture : NULL;
}

// As on a GPU, a wait that covers a capturing stream fails, and ruins the capture. NULL covers the context.
static CUresult refuse_if_capturing(CUstream awaited) {
    LOCKED();
    CUresult result = CUDA_SUCCESS;
    FOR_EACH_STREAM (stream) {
        if (!stream->capture || (awaited ? stream != awaited : stream->context != current_context()))
            continue;
        stream->capture->ruined = true;
        result = CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED;
    }
    return result;
}

void streams_end_context(CUcontext context) {
    FOR_EACH_STREAM (stream) {
        if (stream->context != context) continue;
        while (!STAILQ_EMPTY(&stream->queue)) drop_first(stream);
        stream->live = false;
    }
}

CUresult cuStreamCreate(CUstream *phStream, unsigned Flags) {
    ENTER();
    if (!phStream) return CUDA_ERROR_INVALID_VALUE;
    *phStream = new_stream(current_context(), Flags);
    return *phStream ? CUDA_SUCCESS : CUDA_ERROR_OUT_OF_MEMORY;
}

CUresult cuStreamCreateWithPriority(CUstream *phStream, unsigned flags, int priority) {
    (void)priority;
    return cuStreamCreate(phStream, flags);
}

CUresult cuStreamDestroy_v2(CUstream hStream) {
    ENTER();
    if (!hStream->live) return CUDA_ERROR_INVALID_HANDLE;
    hStream->live = false;
    return CUDA_SUCCESS;
}

CUresult cuStreamGetCtx(CUstream hStream, CUcontext *pctx) {
    *pctx = stream_context(hStream);
    return *pctx ? CUDA_SUCCESS : CUDA_ERROR_INVALID_HANDLE;
}

CUresult cuStreamGetFlags(CUstream hStream, unsigned *flags) {
    ENTER();
    CUstream stream = resolve(hStream);
    *flags = stream ? stream->flags : 0;
    return stream ? CUDA_SUCCESS : CUDA_ERROR_INVALID_HANDLE;
}

static CUresult notice(CUcontext context, bool is_over) {
    if (context->unnoticed_fault) context->fault = context->unnoticed_fault;
    RETURN_FAILURE(context->fault);
    return is_over ? CUDA_SUCCESS : CUDA_ERROR_NOT_READY;
}

static CUresult poll_context(void *context) {
    ENTER();
    bool is_over = true;
    advance();
    FOR_EACH_STREAM (stream) {
        is_over &= stream->context != context || is_reached(end_of(stream));
    }
    return notice(context, is_over);
}

static CUresult poll_stream(void *handle) {
    ENTER();
    CUstream stream = resolve(handle);
    if (!stream) return CUDA_ERROR_INVALID_HANDLE;
    RETURN_FAILURE(refuse_if_capturing(stream));
    advance();
    return notice(stream->context, is_reached(end_of(stream)));
}

static CUresult await(CUresult (*poll)(void *what), void *what) {
    CUresult result;
    while ((result = poll(what)) == CUDA_ERROR_NOT_READY) sched_yield();
    return result;
}

CUresult cuStreamQuery(CUstream hStream) { return poll_stream(hStream); }

CUresult cuStreamSynchronize(CUstream hStream) { return await(poll_stream, hStream); }

CUresult streams_finish_context(CUcontext context) { return await(poll_context, context); }

CUresult streams_finish_all(void) { return streams_finish_context(current_context()); }

CUresult cuCtxSynchronize(void) {
    RETURN_FAILURE(refuse_if_capturing(NULL));
    return streams_finish_all();
}

CUresult cuLaunchHostFunc(CUstream hStream, CUhostFn fn, void *userData) {
    RETURN_FAILURE(cuStreamSynchronize(hStream));
    fn(userData);
    return CUDA_SUCCESS;
}

CUresult cuLaunchHostFunc_v2(CUstream hStream, CUhostFn fn, void *userData, unsigned syncMode) {
    (void)syncMode;
    return cuLaunchHostFunc(hStream, fn, userData);
}

CUresult cuEventCreate(CUevent *phEvent, unsigned Flags) {
    (void)Flags;
    ENTER();
    CUevent event = event_count < MOST_HANDLES ? &events[event_count++] : events;
    while (event->live)
        if (++event == events + MOST_HANDLES) return CUDA_ERROR_OUT_OF_MEMORY;
    *event = (struct CUevent_st){.context = current_context(), .live = true};
    *phEvent = event;
    return CUDA_SUCCESS;
}

CUresult cuIpcOpenEventHandle(CUevent *phEvent, CUipcEventHandle handle) {
    (void)handle;
    return cuEventCreate(phEvent, 0);
}

CUresult cuEventDestroy_v2(CUevent hEvent) {
    ENTER();
    if (!hEvent->live) return CUDA_ERROR_INVALID_HANDLE;
    hEvent->live = false;
    return CUDA_SUCCESS;
}

// "hEvent and hStream must be from the same context otherwise CUDA_ERROR_INVALID_HANDLE is returned."
CUresult cuEventRecord(CUevent hEvent, CUstream hStream) {
    ENTER();
    CUstream stream = resolve(hStream);
    if (!hEvent->live || !stream || stream->context != hEvent->context) return CUDA_ERROR_INVALID_HANDLE;
    RETURN_FAILURE(follow_implicitly(stream));
    hEvent->point = end_of(stream);
    hEvent->covers_context = false;
    return CUDA_SUCCESS;
}

CUresult cuCtxRecordEvent(CUcontext hCtx, CUevent hEvent) {
    LOCKED();
    if (!hCtx || !hCtx->active) return CUDA_ERROR_INVALID_CONTEXT;
    RETURN_FAILURE(refuse_if_capturing(NULL));
    hEvent->covers_context = true;
    return hEvent->live ? hCtx->fault : CUDA_ERROR_INVALID_HANDLE;
}

static CUresult poll_event(void *handle) {
    ENTER();
    CUevent event = handle;
    if (!event->live) return CUDA_ERROR_INVALID_HANDLE;
    if (event->covers_context) return poll_context(event->context);
    advance();
    return notice(event->context, is_reached(event->point));
}

CUresult cuEventQuery(CUevent hEvent) { return poll_event(hEvent); }

CUresult cuEventSynchronize(CUevent hEvent) { return await(poll_event, hEvent); }

// "hEvent may be from a different context or device than hStream."
CUresult cuStreamWaitEvent(CUstream hStream, CUevent hEvent, unsigned Flags) {
    (void)Flags;
    ENTER();
    CUstream stream = resolve(hStream);
    if (!stream || !hEvent->live) return CUDA_ERROR_INVALID_HANDLE;
    return hEvent->covers_context ? stream_follow_context(stream, hEvent->context, true)
                                  : follow(stream, hEvent->point);
}

// The programming guide: it "will fail if the two input events are associated to different devices".
CUresult cuEventElapsedTime(float *pMilliseconds, CUevent hStart, CUevent hEnd) {
    if (hStart->context != hEnd->context) return CUDA_ERROR_INVALID_HANDLE;
    RETURN_FAILURE(cuEventQuery(hStart));
    RETURN_FAILURE(cuEventQuery(hEnd));
    *pMilliseconds = 1;
    return CUDA_SUCCESS;
}

CUresult cuEventElapsedTime_v2(float *pMilliseconds, CUevent hStart, CUevent hEnd) {
    return cuEventElapsedTime(pMilliseconds, hStart, hEnd);
}

CUresult cuStreamWriteValue32_v2(CUstream stream, CUdeviceptr addr, cuuint32_t value, unsigned flags) {
    (void)flags;
    return cuMemsetD32Async(addr, value, 1, stream);
}

// The flag is taken as set.
CUresult cuStreamWaitValue32_v2(CUstream stream, CUdeviceptr addr, cuuint32_t value, unsigned flags) {
    (void)value, (void)flags;
    ENTER();
    return resolve(stream) && region_bytes(addr, sizeof value) ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}
