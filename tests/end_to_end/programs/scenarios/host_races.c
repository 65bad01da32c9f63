// For races between the host and the GPU.
#include "scenario.h"

#include <unistd.h>

static void wait_unless_faulty(void) {
    if (!faulty) cuStreamSynchronize(NULL);
}

SCENARIO(host_reads_download) {
    int *values = pinned_ints(COUNT);
    FILL(block, 1, COUNT);
    cuMemcpyDtoHAsync(values, block, BYTES, NULL); // earlier
    wait_unless_faulty();
    if (values[COUNT - 1] != 7) abort(); // later
}

SCENARIO(host_overwrites_download) {
    int *values = pinned_ints(COUNT);
    cuMemcpyDtoHAsync(values, block, BYTES, NULL); // earlier
    wait_unless_faulty();
    values[1] = 1; // later
}

// The twin only reads the source.
SCENARIO(host_changes_upload) {
    int *values = pinned_ints(COUNT);
    cuMemcpyAsync(block, (CUdeviceptr)values, BYTES, NULL); // earlier
    *host = values[0];
    if (faulty) values[0] = 1; // later
}

SCENARIO(host_saves_download) {
    int *values = pinned_ints(COUNT);
    int ends[2];
    if (pipe(ends) != 0) abort();
    cuMemcpyDtoHAsync(values, block, BYTES, NULL); // earlier
    wait_unless_faulty();
    if (write(ends[1], values, BYTES) != BYTES) abort(); // later
}

// The twin reads the first word after the copy, on a page that the copy shares.
SCENARIO(host_reads_part_of_block) {
    enum { COPIED = 2500 };
    int *values = pinned_ints(COPIED + COUNT);
    CUdeviceptr source;
    cuMemAlloc(&source, COPIED * sizeof(int));
    cuMemcpyDtoHAsync(values, source, COPIED * sizeof(int), NULL); // earlier
    *host = values[faulty ? COPIED / 2 : COPIED];                  // later
    cuMemFree(source);
}

SCENARIO(host_polls_download) {
    const int *values = pinned_ints(COUNT);
    FILL(block, 1, COUNT);
    cuMemcpyDtoHAsync((void *)values, block, BYTES, NULL);
    while (values[0] != 7) continue;
}
