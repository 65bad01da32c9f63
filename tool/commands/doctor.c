#include "tool/commands/doctor.h"

#include "tool/base/files.h"
#include "tool/commands/breakpoint.h"
#include "tool/commands/chart.h"
#include "tool/commands/doctor_inside.h"
#include "tool/commands/run.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { HEALTHY, AILING, TROUBLE };
#define USAGE "usage: cudaguard doctor [PROGRAM [FILE:LINE]]"
#define VERSION_PARTS(cuda) (cuda) / 100, (cuda) % 100

static void show_machine(const struct machine *machine) {
    if (!machine->model_count) chart_row("GPU", "none found: %s", machine->problem);
    for (const struct gpu_model *gpu = machine->models; gpu < machine->models + machine->model_count; gpu++)
        chart_row("GPU", "%.0u%s%s (sm_%u)", gpu->count > 1 ? gpu->count : 0, gpu->count > 1 ? " x " : "",
                  gpu->name, gpu->sm);
    if (!machine->model_count) return;
    const char *visible = getenv("CUDA_VISIBLE_DEVICES");
    if (visible)
        chart_row("", "CUDA_VISIBLE_DEVICES=%s %s", SHOWN(visible),
                  !*visible || *visible == '-' ? "hides every GPU from programs"
                                               : "limits which ones programs see");
    if (machine->cuda)
        chart_row("driver", "%s, for CUDA up to %u.%u", machine->driver, VERSION_PARTS(machine->cuda));
    else
        chart_row("driver", "%s", machine->driver);
}

static void show_cudart(const struct host_code *host) {
    switch (host->cudart) {
    case CUDART_STATIC: chart_row("cudart", "static"); break;
    case CUDART_SHARED: chart_row("cudart", "shared (%s)", host->cudart_name); break;
    case CUDART_BORROWED:
        chart_row("cudart", "shared, and left for the program that loads this to bring");
        break;
    case CUDART_NONE:
        chart_row("cudart", "not linked%s", host->links_driver ? "; it calls the driver" : "");
        break;
    case CUDART_STRIPPED:
        chart_row("cudart", "static and stripped, so cudaguard sees only the driver calls");
        chart_advise(
            "do not strip it, or link with -cudart shared: cudaguard then checks the runtime calls too");
    }
}

static void add_targets(struct text *out, const struct device_code *code, enum code_kind kind) {
    size_t start = out->length;
    for (size_t i = 0; i < code->target_count; i++) {
        if (code->targets[i].kind != kind) continue;
        text_add(out, "%s", out->length > start ? ", " : "");
        target_add_name(out, code->targets[i]);
    }
    if (out->length == start) text_add(out, "none");
}

static void show_device_code(const struct device_code *code, const struct host_code *host) {
    if (code->damaged) chart_row("device code", "some is damaged, or of an unknown format, and is left out");
    if (code->damaged && !code->modules) return;
    if (!code->modules) {
        chart_row("device code", "none; run doctor on the library or extension that holds the kernels");
        if (*host->libraries) chart_row("", "this file needs %s", host->libraries);
        return;
    }
    TEXT(targets, 1024);
    add_targets(&targets, code, CODE_CUBIN);
    text_add(&targets, "; PTX: ");
    add_targets(&targets, code, CODE_PTX);
    if (code->cuda) text_add(&targets, "; built with CUDA %u.%u", VERSION_PARTS(code->cuda));
    chart_row("device code", "machine code: %s", targets.data);
}

// Within a major version, an older driver still serves a newer cudart.
static bool show_driver_fit(const struct machine *machine, const struct host_code *host,
                            const struct device_code *code) {
    unsigned needed = (host->cudart_cuda ? host->cudart_cuda : code->cuda) / 100;
    if (!machine->cuda || needed <= machine->cuda / 100) return true;
    chart_row("runs here", "no: it needs a driver for CUDA %u", needed);
    chart_advise("update the driver, or build with CUDA %u.%u or older", VERSION_PARTS(machine->cuda));
    return false;
}

static bool show_gpu_fit(const struct gpu_model *gpu, const size_t by_fit[FITS], size_t modules) {
    size_t stranded = by_fit[FIT_NONE] + by_fit[FIT_PTX_TOO_NEW];
    const char *too_new = by_fit[FIT_PTX_TOO_NEW] ? ", and the PTX is too new for the driver" : "";
    if (stranded == modules)
        chart_row("runs here", "no: it has no code for sm_%u%s", gpu->sm, too_new);
    else if (stranded)
        chart_row("runs here", "in part: %zu of %zu modules lack code for sm_%u%s", stranded, modules,
                  gpu->sm, too_new);
    else
        chart_row("runs here", "yes, on sm_%u%s", gpu->sm,
                  by_fit[FIT_PTX] ? ", once the driver has compiled its PTX" : "");
    if (by_fit[FIT_CUBIN] < modules)
        chart_advise("add -gencode arch=compute_%u,code=sm_%u, or use -arch=native: %s", gpu->sm, gpu->sm,
                     stranded ? "kernels without such code cannot launch" : "the program then starts sooner");
    return !stranded;
}

static bool show_fit(const struct machine *machine, const struct host_code *host,
                     const struct device_code *code) {
    if (!show_driver_fit(machine, host, code)) return false;
    if (!code->modules) return true;
    if (!machine->model_count) chart_row("runs here", "unknown, without a GPU");
    bool runs = true;
    for (size_t i = 0; i < machine->model_count; i++)
        runs &= show_gpu_fit(&machine->models[i], code->by_fit[i], code->modules);
    return runs;
}

