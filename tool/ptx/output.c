#include "tool/ptx/output.h"

#include "tool/ptx/alignment.h"
#include "tool/ptx/bounds.h"
#include "tool/ptx/device/suspect.h"
#include "tool/ptx/intervals.h"
#include "tool/ptx/marking.h"
#include "tool/ptx/statement.h"
#include "tool/ptx/tracking.h"
#include "tool/ptx/versions.h"

#include <inttypes.h>
#include <stdlib.h>

enum {
    OLDEST_ARCHITECTURE = 70,      // For cvta.param, and for threads of a warp to wait for each other.
    OLDEST_VERSION = 77,           // For cvta.param.
    LARGE_PARAMETERS_VERSION = 81, // For more than SMALL_PARAMETER_BYTES.
    SMALL_PARAMETER_BYTES = 4096,
    PARAMETER_ALIGNMENT = 64, // The most that a parameter needs.
};

static const char runtime_text[] = {
#include "ptx_runtime.inc"
};

// Text that grows in memory.
struct stream {
    FILE *file;
    char *text;
    size_t length;
};

static FILE *open_stream(struct stream *stream) {
    stream->file = open_memstream(&stream->text, &stream->length);
    if (!stream->file) abort();
    return stream->file;
}

static void close_stream(struct stream *stream) {
    if (fclose(stream->file) != 0) abort();
}

static void move_stream(struct stream *stream, FILE *to) {
    close_stream(stream);
    (void)fwrite(stream->text, 1, stream->length, to);
    free(stream->text);
}

static size_t added_parameter_size(const struct origins *origins) {
    return sizeof(struct check_parameters) + origins->given_root_count * sizeof(struct bounds);
}

// No less than the kernel's parameters take, with the added one.
static size_t parameter_bytes(const struct origins *origins) {
    const struct function *kernel = origins->kernel->functions[0];
    size_t bytes = added_parameter_size(origins);
    for (size_t i = 0; i < kernel->parameter_count; i++) {
        const struct declaration *declared = &kernel->parameters[i]->declared;
        bytes = saturating_add(bytes,
                               saturating_add(declared->size, declared->is_array ? PARAMETER_ALIGNMENT : 8));
    }
    return bytes;
}

static void write_list(struct emitter *e, struct variable *const *variables, size_t count,
                       const char *separator) {
    for (size_t i = 0; i < count; i++) {
        (void)fprintf(e->out, "%s%s", separator, parameter_declaration(e, variables[i]));
        separator = ", ";
    }
}

static void write_signature(struct emitter *e, const struct function *function) {
    if (function->symbol->kind == SYMBOL_KERNEL) {
        (void)fprintf(e->out, ".visible .entry %s(", function->name);
        write_list(e, function->parameters, function->parameter_count, "");
        (void)fprintf(e->out, "%s.param .align 8 .b8 %s[%zu])", function->parameter_count ? ", " : "",
                      LAUNCH_PARAMETER, e->checks ? added_parameter_size(e->origins) : sizeof(uint64_t));
        return;
    }
    (void)fputs(function->result_count ? ".func (" : ".func ", e->out);
    write_list(e, function->results, function->result_count, "");
    (void)fprintf(e->out, "%s%s(.param .b64 %s, .param .b64 $thread", function->result_count ? ") " : "",
                  function->name, LAUNCH_PARAMETER);
    write_list(e, function->parameters, function->parameter_count, ", ");
    (void)fputs(")", e->out);
}

// A kernel that limits its own registers will fit as it did.
static void write_directives(struct emitter *e, const struct function *function, unsigned max_registers) {
    bool has_limit = false;
    struct scanner scanner = scanner_for(function->symbol->directives, 0);
    for (struct slice token = scan(&scanner); token.length; token = scan(&scanner)) {
        has_limit |= slice_is(token, ".maxnreg");
        (void)fprintf(e->out, " %.*s", SLICE(token));
    }
    if (max_registers && !has_limit && function->symbol->kind == SYMBOL_KERNEL)
        (void)fprintf(e->out, " .maxnreg %u", max_registers);
}

