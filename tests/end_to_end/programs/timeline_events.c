// Drives report/timeline.h without CUDA: `timeline_events COUNT [kill]` makes COUNT spans on each of two
// threads. It is linked with the library's own objects, and finds the cudaguard program as they do.
#include "common/options.h"
#include "report/output.h"
#include "report/summary.h"
#include "report/timeline.h"

#include <pthread.h>
#include <signal.h>
#include <stdlib.h>

static uint64_t span_count;

__attribute__((noinline)) static const struct stack *here(void) { return stack_capture(RETURN_SLOT()); }

static void *make_spans(void *track) {
    const struct stack *at = here(); // the spans' place
    for (uint64_t i = 0; i < span_count; i++)
        timeline_span(track, "scale<\"x\">", 2000 * i + 1, 2000 * i + 1501, at, "odd \377\n");
    return NULL;
}

int main(int count, char **arguments) {
    span_count = strtoull(arguments[1], NULL, 10);
    options_load();
    output_start();
    output_open();
    pthread_t other;
    pthread_create(&other, NULL, make_spans, "stream 2");
    make_spans("stream 1");
    pthread_join(other, NULL);
    timeline_counter("device memory", 7000, 1 << 20);
    if (count > 2) (void)raise(SIGKILL);
    summary_print();
    return EXIT_SUCCESS;
}
