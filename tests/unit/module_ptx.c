#include "tool/binary/module_ptx.h"

#include "inputs.h"
#include "tool/binary/cubin_build.h"
#include "tool/helper/copy_text.h"
#include "unit.h"

static const char source[] = ".version 9.0\n"
                             ".visible .entry _Z5outerv()\n"
                             "{\n"
                             "\t.loc 1 10 3\n"
                             "\t.loc 1 4 5, function_name $L__info_string0, inlined_at 1 10 3\n"
                             "\tld.u32 %r1, [%rd1];\n"
                             "\t.loc 2 99 1, function_name $L__info_string0, inlined_at 1 4 5\n"
                             "\t.loc 1 0 0\n"
                             "\tatom.add.u32 %r1, [%rd1], 1;\n"
                             "}\n"
                             ".func (.param .b32 result) helper(\n"
                             "\tst.u32 [%rd1], %r1;\n"
                             ".file 1 \"/home/app.cu\"\n"
                             ".file 2 \"/usr/include/atomic.h\"\n"
                             "$L__info_string0:\n"
                             ".b8 105,110\n"
                             ".b8 110,101,114,0\n";

static const char *frames_at(const struct ptx_lines *lines, size_t line) {
    static char storage[256];
    struct text text = text_in(storage, sizeof storage);
    struct source_frame frames[4];
    for (size_t i = 0, count = ptx_lines_frames(lines, line, frames, COUNT_OF(frames)); i < count; i++)
        text_add(&text, "%s:%u %s;", base_name(frames[i].path), frames[i].line, frames[i].function);
    return storage;
}

TEST(a_line_has_its_inlined_callers_but_no_library_frames) {
    struct module_ptx module;
    module_ptx_open(&module, source, sizeof source, 90);
    struct ptx_lines *lines = ptx_lines_open(&module);
    ck_assert_str_eq(frames_at(lines, 6), "app.cu:4 inner;app.cu:10 _Z5outerv;");
    ck_assert_str_eq(frames_at(lines, 9), "app.cu:4 inner;app.cu:10 _Z5outerv;");
    ck_assert_str_eq(frames_at(lines, 12), "");
    ck_assert_str_eq(frames_at(lines, 1000), "");

    char *finished = copy_text_finish(
        ".version 8.8\n.file 1 \"input\"\n\t.loc 1 6 0\nld;\n.loc 1 12 0\nst;\n", lines, 1204);
    ck_assert_str_eq(finished, ".version 8.4\n.loc 1 4 0\nld;\nst;\n\n.file 1 \"/home/app.cu\"\n");
    free(finished);
    ptx_lines_close(lines);
    module_ptx_close(&module);
}

// Returns how many of its lines have a source line.
static size_t read_everything(const char *image, size_t size) {
    struct module_ptx module;
    size_t placed = 0;
    module_ptx_open(&module, image, size, 90);
    cubin_registers(module.cubin, "_Z5firstPfS_Pi");
    if (module.text) {
        struct ptx_lines *lines = ptx_lines_open(&module);
        for (size_t line = 0; line <= module.line_count; line++) placed += *frames_at(lines, line) != '\0';
        free(copy_text_finish(module.text, lines, 1300));
        ptx_lines_close(lines);
    }
    module_ptx_close(&module);
    return placed;
}

TEST(damaged_text_is_safe) {
    for (int round = 0; round < ROUNDS; round++) {
        char damaged[sizeof source];
        corrupt(memcpy(damaged, source, sizeof source), sizeof source);
        size_t size = 1 + random_below(sizeof damaged);
        REQUIRE(read_everything(fenced(damaged, size), size) <= size + 1);
    }
}

// module_ptx.mk has nvcc build these from inlined_calls.cu.
static char *built(const char *kind, size_t *size) { return built_file("inlined_calls", kind, size); }

struct opened {
    struct module_ptx module;
    struct ptx_lines *lines;
};

static struct opened open_built(const char *kind, unsigned gpu_sm) {
    size_t size;
    char *image = built(kind, &size);
    struct opened opened = {0};
    module_ptx_open(&opened.module, image, size, gpu_sm);
    if (opened.module.text) opened.lines = ptx_lines_open(&opened.module);
    free(image);
    return opened;
}

static void close_built(struct opened *opened) {
    if (opened->lines) ptx_lines_close(opened->lines);
    module_ptx_close(&opened->module);
}

TEST(a_cubins_tables_give_the_lines_that_its_ptx_had) {
    struct opened joined = open_built("lines", 90);
    struct opened stated = open_built("both", 90);
    ck_assert(joined.module.units->section && !stated.module.units->section);
    size_t accesses = 0;
    size_t joined_line = 1;
    size_t stated_line = 1;
    const char *in_joined = joined.module.text;
    for (const char *line = stated.module.text; *line; line = ptx_next_line(line), stated_line++) {
        if (!memmem(line, strcspn(line, "\n"), "[%rd", 4)) continue;
        for (; !memmem(in_joined, strcspn(in_joined, "\n"), "[%rd", 4); joined_line++)
            in_joined = ptx_next_line(in_joined);
        TEXT(expected, 256);
        text_add(&expected, "%s", frames_at(stated.lines, stated_line));
        ck_assert_str_ne(expected.data, "");
        ck_assert_str_eq(frames_at(joined.lines, joined_line++), expected.data);
        in_joined = ptx_next_line(in_joined);
        accesses++;
    }
    ck_assert_uint_eq(accesses, 6);
    ck_assert_uint_gt(cubin_registers(joined.module.cubin, "_Z5firstPfS_Pi"), 4);
    close_built(&joined);
    close_built(&stated);
}

TEST(ptx_for_an_older_gpu_is_used_only_where_it_runs) {
    struct opened with_cubin = open_built("older", 90);
    struct opened compiled = open_built("older", 86);
    ck_assert(!with_cubin.module.text && with_cubin.module.cubin_runs && !with_cubin.module.damaged);
    ck_assert(strstr(compiled.module.text, ".target sm_75") && !compiled.module.cubin_runs);
    close_built(&with_cubin);
    close_built(&compiled);
}

TEST(damaged_cubins_are_safe) {
    size_t size;
    char *sound = built("cubin", &size);
    char *damaged = malloc(size);
    size_t placed = 0;
    for (int round = 0; round < ROUNDS; round++) {
        corrupt(memcpy(damaged, sound, size), size);
        placed += read_everything(damaged, size);
    }
    ck_assert_uint_gt(placed, 0);
    free(damaged);
    free(sound);
}
