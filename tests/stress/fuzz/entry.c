// What libFuzzer calls. The last argument is the folder of the corpus, or an input to run again.
#include "fuzz.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

int LLVMFuzzerInitialize(const int *count, char ***arguments);
int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

static const char *corpus;
static char *input;
static size_t input_size;

void add_seed(const void *bytes, size_t size) {
    static int seeds;
    TEXT(path, PATH_MAX);
    text_add(&path, "%s/seed-%d", corpus, ++seeds);
    int file = open(path.data, O_WRONLY | O_CREAT | O_TRUNC, 0600);
    if (file < 0) return;
    DEMAND(write_fully(file, bytes, size));
    close(file);
}

void add_text_seed(const char *text) { add_seed(text, strlen(text)); }

char *input_as_text(void) { return input; }

const char *input_as_file(void) {
    static char path[32];
    static int file = -1;
    if (file < 0) file = memfd_create("input", 0);
    DEMAND(ftruncate(file, 0) == 0 && pwrite(file, input, input_size, 0) == (ssize_t)input_size);
    (void)snprintf(path, sizeof path, "/proc/self/fd/%d", file);
    return path;
}

void demand(bool holds, const char *condition) {
    if (holds) return;
    (void)fprintf(stderr, "not so: %s\n", condition);
    abort();
}

bool is_printable(const char *text) {
    for (const unsigned char *next = (const unsigned char *)text; *next; next++)
        if (*next < ' ' || *next == 0x7f || (*next == 0xc2 && next[1] >= 0x80 && next[1] <= 0x9f))
            return false;
    return true;
}

int LLVMFuzzerInitialize(const int *count, char ***arguments) {
    corpus = (*arguments)[*count - 1];
    make_seeds();
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
    input = calloc(size + 1, 1);
    if (!input) abort();
    input_size = size;
    memcpy(input, bytes, size);
    try_input(bytes, size);
    free(input);
    return 0;
}