static void show_host_debug(const struct host_code *host) {
    if (!host->debug_units) {
        chart_row("host debug", "none");
        chart_advise(ADVICE_HOST_LINES);
        return;
    }
    TEXT(optimized, 64);
    if (host->optimized_units == host->debug_units)
        text_add(&optimized, ", optimized");
    else if (host->optimized_units)
        text_add(&optimized, ", %zu optimized", host->optimized_units);
    chart_row("host debug", "-g in %zu source file%s%s", host->debug_units, plural(host->debug_units, "s"),
              optimized.data);
}

static void show_device_debug(const struct device_code *code) {
    static const char *const levels[DEBUG_LEVELS] = {"none", "-lineinfo (lines, but no variables)",
                                                     "-G (lines and variables)"};
    TEXT(list, 256);
    for (size_t level = DEBUG_LEVELS; level-- > 0;) {
        size_t count = code->by_debug[level];
        if (count) text_add(&list, "%s%s", list.length ? "; " : "", levels[level]);
        if (count && count < code->modules) text_add(&list, " in %zu of %zu modules", count, code->modules);
    }
    chart_row("device debug", "%s", list.data);
    if (code->by_debug[DEBUG_NONE]) chart_advise(ADVICE_DEVICE_LINES);
}

static const char *why_not_elf(int file, const char *path) {
    char start[8] = "";
    if (pread(file, start, sizeof start - 1, 0) <= 0) return "it is empty";
    const char *extension = strrchr(base_name(path), '.');
    if (starts_with(start, "#!") || (extension && strcmp(extension, ".py") == 0))
        return "it is a script; name the program that it starts, or the extension (.so) that it loads";
    if (extension && strcmp(extension, ".cu") == 0)
        return "it is source code; name the program built from it";
    if (starts_with(start, "!<arch>")) return "it is a static library; name the program that links it";
    return starts_with(start, ELFMAG) ? "it is cut short or damaged"
                                      : "it is not a program or a shared library";
}

// NULL if the file is one that doctor can read.
static const char *why_unreadable(Elf *elf, int file, const char *path) {
    GElf_Ehdr header;
    if (elf_kind(elf) != ELF_K_ELF || !gelf_getehdr(elf, &header)) return why_not_elf(file, path);
    if (header.e_machine == EM_CUDA) return "it is a cubin; name the program that holds it";
    if (header.e_type == ET_REL) return "it is an object file; name the program that links it";
    if (header.e_type != ET_EXEC && header.e_type != ET_DYN) return "it is not a program or a shared library";
    if (!header.e_shoff) return "its table of sections was removed";
    return elf_nextscn(elf, NULL) ? NULL : "it is cut short or damaged";
}

static int examine(Elf *elf, const char *path, time_t built, struct line_search *search) {
    struct machine machine;
    struct host_code host;
    struct device_code device;
    machine_ask(&machine);
    host_code_survey(elf, path, search, &host);
    device_code_survey(elf, &machine, search, &device);
    if (search && *search->rival) {
        TEXT(both, 4096);
        text_add(&both, "it could be %s or %s; add its folder", SHOWN(search->path), SHOWN(search->rival));
        return complain(TROUBLE, "more than one file is called ", search->typed, both.data);
    }

    show_machine(&machine);
    chart_row("program", "%s", SHOWN(path));
    show_cudart(&host);
    show_device_code(&device, &host);
    bool healthy = show_fit(&machine, &host, &device) && !device.damaged;
    show_host_debug(&host);
    if (device.modules) show_device_debug(&device);
    if (device.modules) show_checks_inside(elf, machine.model_count ? machine.models[0].sm : 0);
    if (search) healthy &= breakpoint_judge(search, &host, &device, built);
    chart_finish();
    return healthy ? HEALTHY : AILING;
}

static int examine_file(const char *name, struct line_search *search) {
    TEXT(found, PATH_MAX);
    bool in_path = !strchr(name, '/') && access(name, F_OK) != 0 && file_find_in_path(name, &found);
    const char *path = in_path ? found.data : name;
    struct stat status;
    const char *why = NULL;
    int file = file_open_regular(path, &status, &why);
    if (file < 0) return complain(TROUBLE, "cannot examine ", path, why);
    elf_version(EV_CURRENT);
    Elf *elf = elf_begin(file, ELF_C_READ_MMAP, NULL);
    why = why_unreadable(elf, file, path);
    int verdict =
        why ? complain(TROUBLE, "cannot examine ", path, why) : examine(elf, path, status.st_mtime, search);
    elf_end(elf);
    close(file);
    return verdict;
}

int doctor(char **arguments) {
    if (*arguments && is_help_flag(*arguments)) return puts(USAGE) < 0;
    if (*arguments && strcmp(*arguments, "--") == 0) arguments++;
    if (!*arguments) {
        struct machine machine;
        machine_ask(&machine);
        show_machine(&machine);
        return machine.model_count ? HEALTHY : AILING;
    }
    if (!arguments[1]) return examine_file(arguments[0], NULL);
    if (arguments[2]) return complain(TROUBLE, USAGE, "", "");
    struct line_search search;
    if (!line_search_start(&search, arguments[1]))
        return complain(TROUBLE, "a place is written as file.cu:24, with lines from 1, not as ", arguments[1],
                        "");
    return examine_file(arguments[0], &search);
}
