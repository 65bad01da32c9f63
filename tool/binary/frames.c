#include "tool/binary/frames.h"

#include "common/range_map.h"
#include "common/signature.h"
#include "common/wire.h"
#include "tool/binary/source.h"

#include <dwarf.h>
#include <elfutils/libdwfl.h>
#include <libiberty/demangle.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/stat.h>

struct resolved {
    struct range address;
    struct frame innermost;
};

static pid_t process;
static Dwfl *modules;
static struct range_map cache;

void frames_attach(pid_t program) {
    static const Dwfl_Callbacks callbacks = {dwfl_linux_proc_find_elf, dwfl_standard_find_debuginfo, NULL,
                                             NULL};
    process = program;
    modules = dwfl_begin(&callbacks);
}

static Dwfl_Module *module_at(uintptr_t address) {
    Dwfl_Module *module = modules ? dwfl_addrmodule(modules, address) : NULL;
    Dwarf_Addr start = 0;
    Dwarf_Addr end = 0;
    if (module) dwfl_module_info(module, NULL, &start, &end, NULL, NULL, NULL, NULL);
    if (!modules || (address >= start && address < end)) return module;
    // It may have been loaded since we last looked.
    dwfl_report_begin(modules);
    dwfl_linux_proc_report(modules, process);
    dwfl_report_end(modules, NULL, NULL);
    return dwfl_addrmodule(modules, address);
}

char *readable_name(const char *symbol) {
    char *demangled = cplus_demangle_v3(symbol, DMGL_PARAMS);
    char *clone = demangled ? strstr(demangled, " [clone") : NULL;
    if (clone) *clone = '\0';
    char *qualifier = demangled ? strrchr(demangled, ')') : NULL;
    if (qualifier && starts_with(qualifier, ") const")) qualifier[1] = '\0';
    TEXT(name, 256);
    signature_add_name(&name, demangled ? demangled : symbol);
    free(demangled);
    return strdup(name.data);
}

static char *function_of(Dwarf_Die *scope) {
    Dwarf_Attribute attribute;
    const char *name = dwarf_formstring(dwarf_attr_integrate(scope, DW_AT_linkage_name, &attribute));
    if (!name) name = dwarf_formstring(dwarf_attr_integrate(scope, DW_AT_name, &attribute));
    return name ? readable_name(name) : NULL;
}

static Dwarf_Word number_of(Dwarf_Die *scope, unsigned name) {
    Dwarf_Attribute attribute;
    Dwarf_Word number = 0;
    dwarf_formudata(dwarf_attr(scope, name, &attribute), &number);
    return number;
}

static const char *full_path(Dwarf_Die *unit, const char *path) {
    Dwarf_Attribute attribute;
    const char *folder = dwarf_formstring(dwarf_attr(unit, DW_AT_comp_dir, &attribute));
    if (!path) return NULL;
    TEXT(joined, 2 * PATH_MAX);
    if (folder && *path != '/') text_add(&joined, "%s/", folder);
    text_add(&joined, "%s", path);
    return source_moved(joined.data);
}

// The scopes that hold an address, outermost first. dwarf_getscopes() finds none after link-time
// optimization, which defines inlined functions in other units.
struct scopes {
    Dwarf_Addr address;
    size_t count;
    Dwarf_Die each[128];
};

static int take_scopes_in(Dwarf_Die *function, void *state) {
    struct scopes *scopes = state;
    Dwarf_Die scope = *function;
    if (dwarf_haspc(function, scopes->address) != 1) return DWARF_CB_OK;
    for (int missing = dwarf_child(&scope, &scope); !missing && scopes->count < COUNT_OF(scopes->each);) {
        bool holds = dwarf_haspc(&scope, scopes->address) == 1;
        if (holds) scopes->each[scopes->count++] = scope;
        missing = holds ? dwarf_child(&scope, &scope) : dwarf_siblingof(&scope, &scope);
    }
    return DWARF_CB_ABORT;
}

// Gives `frame` the name of the function inlined at `address`, and chains its callers behind it.
static void add_inlined_callers(struct frame *frame, Dwarf_Die *unit, Dwarf_Addr address) {
    struct scopes scopes = {address};
    Dwarf_Files *files = NULL;
    dwarf_getfuncs(unit, take_scopes_in, &scopes, 0);
    dwarf_getsrcfiles(unit, &files, NULL);
    while (scopes.count) {
        Dwarf_Die *scope = &scopes.each[--scopes.count];
        struct frame *caller = dwarf_tag(scope) == DW_TAG_inlined_subroutine ? malloc(sizeof *caller) : NULL;
        if (!caller) continue;
        *caller = *frame;
        caller->path = full_path(unit, dwarf_filesrc(files, number_of(scope, DW_AT_call_file), NULL, NULL));
        caller->line = (int)number_of(scope, DW_AT_call_line);
        frame->function = function_of(scope);
        frame->inlined_into = caller;
        frame = caller;
    }
}

static bool is_library_module(const char *name) {
    static const char *const prefixes[] = {"libcu", "libnv", "libnccl", "libc.", "libc-", "libstdc++", "ld-"};
    FOR_EACH_ITEM (prefix, prefixes) {
        if (starts_with(name, *prefix)) return true;
    }
    return false;
}

