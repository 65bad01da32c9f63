#include "common/options.h"

#include "fuzz.h"

void make_seeds(void) {
    add_text_seed("log=launches, Kernel = a|b ,launches=3-9\r\nhalt-on-error,exitcode=9,align=64,help");
#define OPTION_AS(field, name, ...) add_text_seed(name "=1");
#include "common/options.def"
}

void try_input(const uint8_t *bytes, size_t size) {
    (void)bytes, (void)size;
    static struct options parsed;
    TEXT(problem, 512);
    bool wrong = options_parse(input_as_text(), &parsed, &problem) == OPTIONS_WRONG;
    DEMAND(wrong == (problem.length > 0) && is_printable(problem.data));
    DEMAND(wrong || (parsed.exitcode < 256 && __builtin_popcountl(parsed.align) == 1));
}
