// Streams and events. No thread plays the device: queued kernels advance when a call looks at them.
#include "stand_in.h"

#include <sched.h>
#include <stdlib.h>

enum { MOST_HANDLES = 256 };
// A GPU's queue holds about as many launches. There one more would block, and here it fails.
enum { QUEUE_DEPTH = 1020 };

// A handle is reused only once all have been used, so a stale one gives an error rather than a crash.
static struct CUstream_st {
    CUcontext context; // NULL once it is destroyed.
    unsigned flags;
    CUgraph capture;
    size_t queued;
    STAILQ_HEAD(, work) queue;
} streams[MOST_HANDLES] = {{.queue = STAILQ_HEAD_INITIALIZER(streams[0].queue)}};
static size_t stream_count = 1; // The first serves as both kinds of default stream.

static struct CUevent_st {
    CUstream stream;
    bool live, covers_context;
} events[MOST_HANDLES];
static size_t event_count;

static CUstream resolve(CUstream stream) {
    if (stream && stream != CU_STREAM_LEGACY && stream != CU_STREAM_PER_THREAD)
        return stream->context ? stream : NULL;
    streams[0].context = current_context();
    return &streams[0];
}

static void drop_first(CUstream stream) {
    struct work *work = STAILQ_FIRST(&stream->queue);
    STAILQ_REMOVE_HEAD(&stream->queue, link);
    stream->queued--;
    free(work);
}

// False if a kernel is still running.
static bool advance(CUstream stream) {
    for (const struct work *work; (work = STAILQ_FIRST(&stream->queue)); drop_first(stream)) {
        if (current_context()->unnoticed_fault) continue;
        CUresult result = work->kernel->run(work->arguments, work->blocks, work->threads);
        if (result == CUDA_ERROR_NOT_READY) return false;
        current_context()->unnoticed_fault = result;
    }
    return true;
}

CUresult stream_submit(CUstream stream, const struct work *work) {
    stream = resolve(stream);
    if (!stream) return CUDA_ERROR_INVALID_HANDLE;
    if (stream->capture) return graph_add(stream->capture, work);
    if (stream->queued == QUEUE_DEPTH && !advance(stream)) return CUDA_ERROR_LAUNCH_TIMEOUT;
    struct work *queued = malloc(sizeof *queued);
    if (!queued) return CUDA_ERROR_OUT_OF_MEMORY;
    *queued = *work;
    STAILQ_INSERT_TAIL(&stream->queue, queued, link);
    stream->queued++;
    advance(stream);
    return CUDA_SUCCESS;
}

CUgraph *stream_capture(CUstream stream) {
    stream = resolve(stream);
    return stream ? &stream->capture : NULL;
}

// As on a GPU, a wait that covers a capturing stream fails, and ruins the capture. NULL covers all.
static CUresult refuse_if_capturing(CUstream awaited) {
    LOCKED();
    CUresult result = CUDA_SUCCESS;
    for (CUstream stream = streams; stream < streams + stream_count; stream++) {
        if (!stream->capture || (awaited && stream != awaited)) continue;
        stream->capture->ruined = true;
        result = CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED;
    }
    return result;
}

void streams_end_context(CUcontext context) {
    FOR_EACH_ITEM (stream, streams) {
        if (stream->context != context) continue;
        while (!STAILQ_EMPTY(&stream->queue)) drop_first(stream);
        stream->context = NULL;
    }
}

CUresult cuStreamCreate(CUstream *phStream, unsigned Flags) {
    ENTER();
    if (!phStream) return CUDA_ERROR_INVALID_VALUE;
    CUstream stream = stream_count < MOST_HANDLES ? &streams[stream_count++] : &streams[1];
    while (stream->context || !STAILQ_EMPTY(&stream->queue))
        if (++stream == streams + MOST_HANDLES) return CUDA_ERROR_OUT_OF_MEMORY;
    *stream = (struct CUstream_st){current_context(), Flags, .queue = STAILQ_HEAD_INITIALIZER(stream->queue)};
    *phStream = stream;
    return CUDA_SUCCESS;
}

CUresult cuStreamCreateWithPriority(CUstream *phStream, unsigned flags, int priority) {
    (void)priority;
    return cuStreamCreate(phStream, flags);
}

CUresult cuStreamDestroy_v2(CUstream hStream) {
    ENTER();
    if (!hStream->context) return CUDA_ERROR_INVALID_HANDLE;
    hStream->context = NULL;
    return CUDA_SUCCESS;
}

CUresult cuStreamGetCtx(CUstream hStream, CUcontext *pctx) {
    LOCKED();
    CUstream stream = resolve(hStream);
    *pctx = stream ? stream->context : NULL;
    return stream ? CUDA_SUCCESS : CUDA_ERROR_INVALID_HANDLE;
}

