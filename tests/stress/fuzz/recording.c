// The input is compared with itself a step later, so that steps are also lined up and told apart.
#include "common/wire.h"
#include "fuzz.h"
#include "tool/commands/compare.h"

#define BUFFER "\t1 w 2 400 1 4 ab 0 cd ef 12 0 0 0x1p+3 0x1p+4 a.cu:3"
#define LAUNCH "launch\t1\tscale\ta.cu:5\t<<<1, 1>>>\t#2, 7 @9f" BUFFER BUFFER "\n"

void make_seeds(void) {
    add_text_seed(RECORDING_HEADER "\nupload\t0\tcudaMemcpy\ta.cu:4\t\t400" BUFFER "\n" LAUNCH LAUNCH LAUNCH);
}

static void check_texts(const struct step *step) {
    TEXT(title, 64);
    step_add_title(&title, step);
    DEMAND(is_printable(title.data) && is_printable(step->place) && is_printable(step->configuration) &&
           is_printable(step->arguments));
    for (size_t i = 0; i < step->buffer_count; i++) DEMAND(is_printable(step->buffers[i].place));
}

void try_input(const uint8_t *bytes, size_t size) {
    (void)bytes;
    const char *path = input_as_file();
    struct recording *a = recording_open(path);
    struct recording *b = recording_open(path);
    size_t passed[2] = {0};
    if (recording_peek(a, 0)) recording_advance(a, 1);
    for (; recordings_align(a, b, passed); recording_advance(a, 1), recording_advance(b, 1)) {
        check_texts(recording_peek(b, 0));
        struct difference difference =
            steps_compare(recording_peek(a, 0), recording_peek(b, 0), size % 2 ? 0 : 0.1);
        DEMAND(!difference.a == !difference.b);
    }
    DEMAND(is_printable(a->problem));
    recording_close(a);
    recording_close(b);
}
