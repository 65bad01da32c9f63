#include "tool/formats/suppressions.h"

#include "fuzz.h"

void make_seeds(void) {
    add_text_seed(
        "# known\r\nrule=leak; Kernel = scale*\n\nfunction=f?;file=*/a.cu ; library=lib[a-z]* # why\n");
}

void try_input(const uint8_t *bytes, size_t size) {
    struct suppressions list = {0};
    TEXT(problem, 512);
    bool parsed = suppressions_parse(&list, (const char *)bytes, size, &problem);
    DEMAND(parsed == (problem.length == 0) && (parsed || list.count == 0) && is_printable(problem.data));
    suppressions_clear(&list);
}
