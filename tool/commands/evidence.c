#include "tool/commands/evidence.h"

#include "tool/binary/source.h"
#include "tool/commands/kernel_features.h"

#include <ctype.h>
#include <stdlib.h>

static const char *next_line(const char *text) {
    text += strcspn(text, "\n");
    return text + (*text == '\n');
}

// The kernel's text, if it is defined in the file that launches it. The caller frees it.
static char *kernel_source(const struct step *step) {
    const char *end = step->name + strcspn(step->name, "<");
    const char *name = end;
    while (name > step->name && name[-1] != ':') name--;
    int line;
    char *path = source_of_place(step->place, &line);
    char *plain_name = strndup(name, (size_t)(end - name));
    char *source = path && plain_name ? source_read_kernel(path, plain_name) : NULL;
    free(path);
    free(plain_name);
    return source;
}

static enum variation classify_output(const struct step *step, struct difference difference,
                                      struct evidence *evidence) {
    static const double rounding[] = {
        [FORMAT_HALF] = 2e-2, [FORMAT_BFLOAT16] = 1e-1, [FORMAT_FLOAT] = 1e-4, [FORMAT_DOUBLE] = 1e-10};
    const struct buffer *buffer = difference.a;
    char *source = kernel_source(step);
    struct kernel_features assumed = {buffer->element_size == sizeof(uint64_t), true, true, true};
    struct kernel_features features = source ? features_of_source(source) : assumed;
    evidence->uses_atomics = features.always_has_atomics;
    evidence->allocates = features.allocates;
    evidence->uses_shared_memory = features.has_shared_memory;
    free(source);
    if (buffer->bag == difference.b->bag) return VARIES_IN_ORDER;
    if (features.reads_timer && buffer->format == FORMAT_OTHER) return VARIES_BY_TIMER;
    bool rounds = buffer->format != FORMAT_OTHER && features.has_atomics &&
                  buffers_distance(buffer, difference.b) <= rounding[buffer->format];
    return rounds ? VARIES_BY_ROUNDING : VARIES_IN_OUTPUT;
}

// Inputs, and the buffer that went wrong, are likelier to have been read than other outputs are.
static void describe_unwritten(const struct step *step, const struct buffer *affected,
                               struct evidence *evidence) {
    const struct buffer *likeliest = NULL;
    for (const struct buffer *buffer = step->buffers; buffer < step->buffers + step->buffer_count; buffer++)
        if (buffer->unwritten_before &&
            (!likeliest || (likeliest->role != 'r' && (buffer->role == 'r' || buffer == affected))))
            likeliest = buffer;
    struct text text = text_in(evidence->unwritten, sizeof evidence->unwritten);
    if (likeliest)
        text_add(&text, "nothing had written %lu of the %lu B of argument %lu, which was allocated at %s",
                 likeliest->unwritten_before, likeliest->size, likeliest->argument, likeliest->place);
}

static struct evidence weigh(const struct step *step, struct difference difference) {
    struct evidence evidence = {.variation = VARIES_IN_INPUT};
    struct text title = text_in(evidence.title, sizeof evidence.title);
    struct text place = text_in(evidence.place, sizeof evidence.place);
    step_add_title(&title, step);
    text_add(&place, "%s", step->place);
    if (difference.kind != DIFFERS_IN_OUTPUT || step->kind != STEP_LAUNCH) return evidence;
    evidence.argument = difference.a->argument;
    evidence.distance = buffers_distance(difference.a, difference.b);
    evidence.from_the_start = difference.a->head != difference.b->head;
    evidence.variation = classify_output(step, difference, &evidence);
    describe_unwritten(step, difference.a, &evidence);
    return evidence;
}

struct evidence evidence_between(const struct trial *first, const struct trial *other) {
    struct recording *a = recording_open(first->recording);
    struct recording *b = recording_open(other->recording);
    struct evidence evidence = {.variation = VARIES_NOT};
    size_t passed[2] = {0, 0};
    while (!evidence.reaches_host && recordings_align(a, b, passed)) {
        const struct step *step = recording_peek(a, 0);
        struct difference difference = steps_compare(step, recording_peek(b, 0), 0);
        // Timer readings taint little, so what comes after them can still be judged.
        bool open = evidence.variation == VARIES_NOT ||
                    (evidence.variation == VARIES_BY_TIMER && step->kind == STEP_LAUNCH &&
                     difference.kind == DIFFERS_IN_OUTPUT);
        if (difference.kind != SAME && open) {
            evidence = weigh(step, difference);
            evidence.same_arguments = step->argument_hash == recording_peek(b, 0)->argument_hash;
        } else if (difference.kind != SAME && step->kind == STEP_DOWNLOAD &&
                   evidence.variation != VARIES_BY_TIMER)
            evidence.reaches_host = true;
        recording_advance(a, 1);
        recording_advance(b, 1);
    }
    recording_close(a);
    recording_close(b);
    return evidence;
}

// The last launch up to `number`, whose own number goes into `found`.
static struct evidence launch_up_to(const struct trial *trial, uint64_t number, uint64_t *found) {
    struct recording *recording = recording_open(trial->recording);
    struct evidence evidence = {.variation = VARIES_NOT};
    *found = 0;
    for (const struct step *step; (step = recording_peek(recording, 0)); recording_advance(recording, 1)) {
        if (step->kind != STEP_LAUNCH || step->number > number || step->number < *found) continue;
        evidence = weigh(step, (struct difference){.kind = SAME});
        evidence.variation = VARIES_IN_OUTPUT;
        *found = step->number;
    }
    recording_close(recording);
    return evidence;
}

uint64_t last_launch_of(const struct trial *trial) {
    uint64_t last;
    launch_up_to(trial, UINT64_MAX, &last);
    return last;
}

struct evidence evidence_at_launch(const struct trial *trial, uint64_t number) {
    return launch_up_to(trial, number, &(uint64_t){0});
}

#define NUMBER_LETTERS "0123456789.,e+- "

// Timings can repeat by chance, so a line that speaks of time is compared without its digits.
static bool lines_differ(const char *a, const char *b) {
    char *line = strndup(a, strcspn(a, "\n"));
    static const char *const signs[] = {" ms",    "(ms",        " us",       " ns",   "µs",  "sec",   "time",
                                        "took",   "elapsed",    "tick",      "cycle", "/s",  " per ", "speed",
                                        "faster", "throughput", "bandwidth", "fps",   "flop"};
    const char *ignored = "";
    FOR_EACH_ITEM (sign, signs) {
        if (line && strcasestr(line, *sign)) ignored = NUMBER_LETTERS;
    }
    for (const char *unit = line; unit && *unit && (unit = strstr(unit + 1, "ms"));)
        if (isdigit((unsigned char)unit[-1])) ignored = NUMBER_LETTERS;
    free(line);
    for (;; a++, b++) {
        a += strspn(a, ignored);
        b += strspn(b, ignored);
        if (*a != *b) return true;
        if (!*a || *a == '\n') return false;
    }
}

bool behaves_differently(const struct trial *first, const struct trial *repeat, const struct trial *other) {
    if (first->wait_status == repeat->wait_status && first->wait_status != other->wait_status) return true;
    const char *texts[] = {first->output, repeat->output, other->output};
    while (*texts[0] || *texts[2]) {
        if (!lines_differ(texts[0], texts[1]) && lines_differ(texts[0], texts[2])) return true;
        FOR_EACH_ITEM (text, texts) {
            *text = next_line(*text);
        }
    }
    return false;
}
