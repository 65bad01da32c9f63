#include "tool/binary/source.h"

#include "inputs.h"
#include "unit.h"

// The arguments of the call to copy(), each followed by a bar.
static const char *split(const char *statement) {
    static char storage[2048];
    struct text joined = text_in(storage, sizeof storage);
    struct source_call call;
    source_split_call(fenced_string(statement), "copy", &call);
    REQUIRE(call.count <= COUNT_OF(call.arguments));
    for (size_t i = 0; i < call.count; i++) text_add(&joined, "%s|", call.arguments[i]);
    return storage;
}

static const struct {
    const char *statement, *arguments;
} calls[] = {
    {"copy((void **)&p, n * sizeof(int));", "(void **)&p|n * sizeof(int)|"},
    {"  CHECK( copy ( a ,\tb ) );", "a|b|"},
    {"copy(a, // to, (\r\n     b /* from) */,\n     c);", "a|b|c|"},
    {"copy<float>(a, b);", "a|b|"},
    {"copy(a / b, \"\033\");", "a / b|\"\\x1b\"|"},
    {"puts(\"copy(x)\"); /* copy(y) */ copy(z); // copy(w)", "z|"},
    {"copy(a);\ncopy(b);", "a|"},
    {"copy(1, 2, 3, 4, 5, 6, 7, 8, 9);", "1|2|3|4|5|6|7|8|"},
    {"copy(a, 1'000 * sizeof(int));", "a|1'000 * sizeof(int)|"},
    {"copy(a); copy(b);", ""},
    {"my_copy(a); copy2D(b);", ""},
    {"other();\ncopy(a);", ""},
    {"copy(a, b", ""},
    {"copy(a, \"b);", ""},
    {"", ""},
};

TEST_EACH(arguments_as_typed, calls) { ck_assert_str_eq(split(calls[run].statement), calls[run].arguments); }

TEST(any_arguments_are_read_back_however_they_are_laid_out) {
    static const char *const arguments[] = {"a",          "&p[i, j]", "f(x, g(y))", "{1, 2}",
                                            "\",)\\\"\"", "')'",      "s->n"};
    static const char *const blanks[] = {" ", "\t", "\r\n", "/* ,) */", "// ,)\n"};
    for (int round = 0; round < ROUNDS; round++) {
        TEXT(statement, 1024);
        TEXT(expected, 1024);
        text_add(&statement, "copy(");
        for (size_t left = 1 + random_below(8); left > 0; left--) {
            const char *argument = RANDOM_ITEM(arguments);
            text_add(&expected, "%s|", argument);
            ADD_RANDOM_PIECES(&statement, blanks, 2);
            text_add(&statement, "%s", argument);
            ADD_RANDOM_PIECES(&statement, blanks, 2);
            text_add(&statement, left > 1 ? "," : ")");
        }
        REQUIRE(strcmp(split(statement.data), expected.data) == 0);
    }
}

TEST(any_text_gives_printable_arguments) {
    static const char *const pieces[] = {"(", ")", ",", "\"", "'",    "\\",  "/",
                                         "*", "<", "]", "\n", "\033", "copy"};
    for (int round = 0; round < 5 * ROUNDS; round++) {
        TEXT(statement, 1024);
        text_add(&statement, round % 4 ? "copy(" : "copy");
        ADD_RANDOM_PIECES(&statement, pieces, round % 10 ? 8 : 200);
        REQUIRE(!has_control_characters(split(statement.data)));
    }
}

TEST(a_control_of_two_bytes_is_spelled_out) { ck_assert_ptr_null(strchr(split("copy(a\xc2\x9b)"), '\x9b')); }

static const char *quote(const char *contents, int line) {
    static char storage[1024];
    struct text quoted = text_in(storage, sizeof storage);
    TEXT(path, 64);
    text_add(&path, "/proc/self/fd/%d", file_holding(contents, strlen(contents)));
    source_add_quote(&quoted, path.data, line);
    return storage;
}

TEST(a_quote_is_one_printable_line) {
    ck_assert_str_eq(quote("one\r\n\ttwo\033\r\nthree", 2), "   |\n 2 |  two\\x1b\n   |\n");
    ck_assert_str_eq(quote("one\n", 2), "");
}

TEST(only_regular_files_are_read) { ck_assert_ptr_null(source_read("/dev/zero", 1, 1)); }

TEST(library_headers_are_told_from_the_users) {
    ck_assert(source_is_library("/usr/local/cuda/include/cuda_runtime.h"));
    ck_assert(source_is_library("/tmp/tmpxft_0001_00000000-6_sum.cudafe1.stub.c"));
    ck_assert(!source_is_library("/home/user/project/include/kernels.cuh"));
}
