#include "common/signature.h"

#include "fuzz.h"

void make_seeds(void) {
    add_text_seed(
        "void (anonymous namespace)::scale<float, 4>(float const*, __half volatile*, unsigned long)");
    add_text_seed(
        "void at::each<c10::BFloat16, f()::{lambda(int)#1}>(int, double4*, void (*)(int), int (&) [3])");
    add_text_seed("ampere_sgemm_128x64_nn");
}

void try_input(const uint8_t *bytes, size_t size) {
    (void)bytes;
    const char *signature = input_as_text();
    struct parameter_type types[4];
    TEXT(name, 100);
    TEXT(brief, 300);
    DEMAND(signature_parameters(signature, types, COUNT_OF(types)) <= size);
    DEMAND(signature_hinted_format(signature) <= FORMAT_DOUBLE);
    signature_add_name(&name, signature);
    signature_add_brief(&brief, signature);
    DEMAND(strlen(name.data) == name.length && strlen(brief.data) == brief.length);
}
