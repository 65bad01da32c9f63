#include "tool/commands/doctor_inside.h"

#include "tool/binary/frames.h"
#include "tool/binary/module_ptx.h"
#include "tool/binary/sections.h"
#include "tool/commands/chart.h"
#include "tool/ptx/rewrite.h"

#include <libiberty/libiberty.h>
#include <stdlib.h>

enum { MOST_TRIED = 200, MOST_SHOWN = 5 };

struct account {
    size_t kernels, refused, untried, modules_without_ptx;
    char *refusals[MOST_SHOWN];
};

static void try_kernel(struct account *account, const struct ptx_module *parsed, const char *kernel) {
    struct ptx_rewrite rewrite = ptx_rewrite(parsed, kernel, (struct ptx_options){.checks = CHECK_BOUNDS});
    account->kernels++;
    if (!rewrite.text && account->refused++ < MOST_SHOWN) {
        char *name = readable_name(kernel);
        account->refusals[account->refused - 1] = xasprintf("not %s: %s", name, SHOWN(rewrite.reason));
        free(name);
    }
    ptx_rewrite_release(&rewrite);
}

static void try_kernels(struct account *account, const struct module_ptx *module) {
    struct ptx_module *parsed = NULL;
    for (const char *line = module->text; *line; line = ptx_next_line(line)) {
        size_t length;
        const char *name = ptx_line_function(line, true, &length);
        account->untried += name && account->kernels == MOST_TRIED;
        if (!name || account->kernels == MOST_TRIED) continue;
        if (!parsed) parsed = ptx_module_open(module->text, module->length);
        char *kernel = xstrndup(name, length);
        try_kernel(account, parsed, kernel);
        free(kernel);
    }
    if (parsed) ptx_module_close(parsed);
}

static unsigned newest_sm(struct fatbin_reader container) {
    unsigned sm = 0;
    for (struct fatbin_entry entry; fatbin_next_entry(&container, &entry);)
        sm = (unsigned)larger(sm, entry.target.sm);
    return sm;
}

static void try_module(struct account *account, struct fatbin_reader container, const Elf_Data *parts,
                       unsigned gpu_sm) {
    size_t size = sizeof(struct fatbin_header) + container.left;
    size_t parts_size = parts ? parts->d_size : 0;
    char *image = xmemdup(container.next - sizeof(struct fatbin_header), size, size + parts_size);
    if (parts) memcpy(image + size, parts->d_buf, parts_size);
    struct module_ptx module;
    module_ptx_open(&module, image, size + parts_size, gpu_sm ? gpu_sm : newest_sm(container));
    if (module.text)
        try_kernels(account, &module);
    else if (module.cubin_runs && section_named(module.cubin, ".text."))
        account->modules_without_ptx++;
    module_ptx_close(&module);
    free(image);
}

static void show(const struct account *account) {
    if (account->kernels)
        chart_row("checks inside", "%zu of %zu kernel%s with PTX", account->kernels - account->refused,
                  account->kernels, plural(account->kernels, "s"));
    for (size_t i = 0; i < smaller(account->refused, MOST_SHOWN); i++)
        chart_row("", "%s", account->refusals[i]);
    if (account->untried) chart_row("", "%zu more have PTX, and were not tried", account->untried);
    if (!account->modules_without_ptx) return;
    chart_row(account->kernels ? "" : "checks inside",
              "not in %zu module%s with no PTX for the code that runs", account->modules_without_ptx,
              plural(account->modules_without_ptx, "s"));
    chart_advise("add -lineinfo: it keeps the PTX, so that cudaguard can check inside the kernels");
}

void show_checks_inside(Elf *elf, unsigned gpu_sm) {
    const Elf_Data *linked = section_named(elf, ".nv_fatbin");
    const Elf_Data *parts = section_named(elf, "__nv_relfatbin");
    struct fatbin_reader section = {linked ? linked->d_buf : NULL, linked ? linked->d_size : 0, false};
    struct account account = {0};
    // What -rdc has linked comes first.
    for (struct fatbin_reader container; fatbin_next_container(&section, &container); parts = NULL)
        try_module(&account, container, parts, gpu_sm);
    show(&account);
    for (size_t i = 0; i < MOST_SHOWN; i++) free(account.refusals[i]);
}
