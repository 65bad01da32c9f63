#include "tool/binary/scope.h"

#include "inputs.h"
#include "unit.h"

// Each is asked about its line 2.
static const struct {
    const char *text;
    enum scope scope;
    bool has_tokens;
} sources[] = {
    {"void f() {\n g();\n}", SCOPE_HOST, true},
    {"__global__ void k() {\r\n g();\r\n}", SCOPE_KERNEL, true},
    {"template <int N>\n__global__ void k(int a,\n int b) {}", SCOPE_KERNEL, true},
    {"__global__ void k() {\n}", SCOPE_KERNEL, true},
    {"__global__ void k() { if (a) {} else {\n // why\n} }", SCOPE_KERNEL, false},
    {"namespace n { struct s { __device__ int f() {\n return 1; } }; }", SCOPE_DEVICE, true},
    {"__host__ __device__ int f() {\n return 1; }", SCOPE_HOST_DEVICE, true},
    {"void f() { each([=] __device__(int i) {\n g(i); }); }", SCOPE_DEVICE, true},
    {"void f() { each([=] __device__(int i) {});\n g(); }", SCOPE_HOST, true},
    {"__global__ void k(); void f() {\n g(); }", SCOPE_HOST, true},
    {"/* __global__ */ void my__device__() { puts(\"}\"); c = '}';\n g(); }", SCOPE_HOST, true},
    {"#define K __global__ void k() { \\\r\n g();\r\n", SCOPE_NONE, false},
    {"__device__ int table[] = {\n 1, 2 };", SCOPE_NONE, true},
    {"void f() {}\nint x;", SCOPE_NONE, true},
    {"void f() { /*\n g();\n*/ }", SCOPE_HOST, false},
};

TEST_EACH(a_line_is_placed_by_keywords_and_braces, sources) {
    struct line_scope found = scope_of_line(fenced_string(sources[run].text), 2);
    ck_assert_int_eq(found.scope, sources[run].scope);
    ck_assert(found.has_tokens == sources[run].has_tokens);
}

TEST(any_text_is_read_to_its_end_and_no_further) {
    static const char *const pieces[] = {"{",  "}", "(",  "\n", "\r",          "#", "\\",
                                         "\"", "'", "/*", "//", "__device__ ", "1"};
    for (int round = 0; round < ROUNDS; round++) {
        TEXT(text, 512);
        ADD_RANDOM_PIECES(&text, pieces, 30);
        int lines = 0;
        for (const char *at = text.data; *at; at++) lines += *at == '\n' || !at[1];
        REQUIRE(scope_of_line(fenced_string(text.data), 2).line_count == lines);
    }
}
