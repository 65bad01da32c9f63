// Preload this to have CUPTI time a program's kernels. It writes a line for each launch to the file that
// KERNEL_TIMES names: the start and the duration in nanoseconds, and the kernel's name.
#include <cupti_activity.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

enum { BUFFER_BYTES = 4 << 20 };

static FILE *out;

static void give_buffer(uint8_t **buffer, size_t *size, size_t *most_records) {
    *buffer = malloc(BUFFER_BYTES);
    *size = *buffer ? BUFFER_BYTES : 0;
    *most_records = 0;
}

static void take_buffer(CUcontext context, uint32_t stream, uint8_t *buffer, size_t size, size_t used) {
    (void)context, (void)stream, (void)size;
    for (CUpti_Activity *record = NULL; cuptiActivityGetNextRecord(buffer, used, &record) == CUPTI_SUCCESS;) {
        const CUpti_ActivityKernel9 *kernel = (const CUpti_ActivityKernel9 *)record;
        if (record->kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL && kernel->end > kernel->start)
            (void)fprintf(out, "%" PRIu64 " %" PRIu64 " %s\n", kernel->start, kernel->end - kernel->start,
                          kernel->name);
    }
    (void)fflush(out);
    free(buffer);
}

static void flush(void) { cuptiActivityFlushAll(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED); }

__attribute__((constructor)) static void start(void) {
    const char *path = getenv("KERNEL_TIMES");
    if (!path) return;
    out = fopen(path, "we");
    unsetenv("KERNEL_TIMES"); // Child processes are not timed.
    if (!out || cuptiActivityRegisterCallbacks(give_buffer, take_buffer) != CUPTI_SUCCESS ||
        cuptiActivityEnable(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL) != CUPTI_SUCCESS || atexit(flush) != 0) {
        (void)fputs("kernel_times: cannot open the file or start CUPTI\n", stderr);
        exit(EXIT_FAILURE);
    }
}