static void write_variable(struct emitter *e, const struct variable *variable) {
    const struct declaration *declared = &variable->declared;
    struct slice type = declared->before_name;
    bool is_constant = slice_starts_with(type, ".const"); // All constants are read from global memory.
    if (is_constant) type = (struct slice){type.at + strlen(".const"), type.length - strlen(".const")};
    emit(e, "%s%s%.*s%s%.*s", variable->is_external ? ".extern " : "", is_constant ? ".global" : "",
         SLICE(type), variable->name, SLICE(declared->after_name));
}

static void declare_locals(struct emitter *e) {
    static const char *const types[TYPE_COUNT] = {".pred %cgp", ".b16 %cgh", ".b32 %cgr", ".b64 %cgd"};
    const struct function *function = e->function;
    for (size_t i = 0; i < TYPE_COUNT; i++) emit(e, ".reg %s<%zu>", types[i], e->register_counts[i] + 1);
    for (size_t i = function->first_variable; i < function->end_of_variables; i++)
        if (e->kernel->variables[i]->declared.space == SPACE_LOCAL)
            write_variable(e, e->kernel->variables[i]);
    for (size_t i = function->first_register; i < function->end_of_registers; i++) {
        const struct reg *reg = e->kernel->registers[i];
        if (reg->is_parameter) continue;
        emit(e, ".reg %.*s %s", SLICE(reg->type), reg->name);
        if (is_tracked(e, reg)) declare_bounds(e, reg);
    }
}

static void write_function(const struct body_writer *writer, const struct bounds_plan *plan,
                           unsigned max_registers) {
    struct emitter *e = writer->e;
    FILE *out = e->out;
    write_signature(e, e->function);
    write_directives(e, e->function, max_registers);
    (void)fputs("\n{\n", out);

    struct stream parts[4];
    e->declarations = open_stream(&parts[0]);
    emit_to(e, open_stream(&parts[1]));
    e->slow = open_stream(&parts[2]);
    e->cold = open_stream(&parts[3]);
    memset(e->register_counts, 0, sizeof e->register_counts);
    emit_line(e, e->function->statements->line);
    if (e->checks == NO_CHECKS) {
        write_marking_body(e);
    } else {
        write_entry(writer);
        write_checked_body(writer, plan);
        if (write_light_entry(writer)) write_checked_body(writer, plan);
    }

    emit_to(e, out);
    declare_locals(e);
    FOR_EACH_ITEM (part, parts) move_stream(part, out);
    (void)fputs("}\n", out);
}

static void write_functions(struct emitter *e, unsigned max_registers) {
    const struct kernel *kernel = e->kernel;
    struct body_writer writer = body_writer_for(e);
    const struct bounds_plan *plan = plan_bounds(e);
    for (size_t i = 1; i < kernel->function_count; i++) {
        if (!kernel->functions[i]->symbol->is_defined) continue;
        write_signature(e, kernel->functions[i]);
        write_directives(e, kernel->functions[i], 0);
        (void)fputs(";\n", e->out);
    }
    for (size_t i = 0; i < kernel->function_count; i++) {
        e->function = kernel->functions[i];
        if (e->function->symbol->is_defined) write_function(&writer, plan, max_registers);
    }
}

static void copy_signature(FILE *out, const struct symbol *symbol) {
    (void)fprintf(out, "%s.func ", symbol->is_defined ? "" : ".extern ");
    if (symbol->results.length) (void)fprintf(out, "(%.*s) ", SLICE(symbol->results));
    (void)fprintf(out, "%.*s(%.*s)%.*s", SLICE(symbol->name), SLICE(symbol->parameters),
                  SLICE(symbol->directives));
}

// Copies a function of the runtime, after those that it calls.
// NOLINTNEXTLINE(misc-no-recursion)
static void copy_function(struct emitter *e, const struct symbol *symbol, bool *is_copied) {
    if (!symbol || symbol->kind != SYMBOL_FUNCTION || !symbol->is_defined ||
        is_copied[symbol - e->runtime->symbols])
        return;
    is_copied[symbol - e->runtime->symbols] = true;
    struct scanner scanner = scanner_for(symbol->body, 0);
    for (struct slice token = scan(&scanner); token.length; token = scan(&scanner))
        if (is_word(token)) copy_function(e, module_find(e->runtime, token, 0), is_copied);
    copy_signature(e->out, symbol);
    (void)fprintf(e->out, "{%.*s}\n", SLICE(symbol->body));
}

