#include "tool/binary/device_code.h"

#include "tool/binary/sections.h"

#include <stdlib.h>

struct survey {
    const struct machine *machine;
    struct line_search *search;
    struct device_code *code;
    bool relinks[MOST_GPU_MODELS];
    bool in_parts;
};

struct module {
    enum fit fits[MOST_GPU_MODELS];
    struct fatbin_entry chosen; // The only one that is unpacked, since a framework has gigabytes.
    bool has_ptx;
};

static enum fit fit_of(const struct fatbin_entry *entry, const struct machine *machine, size_t model) {
    if (model >= machine->model_count || !target_fits(entry->target, machine->models[model].sm))
        return FIT_NONE;
    if (entry->target.kind == CODE_CUBIN) return FIT_CUBIN;
    return machine->cuda && entry->ptx_cuda > machine->cuda ? FIT_PTX_TOO_NEW : FIT_PTX;
}

static uint64_t preference(const struct fatbin_entry *entry, const struct machine *machine) {
    if (!is_loadable(entry->target)) return 0;
    return (uint64_t)fit_of(entry, machine, 0) << 40 | (uint64_t)entry->target.kind << 32 | entry->target.sm;
}

static int compare_targets(const void *left, const void *right) {
    const struct target *a = left;
    const struct target *b = right;
    if (a->kind != b->kind) return a->kind < b->kind ? -1 : 1;
    if (a->sm != b->sm) return a->sm < b->sm ? -1 : 1;
    return a->suffix - b->suffix;
}

static void list_targets(struct device_code *code, struct fatbin_reader container) {
    for (struct fatbin_entry entry; fatbin_next_entry(&container, &entry);) {
        struct target target = entry.target;
        if (!is_loadable(target) || code->target_count == COUNT_OF(code->targets) ||
            bsearch(&target, code->targets, code->target_count, sizeof target, compare_targets))
            continue;
        code->targets[code->target_count++] = target;
        qsort(code->targets, code->target_count, sizeof target, compare_targets);
    }
}

static struct module read_module(struct survey *survey, struct fatbin_reader container) {
    const struct machine *machine = survey->machine;
    struct module module = {0};
    for (struct fatbin_entry entry; fatbin_next_entry(&container, &entry);) {
        for (size_t i = 0; i < machine->model_count; i++)
            module.fits[i] = (enum fit)larger(module.fits[i], fit_of(&entry, machine, i));
        if (preference(&entry, machine) > preference(&module.chosen, machine)) module.chosen = entry;
        module.has_ptx |= entry.target.kind == CODE_PTX;
    }
    survey->code->damaged |= container.damaged;
    return module;
}

static enum device_debug debug_level(bool has_variables, bool has_lines) {
    if (has_variables) return DEBUG_FULL;
    return has_lines ? DEBUG_LINES : DEBUG_NONE;
}

static unsigned toolkit_of(Elf *cubin) {
    const Elf_Data *note = section_named(cubin, ".note.nv.tkinfo");
    const char *release = section_find(note, "release ");
    // The whole cubin ends in a NUL, so this cannot read past it.
    return release ? read_version(release) : 0;
}

// These two are false for a module without functions, as nvcc adds to every program.
static bool examine_cubin(struct survey *survey, char *bytes, size_t size) {
    Elf *cubin = elf_memory(bytes, size);
    survey->code->damaged |= elf_kind(cubin) != ELF_K_ELF;
    bool has_code = cubin && section_named(cubin, ".text.");
    if (has_code) {
        enum device_debug level =
            debug_level(section_named(cubin, ".debug_info"), section_named(cubin, ".debug_line"));
        survey->code->by_debug[level]++;
        survey->code->cuda = (unsigned)larger(survey->code->cuda, toolkit_of(cubin));
        if (survey->search) line_search_cubin(survey->search, cubin, level != DEBUG_FULL);
    }
    elf_end(cubin);
    return has_code;
}

static bool examine_ptx(struct survey *survey, const char *ptx) {
    if (!strstr(ptx, ".entry") && !strstr(ptx, ".func")) return false;
    enum device_debug level = debug_level(strstr(ptx, ".debug_info"), strstr(ptx, ".file"));
    survey->code->by_debug[level]++;
    if (survey->search) line_search_ptx(survey->search, ptx, level != DEBUG_FULL);
    return true;
}

static bool examine(struct survey *survey, const struct fatbin_entry *entry, char *bytes) {
    // The device's own runtime is among the parts, and its flags are not the user's to change.
    static const char runtime_kernel[] = "memcpy_3d_device";
    if (survey->in_parts && memmem(bytes, entry->unpacked_size, runtime_kernel, strlen(runtime_kernel)))
        return false;
    return entry->target.kind == CODE_PTX ? examine_ptx(survey, bytes)
                                          : examine_cubin(survey, bytes, entry->unpacked_size);
}

static void survey_module(struct survey *survey, struct fatbin_reader container) {
    struct device_code *code = survey->code;
    struct module module = read_module(survey, container);
    const struct fatbin_entry *entry = &module.chosen;
    if (!entry->bytes) return;
    char *bytes = fatbin_unpack(entry);
    code->damaged |= !bytes;
    bool has_code = bytes && examine(survey, entry, bytes);
    free(bytes);
    if (!has_code) return;
    code->modules++;
    code->cuda = (unsigned)larger(code->cuda, entry->ptx_cuda);
    list_targets(code, container);
    for (size_t i = 0; i < survey->machine->model_count; i++) {
        bool relinked = module.fits[i] == FIT_NONE && !module.has_ptx && survey->relinks[i];
        code->by_fit[i][relinked ? FIT_PTX : module.fits[i]]++;
    }
}

static void survey_section(struct survey *survey, const Elf_Data *data) {
    struct fatbin_reader section = {data->d_buf, data->d_size, false};
    for (struct fatbin_reader container; fatbin_next_container(&section, &container);)
        survey_module(survey, container);
    survey->code->damaged |= section.damaged;
}

// The module that -rdc links holds no PTX. Its parts are kept aside, and the driver links them anew
// if each has code that the GPU can run.
static void foresee_relinking(struct survey *survey, const Elf_Data *parts) {
    struct fatbin_reader section = {parts->d_buf, parts->d_size, false};
    bool first = true;
    for (struct fatbin_reader container; fatbin_next_container(&section, &container); first = false) {
        struct module part = read_module(survey, container);
        for (size_t i = 0; i < MOST_GPU_MODELS; i++)
            survey->relinks[i] = (first || survey->relinks[i]) && part.fits[i] >= FIT_PTX;
        if (first) list_targets(survey->code, container); // Libraries come later, with targets of their own.
    }
    survey->code->damaged |= section.damaged;
}

void device_code_survey(Elf *elf, const struct machine *machine, struct line_search *search,
                        struct device_code *code) {
    *code = (struct device_code){0};
    struct survey survey = {machine, search, code};
    const Elf_Data *parts = section_named(elf, "__nv_relfatbin");
    const Elf_Data *linked = section_named(elf, ".nv_fatbin");
    if (parts) foresee_relinking(&survey, parts);
    if (linked) survey_section(&survey, linked);
    // Built for PTX alone, it is linked only by the driver.
    survey.in_parts = parts && !code->modules;
    if (survey.in_parts) survey_section(&survey, parts);
}
