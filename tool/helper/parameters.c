#include "tool/helper/parameters.h"

#include "tool/binary/cubin_build.h"
#include "tool/binary/module_ptx.h"
#include "tool/ptx/module.h"

// Where a parameter with more alignment lies depends on the GPU.
enum { MOST_ALIGNMENT = 16, MOST_BYTES = 32768 };

static void lay_out(struct slice parameters, struct parameter_layout *layout) {
    size_t end = 0;
    for (struct scanner scanner = scanner_for(parameters, 0); scan_peek(&scanner).length;
         scan_if(&scanner, ",")) {
        struct declaration declared;
        if (layout->count == COUNT_OF(layout->places) || !scan_declaration(&scanner, &declared)) return;
        // After .ptr, the alignment is that of what it points to.
        size_t alignment = declared.alignment && !declared.is_pointer ? declared.alignment : declared.size;
        if (!alignment || alignment > MOST_ALIGNMENT || !declared.size || declared.size > MOST_BYTES) return;
        size_t offset = round_up(end, alignment);
        layout->places[layout->count++] = (struct parameter_place){(uint32_t)offset, (uint32_t)declared.size};
        end = offset + declared.size;
    }
    layout->known = true;
}

static void read_from_ptx(const struct module_ptx *source, const char *kernel,
                          struct parameter_layout *layout) {
    struct ptx_module *module = ptx_module_open(source->text, source->length);
    const struct symbol *symbol = module ? module_find(module, slice_of(kernel), 0) : NULL;
    if (symbol && symbol->kind == SYMBOL_KERNEL) lay_out(symbol->parameters, layout);
    ptx_module_close(module);
}

void parameters_read(const char *image, size_t size, unsigned gpu_sm, const char *kernel,
                     struct parameter_layout *layout) {
    struct module_ptx module;
    module_ptx_open_cubin(&module, image, size, gpu_sm);
    cubin_parameters(module.cubin, kernel, layout);
    module_ptx_close(&module);
    if (layout->known) return;
    *layout = (struct parameter_layout){0};
    module_ptx_open(&module, image, size, gpu_sm);
    if (module.text) read_from_ptx(&module, kernel, layout);
    module_ptx_close(&module);
}
