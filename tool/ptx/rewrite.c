#include "tool/ptx/rewrite.h"

#include "common/text.h"
#include "tool/ptx/facts.h"
#include "tool/ptx/output.h"

#include <stdlib.h>

static void *heap_copy(const void *bytes, size_t size) {
    void *copy = malloc(size + 1);
    if (!copy) abort();
    return size ? memcpy(copy, bytes, size) : copy;
}

static void take_roots(struct ptx_rewrite *rewrite, const struct origins *origins) {
    struct ptx_root *roots = POOL_NEW(origins->kernel->pool, struct ptx_root, origins->root_count);
    for (size_t i = 0; i < origins->root_count; i++) {
        roots[i] = origins->roots[i]->described;
        if (roots[i].name) roots[i].name = heap_copy(roots[i].name, strlen(roots[i].name) + 1);
    }
    rewrite->roots = heap_copy(roots, origins->root_count * sizeof *roots);
    rewrite->root_count = origins->root_count;
    rewrite->given_root_count = origins->given_root_count;
}

struct ptx_rewrite ptx_rewrite(const struct ptx_module *module, const char *kernel,
                               struct ptx_options options) {
    struct ptx_rewrite rewrite = {0};
    struct pool pool = {0};
    struct kernel read;
    const char *reason = kernel_read(&read, &pool, module, kernel);
    if (!reason) {
        const struct origins *origins = find_origins(&read);
        rewrite.facts = find_facts(origins);
        rewrite.parameter_count = read.functions[0]->parameter_count;
        take_roots(&rewrite, origins);
        reason = read.obstacle ? read.obstacle : write_module(origins, options, &rewrite);
        rewrite.sites = heap_copy(rewrite.sites, rewrite.site_count * sizeof *rewrite.sites);
    }
    struct text text = text_in(rewrite.reason, sizeof rewrite.reason);
    if (reason) text_add_untrusted(&text, reason, strlen(reason));
    pool_release(&pool);
    return rewrite;
}

void ptx_rewrite_release(struct ptx_rewrite *rewrite) {
    for (size_t i = 0; i < rewrite->root_count; i++) free((char *)rewrite->roots[i].name);
    free(rewrite->roots);
    free(rewrite->sites);
    free(rewrite->text);
    *rewrite = (struct ptx_rewrite){0};
}