static int compare_places(const void *first, const void *second) {
    const char *a = (*(const struct variable *const *)first)->declared.name.at;
    const char *b = (*(const struct variable *const *)second)->declared.name.at;
    return (a > b) - (a < b);
}

// ptxas lays out shared variables in the order of their declarations. A program may count on the alignment
// that gives.
static void write_variables(struct emitter *e) {
    size_t count = e->kernel->variable_count;
    const struct variable **variables = POOL_NEW(e->pool, const struct variable *, count);
    for (size_t i = 0; i < count; i++) variables[i] = e->kernel->variables[i];
    qsort(variables, count, sizeof *variables, compare_places);
    for (size_t i = 0; i < count; i++)
        if (!variables[i]->is_redirected && variables[i]->declared.space != SPACE_LOCAL)
            write_variable(e, variables[i]);
}

static void write_prologue(struct emitter *e) {
    const struct kernel *kernel = e->kernel;
    bool is_large = parameter_bytes(e->origins) > SMALL_PARAMETER_BYTES;
    size_t version = larger(kernel->module->version, is_large ? LARGE_PARAMETERS_VERSION : OLDEST_VERSION);
    (void)fprintf(e->out, ".version %zu.%zu\n.target %.*s\n.address_size 64\n.file 1 \"ptx\"\n", version / 10,
                  version % 10, SLICE(kernel->module->target));
    emit(e, ".const .u32 cudaguard_given_root_count = %zu", e->origins->given_root_count);

    for (size_t i = 0; i < kernel->function_count; i++) {
        if (kernel->functions[i]->symbol->is_defined) continue;
        copy_signature(e->out, kernel->functions[i]->symbol);
        (void)fputs(";\n", e->out);
    }
    bool *is_copied = POOL_NEW(e->pool, bool, e->runtime->symbol_count);
    for (size_t i = 0; i < e->runtime->symbol_count; i++)
        if (e->is_called[i]) copy_function(e, &e->runtime->symbols[i], is_copied);
}

const char *write_module(const struct origins *origins, struct ptx_options options,
                         struct ptx_rewrite *rewrite) {
    const struct kernel *kernel = origins->kernel;
    if (kernel->module->architecture < OLDEST_ARCHITECTURE) return "it is built for a GPU older than Volta";
    if (parameter_bytes(origins) > MAX_PARAMETER_BYTES)
        return "its parameters leave no room for their bounds";
    if (options.checks == NO_CHECKS && marking_obstacle(kernel)) return marking_obstacle(kernel);
    if (options.checks & CHECK_NARROWLY && !suits_narrow_copy(kernel))
        return "it has loops or calls, or is long";

    struct ptx_module *runtime = ptx_module_open(runtime_text, sizeof runtime_text);
    struct stream declarations;
    struct stream functions;
    struct emitter e = {
        .pool = kernel->pool,
        .kernel = kernel,
        .origins = origins,
        .alignments = find_alignments(origins),
        .intervals = find_intervals(origins),
        .checks = options.checks,
        .function = kernel->functions[0],
        .out = open_stream(&functions),
        .module_declarations = open_stream(&declarations),
        .aliases = POOL_NEW(kernel->pool, struct alias, kernel->register_count),
        .runtime = runtime,
        .is_called = POOL_NEW(kernel->pool, bool, runtime->symbol_count),
        .statement_sites = POOL_NEW(kernel->pool, struct site_key *, kernel->statement_count),
    };
    write_functions(&e, options.max_registers);

    struct stream module;
    emit_to(&e, open_stream(&module));
    write_prologue(&e);
    move_stream(&declarations, module.file);
    write_variables(&e);
    move_stream(&functions, module.file);
    close_stream(&module);
    ptx_module_close(runtime);
    if (e.site_count > MAX_SITES) e.obstacle = "it is too long";
    if (e.obstacle) {
        free(module.text);
        return e.obstacle;
    }
    rewrite->text = module.text;
    rewrite->length = module.length;
    rewrite->sites = e.sites;
    rewrite->site_count = e.site_count;
    rewrite->looks_up_blocks = e.looks_up_blocks;
    return NULL;
}
