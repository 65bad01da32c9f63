// rewrite_module FILE.ptx CHECKS FOLDER: writes each kernel's instrumented copy to FOLDER/NUMBER.ptx, and
// prints a line for each: its number, its name, and "ok" or why it was refused.
#include "tool/ptx/module.h"

#include <stdio.h>
#include <stdlib.h>

enum { MAX_REGISTERS = 64 };

static bool write_copy(const char *path, const struct ptx_rewrite *rewrite) {
    FILE *file = fopen(path, "we");
    if (!file) return false;
    bool is_whole = fwrite(rewrite->text, 1, rewrite->length, file) == rewrite->length;
    return fclose(file) == 0 && is_whole;
}

int main(int count, char **arguments) {
    FILE *input = count == 4 ? fopen(arguments[1], "re") : NULL;
    char *text = NULL;
    size_t capacity = 0;
    ssize_t length = input ? getdelim(&text, &capacity, '\0', input) : -1;
    if (length < 0) return 2;

    struct ptx_module *module = ptx_module_open(text, (size_t)length);
    struct ptx_options options = {(unsigned)strtoul(arguments[2], NULL, 0), MAX_REGISTERS};
    bool failed = module->problem;
    if (failed) puts(module->problem);
    for (size_t i = 0; !failed && i < module->symbol_count; i++) {
        const struct symbol *symbol = &module->symbols[i];
        if (symbol->kind != SYMBOL_KERNEL || !symbol->is_defined) continue;
        const char *name = pool_format(&module->pool, "%.*s", SLICE(symbol->name));
        struct ptx_rewrite rewrite = ptx_rewrite(module, name, options);
        printf("%zu %s %s\n", i, name, rewrite.text ? "ok" : rewrite.reason);
        failed =
            rewrite.text && !write_copy(pool_format(&module->pool, "%s/%zu.ptx", arguments[3], i), &rewrite);
        ptx_rewrite_release(&rewrite);
    }
    ptx_module_close(module);
    free(text);
    return fclose(input) != 0 || failed;
}
