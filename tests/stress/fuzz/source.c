#include "tool/binary/source.h"

#include "fuzz.h"
#include "tool/binary/scope.h"

#include <stdlib.h>

void make_seeds(void) {
    add_text_seed("CHECK(copy<int>((void *)&a[1], \"x,\\\"\" /* , */, 1'000 * sizeof(b), // c\n ','));");
    add_text_seed(
        "__device__ int step(int x) { return x; }\n__global__ void scale(int *a) { *a = step(1); }");
}

void try_input(const uint8_t *bytes, size_t size) {
    (void)bytes;
    DEMAND((size_t)scope_of_line(input_as_text(), 2).line_count <= size + 1);
    struct source_call call;
    source_split_call(input_as_text(), "copy", &call);
    DEMAND(call.count <= COUNT_OF(call.arguments));
    for (size_t i = 0; i < call.count; i++) DEMAND(is_printable(call.arguments[i]));

    const char *path = input_as_file();
    free(source_read_kernel(path, "scale"));
    TEXT(quote, 2048);
    source_add_quote(&quote, path, 1);
    for (char *rest = quote.data; rest;) DEMAND(is_printable(strsep(&rest, "\n")));
}
