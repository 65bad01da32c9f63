#include "tool/formats/recording.h"

#include "inputs.h"
#include "unit.h"

#define CALL "launch\t7\tscale<float, 4>\tapp.cu:20\t<<<1, 1>>>\t+0, 2.5"
#define BUFFER "\t2 w 3 4000 3 4 a1 16 b2 c3 d4 5 6 -0x1.8p+1 0x1p+3 my app.cu:9"

static bool parse(const char *line, struct step *step) {
    return step_parse(fenced(line, strlen(line) + 1), step);
}

TEST(each_field_is_read) {
    struct step step;
    ck_assert(parse(CALL BUFFER, &step));
    ck_assert(step.kind == STEP_LAUNCH && step.number == 7 && step.buffer_count == 1);
    ck_assert_str_eq(step.name, "scale<float, 4>");
    ck_assert_str_eq(step.place, "app.cu:20");
    ck_assert_str_eq(step.configuration, "<<<1, 1>>>");
    ck_assert_str_eq(step.arguments, "+0, 2.5");
    const struct buffer *buffer = step.buffers;
    ck_assert(buffer->argument == 2 && buffer->role == 'w' && buffer->allocation == 3);
    ck_assert(buffer->size == 4000 && buffer->format == FORMAT_FLOAT && buffer->element_size == 4);
    ck_assert(buffer->before == 0xa1 && buffer->unwritten_before == 16 && buffer->after == 0xb2);
    ck_assert(buffer->bag == 0xc3 && buffer->head == 0xd4 && buffer->nans == 5 && buffer->infinities == 6);
    ck_assert(buffer->sum == -3 && buffer->magnitude == 8);
    ck_assert_str_eq(buffer->place, "my app.cu:9");
}

static const char *const damaged[] = {
    "",
    "launch\t7\tscale\tapp.cu:20\t<<<1, 1>>>",
    "lunch\t7\tscale\tapp.cu:20\t<<<1, 1>>>\t",
    "launch\t7th\tscale\tapp.cu:20\t<<<1, 1>>>\t",
    CALL "\t",
    CALL "\t2 x 3 4000 3 4 a1 16 b2 c3 d4 5 6 1 1 app.cu:9",
    CALL "\t2 w 3 4000 5 4 a1 16 b2 c3 d4 5 6 1 1 app.cu:9",
    CALL "\t2 w 3 4000 3 4 g1 16 b2 c3 d4 5 6 1 1 app.cu:9",
    CALL "\t2 w 3 4000 3 4 a1 16 b2 c3 d4 5 6 1 1",
};

TEST_EACH(a_damaged_line_is_refused, damaged) {
    struct step step;
    ck_assert(!parse(damaged[run], &step));
}

TEST(a_step_holds_only_so_many_buffers) {
    TEXT(line, 4096);
    struct step step;
    text_add(&line, CALL);
    for (size_t count = 0; count <= STEP_BUFFERS; count++) {
        ck_assert(parse(line.data, &step) && step.buffer_count == count);
        text_add(&line, BUFFER);
    }
    ck_assert(!parse(line.data, &step));
}

static void require_safe_to_use(const struct step *step) {
    REQUIRE(step->kind <= STEP_COPY && step->buffer_count <= STEP_BUFFERS);
    const char *texts[] = {step->name, step->place, step->configuration, step->arguments};
    FOR_EACH_ITEM (text, texts) {
        REQUIRE(!has_control_characters(*text));
    }
    for (const struct buffer *buffer = step->buffers; buffer < step->buffers + step->buffer_count; buffer++) {
        REQUIRE(buffer->role == 'r' || buffer->role == 'w' || buffer->role == '?');
        REQUIRE(buffer->format <= FORMAT_DOUBLE && !has_control_characters(buffer->place));
    }
}

TEST(any_line_is_refused_or_safe_to_use) {
    static const char *const pieces[] = {BUFFER, BUFFER, BUFFER, "\t", " ", "\033[2J", "\xc2", "\x9b", "-1"};
    int accepted = 0;
    for (int round = 0; round < 5 * ROUNDS; round++) {
        TEXT(line, 2048);
        struct step step;
        text_add(&line, CALL);
        ADD_RANDOM_PIECES(&line, pieces, 8);
        if (round % 2) corrupt(line.data, line.length);
        if (round % 3 == 0) line.data[random_below(line.length)] = '\0';
        if (!parse(line.data, &step)) continue;
        require_safe_to_use(&step);
        accepted++;
    }
    ck_assert(accepted > ROUNDS / 2 && accepted < 4 * ROUNDS);
}
