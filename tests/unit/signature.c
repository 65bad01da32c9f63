#include "common/signature.h"

#include "inputs.h"
#include "unit.h"

static const struct spelled_type {
    const char *spelling;
    struct parameter_type type;
} types[] = {
    {"int", {PARAMETER_SIGNED}},
    {"unsigned long long", {PARAMETER_UNSIGNED}},
    {"bool", {PARAMETER_UNSIGNED}},
    {"double", {PARAMETER_REAL}},
    {"float4", {PARAMETER_OPAQUE}},
    {"float*", {PARAMETER_POINTER, false, 4, FORMAT_FLOAT}},
    {"double const* restrict", {PARAMETER_POINTER, true, 8, FORMAT_DOUBLE}},
    {"int* const", {PARAMETER_POINTER, false, 4}},
    {"int const volatile*", {PARAMETER_POINTER, true, 4, .points_to_volatile = true}},
    {"cuda::__4::atomic<int, (cuda::std::__4::thread_scope)0>*",
     {PARAMETER_POINTER, .points_to_volatile = true}},
    {"Span<int volatile>", {PARAMETER_OPAQUE, .points_to_volatile = true}},
    {"atomic_orbital*", {PARAMETER_POINTER}},
    {"chemistry::atomic*", {PARAMETER_POINTER}},
    {"nonvolatile_cell*", {PARAMETER_POINTER}},
    {"uchar3*", {PARAMETER_POINTER, false, 3}},
    {"__half2 const*", {PARAMETER_POINTER, true, 4, FORMAT_HALF}},
    {"float const**", {PARAMETER_POINTER}},
    {"void*", {PARAMETER_POINTER}},
    {"Pair<int, float*>", {PARAMETER_OPAQUE}},
    {"Tile<float, 4>*", {PARAMETER_POINTER}},
    {"void (*)(int, float*)", {PARAMETER_OPAQUE}},
    {"main::{lambda(int, int)#1}", {PARAMETER_OPAQUE}},
};

static bool same_type(struct parameter_type a, struct parameter_type b) {
    return a.class == b.class && a.points_to_const == b.points_to_const && a.element_size == b.element_size &&
           a.format == b.format && a.points_to_volatile == b.points_to_volatile;
}

TEST_EACH(one_parameter, types) {
    TEXT(signature, 128);
    text_add(&signature, "kernel(%s)", types[run].spelling);
    struct parameter_type type;
    ck_assert_uint_eq(signature_parameters(signature.data, &type, 1), 1);
    ck_assert_msg(same_type(type, types[run].type), "%s", signature.data);
}

static const struct {
    const char *signature, *name;
    size_t count;
} signatures[] = {
    {"", "", 0},
    {"plain_c_kernel", "plain_c_kernel", 0},
    {"idle()", "idle", 0},
    {"void ns::scale<unsigned int, 4>(unsigned int*, int)", "ns::scale<unsigned int, 4>", 2},
    {"(anonymous namespace)::hidden(int)", "(anonymous namespace)::hidden", 1},
    {"void pack<>(int, , float)", "pack<>", 2},
    {"wipe\033[2J]", "wipe\\x1b[2J]", 0},
};

TEST_EACH(names_and_counts, signatures) {
    TEXT(name, 128);
    signature_add_name(&name, signatures[run].signature);
    ck_assert_str_eq(name.data, signatures[run].name);
    ck_assert_uint_eq(signature_parameters(signatures[run].signature, NULL, 0), signatures[run].count);
}

TEST(long_template_arguments_are_left_out) {
    TEXT(signature, 1024);
    TEXT(brief, 1024);
    text_add(&signature, "void sort<Policy<%0200d>, int>(Iterator<%0200d>, int)", 0, 0);
    signature_add_brief(&brief, signature.data);
    ck_assert_str_eq(brief.data, "sort<...>(Iterator<...>, int)");
}

TEST(any_list_of_types_is_read_back) {
    for (int round = 0; round < ROUNDS; round++) {
        const struct spelled_type *chosen[6];
        struct parameter_type found[COUNT_OF(chosen)];
        size_t count = random_below(COUNT_OF(chosen) + 1);
        TEXT(signature, 512);
        text_add(&signature, "void kernel<%s>(", RANDOM_ITEM(types).spelling);
        for (size_t i = 0; i < count; i++) {
            chosen[i] = &RANDOM_ITEM(types);
            text_add(&signature, "%s%s", i ? ", " : "", chosen[i]->spelling);
        }
        text_add(&signature, ")");
        REQUIRE(signature_parameters(signature.data, found, COUNT_OF(found)) == count);
        for (size_t i = 0; i < count; i++) REQUIRE(same_type(found[i], chosen[i]->type));
    }
}

TEST(any_text_gives_a_printable_name_and_a_possible_count) {
    static const char *const pieces[] = {"(", ")", ")",      "<",      ">",    ",",
                                         " ", "*", " const", "float4", "\033", "}"};
    for (int round = 0; round < 5 * ROUNDS; round++) {
        TEXT(signature, 512);
        TEXT(brief, 512);
        ADD_RANDOM_PIECES(&signature, pieces, round % 10 ? 8 : 200);
        const char *text = fenced_string(signature.data);
        struct parameter_type found[2];
        REQUIRE(signature_parameters(text, found, COUNT_OF(found)) <= signature.length / 2);
        signature_add_brief(&brief, text);
        REQUIRE(!has_control_characters(brief.data));
    }
}