CUresult cuStreamGetFlags(CUstream hStream, unsigned *flags) {
    ENTER();
    CUstream stream = resolve(hStream);
    *flags = stream ? stream->flags : 0;
    return stream ? CUDA_SUCCESS : CUDA_ERROR_INVALID_HANDLE;
}

// Asks after one stream, or after all if `awaited` is NULL.
static CUresult poll_streams(CUstream awaited) {
    ENTER();
    bool running = false;
    for (CUstream stream = streams; stream < streams + stream_count; stream++)
        running |= !advance(stream) && (!awaited || stream == awaited);
    current_context()->fault = current_context()->unnoticed_fault;
    RETURN_FAILURE(context_status());
    return running ? CUDA_ERROR_NOT_READY : CUDA_SUCCESS;
}

CUresult cuStreamQuery(CUstream hStream) {
    ENTER();
    CUstream stream = resolve(hStream);
    if (!stream) return CUDA_ERROR_INVALID_HANDLE;
    RETURN_FAILURE(refuse_if_capturing(stream));
    return poll_streams(stream);
}

static CUresult await(CUresult (*query)(CUstream stream), CUstream stream) {
    CUresult result;
    while ((result = query(stream)) == CUDA_ERROR_NOT_READY) sched_yield();
    return result;
}

CUresult cuStreamSynchronize(CUstream hStream) { return await(cuStreamQuery, hStream); }

CUresult streams_finish_all(void) { return await(poll_streams, NULL); }

CUresult cuCtxSynchronize(void) {
    RETURN_FAILURE(refuse_if_capturing(NULL));
    return streams_finish_all();
}

CUresult cuLaunchHostFunc(CUstream hStream, CUhostFn fn, void *userData) {
    RETURN_FAILURE(cuStreamSynchronize(hStream));
    fn(userData);
    return CUDA_SUCCESS;
}

CUresult cuEventCreate(CUevent *phEvent, unsigned Flags) {
    (void)Flags;
    ENTER();
    CUevent event = event_count < MOST_HANDLES ? &events[event_count++] : events;
    while (event->live)
        if (++event == events + MOST_HANDLES) return CUDA_ERROR_OUT_OF_MEMORY;
    *event = (struct CUevent_st){.live = true};
    *phEvent = event;
    return CUDA_SUCCESS;
}

CUresult cuEventDestroy_v2(CUevent hEvent) {
    ENTER();
    if (!hEvent->live) return CUDA_ERROR_INVALID_HANDLE;
    hEvent->live = false;
    return CUDA_SUCCESS;
}

CUresult cuEventRecord(CUevent hEvent, CUstream hStream) {
    ENTER();
    hEvent->stream = hStream;
    hEvent->covers_context = false;
    return hEvent->live && resolve(hStream) ? CUDA_SUCCESS : CUDA_ERROR_INVALID_HANDLE;
}

CUresult cuCtxRecordEvent(CUcontext hCtx, CUevent hEvent) {
    LOCKED();
    if (!hCtx || !hCtx->active) return CUDA_ERROR_INVALID_CONTEXT;
    RETURN_FAILURE(refuse_if_capturing(NULL));
    hEvent->covers_context = true;
    return hEvent->live ? hCtx->fault : CUDA_ERROR_INVALID_HANDLE;
}

CUresult cuEventQuery(CUevent hEvent) {
    ENTER();
    if (!hEvent->live) return CUDA_ERROR_INVALID_HANDLE;
    return hEvent->covers_context ? poll_streams(NULL) : cuStreamQuery(hEvent->stream);
}

CUresult cuEventSynchronize(CUevent hEvent) {
    if (!hEvent->live) return CUDA_ERROR_INVALID_HANDLE;
    return hEvent->covers_context ? streams_finish_all() : cuStreamSynchronize(hEvent->stream);
}

// The host waits in the stream's place.
CUresult cuStreamWaitEvent(CUstream hStream, CUevent hEvent, unsigned Flags) {
    (void)hStream, (void)Flags;
    return cuEventSynchronize(hEvent);
}

CUresult cuEventElapsedTime_v2(float *pMilliseconds, CUevent hStart, CUevent hEnd) {
    RETURN_FAILURE(cuEventQuery(hStart));
    RETURN_FAILURE(cuEventQuery(hEnd));
    *pMilliseconds = 1;
    return CUDA_SUCCESS;
}

// The flag is taken as set.
CUresult cuStreamWaitValue32_v2(CUstream stream, CUdeviceptr addr, cuuint32_t value, unsigned flags) {
    (void)value, (void)flags;
    ENTER();
    return resolve(stream) && device_bytes(addr, sizeof value) ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}