static void resolve(uintptr_t address, struct frame *frame) {
    *frame = (struct frame){.module = "unknown code", .offset = address, .in_library = true};
    Dwfl_Module *module = module_at(address);
    if (!module) return;
    Dwarf_Addr start;
    struct stat status;
    const char *module_path = dwfl_module_info(module, NULL, &start, NULL, NULL, NULL, NULL, NULL);
    if (stat(module_path, &status) == 0) frame->built_at = status.st_mtime;
    frame->module = strdup(base_name(module_path));
    frame->offset = address - start;
    frame->in_library = !frame->module || is_library_module(frame->module);
    if (frame->in_library) return;

    GElf_Off offset;
    GElf_Sym symbol;
    const char *name = dwfl_module_addrinfo(module, address, &offset, &symbol, NULL, NULL, NULL);
    if (name && offset < symbol.st_size) {
        frame->function = readable_name(name);
        frame->offset = offset;
    }
    Dwarf_Addr bias;
    Dwarf_Die *unit = dwfl_module_addrdie(module, address, &bias);
    Dwarf_Line *line = unit ? dwarf_getsrc_die(unit, address - bias) : NULL;
    if (!line || dwarf_lineno(line, &frame->line) != 0) return;
    frame->path = full_path(unit, dwarf_linesrc(line, NULL, NULL));
    add_inlined_callers(frame, unit, address - bias);
}

static const struct frame unknown = {.module = "unknown code"};

static const struct frame *frame_at(uintptr_t address) {
    struct resolved *resolved = range_map_find(&cache, range_at(address));
    if (!resolved && (resolved = malloc(sizeof *resolved))) {
        resolved->address = range_at(address);
        resolve(address, &resolved->innermost);
        range_map_insert(&cache, resolved);
    }
    return resolved ? &resolved->innermost : &unknown;
}

static bool is_stub(const struct frame *frame) {
    return frame->function && strstr(frame->function, "__device_stub_");
}

// nvcc's launch goes through a host function named like the kernel, which calls a stub whose name
// holds the kernel's.
static bool is_kernels_host_twin(const struct frame *frame, const struct frame *stub) {
    if (!stub || !frame->function) return false;
    const char *end = frame->function + strcspn(frame->function, "<");
    const char *name = end;
    while (name > frame->function && name[-1] != ':') name--;
    TEXT(counted, 300);
    text_add(&counted, "%d%.*s", (int)(end - name), (int)(end - name), name);
    return strstr(stub->function, counted.data);
}

static bool is_runtime_or_template(const char *function) {
    static const char *const prefixes[] = {
        "__cuda", "libcudart_static", "thrust::", "cub::", "cuda::", "std::", "cudart::", "cudaguard_"};
    FOR_EACH_ITEM (prefix, prefixes) {
        if (starts_with(function, *prefix)) return true;
    }
    return starts_with(function, "cuda") && function[4] >= 'A' && function[4] <= 'Z';
}

static bool is_plumbing(const struct frame *frame) {
    if (frame->in_library || is_stub(frame)) return true;
    if (frame->path) return source_is_library(frame->path);
    return frame->function && is_runtime_or_template(frame->function);
}

// Moves `addresses` past one. NULL at their end.
static const struct frame *next_frame(const char **addresses) {
    if (!**addresses || **addresses == *SCRIPT_SIGN) return NULL;
    char *end;
    // A return address belongs to the line after the call.
    const struct frame *frame = frame_at(strtoull(*addresses, &end, 16) - 1);
    *addresses = end + (*end != '\0');
    return frame;
}

size_t frames_of_user(const char *addresses, const struct frame **frames, size_t most) {
    const struct frame *stub = NULL;
    size_t count = 0;
    for (const struct frame *frame; count < most && (frame = next_frame(&addresses));) {
        for (; frame && count < most; frame = frame->inlined_into) {
            bool twin = is_kernels_host_twin(frame, stub);
            if (twin) stub = NULL;
            if (is_stub(frame) && !strstr(frame->function, "__wrapper_")) stub = frame;
            if (!twin && !is_plumbing(frame)) frames[count++] = frame;
        }
    }
    return count;
}

const struct frame *frames_native(const char *addresses) {
    const struct frame *frame;
    if (!frames_of_user(addresses, &frame, 1)) frame = next_frame(&addresses);
    return frame ? frame : &unknown;
}

static const struct frame *script_frame(const char *description) {
    static struct range_map scripts;
    char *rest;
    uintptr_t identity = strtoull(description, &rest, 16);
    struct resolved *resolved = range_map_find(&scripts, range_at(identity));
    if (resolved || !(resolved = calloc(1, sizeof *resolved)))
        return resolved ? &resolved->innermost : &unknown;

    struct frame *frame = &resolved->innermost;
    resolved->address = range_at(identity);
    frame->module = "Python";
    frame->line = (int)strtol(rest, &rest, 10);
    rest = strdup(rest + (*rest == '\t'));
    frame->function = strsep(&rest, "\t");
    frame->path = rest ? source_moved(rest) : NULL;
    range_map_insert(&scripts, resolved);
    return frame;
}

const struct frame *frames_script(const char *addresses) {
    const char *script = strstr(addresses, SCRIPT_SIGN);
    return script ? script_frame(script + 1) : NULL;
}

// The interpreter and a framework may have been built with -g too.
static bool is_in_extension(const struct frame *frame) {
    static const char *const others[] = {"python", "libpython", "_ctypes", "_cffi",
                                         "libffi", "libtorch",  "libc10"};
    FOR_EACH_ITEM (other, others) {
        if (starts_with(frame->module, *other)) return false;
    }
    return frame->path && !is_plumbing(frame) && !strstr(frame->path, "/cupy_backends/");
}

const struct frame *frames_users(const char *addresses) {
    const struct frame *native = frames_native(addresses);
    const struct frame *script = frames_script(addresses);
    return script && !is_in_extension(native) ? script : native;
}

void frames_visit(const char *addresses, void (*visit)(const struct frame *frame, void *state), void *state) {
    for (const struct frame *frame; (frame = next_frame(&addresses));)
        for (; frame; frame = frame->inlined_into) visit(frame, state);
    if (*addresses) visit(script_frame(addresses + 1), state);
}
