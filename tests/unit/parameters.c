#include "tool/helper/parameters.h"

#include "inputs.h"
#include "unit.h"

#include <cuda.h>
#include <stdlib.h>

// "offset+size ..." or "unknown".
static const char *layout_in(const char *image, size_t size, const char *kernel) {
    static struct parameter_layout layout;
    static char storage[256];
    struct text text = text_in(storage, sizeof storage);
    parameters_read(image, size, 86, kernel, &layout);
    ck_assert_uint_le(layout.count, COUNT_OF(layout.places));
    for (size_t i = 0; i < layout.count; i++)
        text_add(&text, "%u+%u ", layout.places[i].offset, layout.places[i].size);
    return layout.known ? storage : "unknown";
}

static const char *const kinds[] = {"cubin", "packed", "ptx_alone"};

TEST_RUNS(each_kind_of_image_gives_the_same_layout, COUNT_OF(kinds)) {
    size_t size;
    char *image = built_file("parameters", kinds[run], &size);
    ck_assert_str_eq(layout_in(image, size, "mixed"), "0+1 16+32 48+8 56+2 ");
    ck_assert_str_eq(layout_in(image, size, "mixed_too"), "");
    ck_assert_str_eq(layout_in(image, size, "large"), CUDA_VERSION >= 12010 ? "0+1 1+20001 " : "0+1 1+2001 ");
    ck_assert_str_eq(layout_in(image, size, "mix"), "unknown");
    free(image);
}

TEST(only_a_pointees_alignment_may_be_large) {
    static const char ptx[] = ".version 8.0\n.target sm_80\n.address_size 64\n"
                              ".entry a(.param .u32 n, .param .u64 .ptr .global .align 64 p) { ret; }\n"
                              ".entry b(.param .u32 n, .param .align 64 .b8 map[128]) { ret; }\n";
    ck_assert_str_eq(layout_in(ptx, sizeof ptx, "a"), "0+4 8+8 ");
    ck_assert_str_eq(layout_in(ptx, sizeof ptx, "b"), "unknown");
}

TEST_RUNS(a_damaged_image_gives_no_empty_parameter, COUNT_OF(kinds)) {
    size_t size;
    char *image = built_file("parameters", kinds[run], &size);
    for (int round = 0; round < ROUNDS / 4; round++) {
        char *damaged = fenced(image, size);
        corrupt(damaged, size);
        ck_assert_ptr_null(strstr(layout_in(damaged, size, "mixed"), "+0 "));
    }
    free(image);
}
