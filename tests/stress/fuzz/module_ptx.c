#include "tool/binary/module_ptx.h"

#include "fuzz.h"
#include "tool/binary/cubin_build.h"
#include "tool/helper/copy_text.h"
#include "tool/helper/parameters.h"

#include <stdlib.h>

void make_seeds(void) {
    static const char ptx[] = ".version 9.0\n.entry k()\n{\n.loc 1 2 3\n"
                              ".loc 1 4 5, function_name $L__info_string0, inlined_at 1 2 3\nret;\n}\n"
                              ".file 1 \"app.cu\"\n$L__info_string0:\n.b8 102,0\n";
    add_seed(ptx, sizeof ptx);
}

void try_input(const uint8_t *bytes, size_t size) {
    static struct parameter_layout layout;
    parameters_read((const char *)bytes, size, 90, "k", &layout);
    struct module_ptx module;
    module_ptx_open(&module, (const char *)bytes, size, 90);
    cubin_registers(module.cubin, "k");
    if (module.text) {
        DEMAND(strlen(module.text) == module.length);
        struct ptx_lines *lines = ptx_lines_open(&module);
        free(copy_text_finish(module.text, lines, 1300));
        ptx_lines_close(lines);
    }
    module_ptx_close(&module);
}
