#include "tool/ptx/module.h"

#include <stdlib.h>

enum { MAX_SYMBOLS = 1 << 20, MAX_UNITS = 4096 };

enum space space_named(struct slice word) {
    if (slice_is(word, "global")) return SPACE_GLOBAL;
    if (slice_among(word, "shared shared::cta shared::cluster")) return SPACE_SHARED;
    if (slice_is(word, "local")) return SPACE_LOCAL;
    if (slice_is(word, "const")) return SPACE_CONSTANT;
    if (slice_among(word, "param param::entry param::func")) return SPACE_PARAMETER;
    return SPACE_GENERIC;
}

static bool is_directive(struct slice token) { return token.length > 1 && token.at[0] == '.'; }
static struct slice without_dot(struct slice directive) {
    return (struct slice){directive.at + 1, directive.length - 1};
}
static struct slice between(const char *start, const char *end) {
    return (struct slice){start, (size_t)(end - start)};
}

// Reads up to and past the ) that matches a ( just scanned.
static bool scan_parenthesized(struct scanner *scanner, struct slice *inside) {
    const char *start = scanner->next;
    for (size_t depth = 1; depth > 0;) {
        struct slice token = scan(scanner);
        if (token.length == 0) return false;
        depth += token.at[0] == '(';
        depth -= token.at[0] == ')';
        *inside = between(start, token.at);
    }
    return true;
}

static bool scan_type(struct scanner *scanner, struct declaration *declaration) {
    uint64_t elements = 1;
    struct slice ignored;
    while (is_directive(scan_peek(scanner))) {
        struct slice word = without_dot(scan(scanner));
        if (slice_is(word, "align")) slice_to_integer(scan(scanner), &declaration->alignment);
        if (slice_is(word, "attribute") && !(scan_if(scanner, "(") && scan_parenthesized(scanner, &ignored)))
            return false;
        if (slice_among(word, "v2 v4 v8")) elements = (uint64_t)(word.at[1] - '0');
        if (slice_among(word, "texref surfref samplerref tex")) declaration->space = SPACE_OTHER;
        if (declaration->space == SPACE_GENERIC) declaration->space = space_named(word);
        declaration->is_pointer |= slice_is(word, "ptr");
        if (type_size(word)) declaration->size = type_size(word) * elements;
    }
    return declaration->space != SPACE_GENERIC;
}

bool scan_declaration(struct scanner *scanner, struct declaration *declaration) {
    *declaration = (struct declaration){0};
    const char *start = scan_peek(scanner).at;
    if (!scan_type(scanner, declaration)) return false;
    declaration->name = scan(scanner);
    if (!is_word(declaration->name)) return false;
    declaration->before_name = between(start, declaration->name.at);

    start = scanner->next;
    while (scan_if(scanner, "[")) {
        uint64_t length = 0;
        if (!scan_if(scanner, "]") && !(slice_to_integer(scan(scanner), &length) && scan_if(scanner, "]")))
            return false;
        declaration->size = saturating_multiply(declaration->size, length);
        declaration->is_array = true;
    }
    declaration->has_initializer = scan_if(scanner, "=");
    while (declaration->has_initializer && !slice_is(scan_peek(scanner), ";"))
        if (scan(scanner).length == 0) return false;
    declaration->after_name = between(start, scanner->next);
    return true;
}

static bool scan_function(struct scanner *scanner, struct symbol *symbol) {
    struct slice ignored;
    if (scan_if(scanner, ".attribute") && !(scan_if(scanner, "(") && scan_parenthesized(scanner, &ignored)))
        return false;
    symbol->results = symbol->parameters = between(scanner->next, scanner->next);
    if (scan_if(scanner, "(") && !scan_parenthesized(scanner, &symbol->results)) return false;
    symbol->name = scan(scanner);
    if (!is_word(symbol->name)) return false;
    if (scan_if(scanner, "(") && !scan_parenthesized(scanner, &symbol->parameters)) return false;

    const char *start = scanner->next;
    for (struct slice token = scan(scanner); token.length > 0; token = scan(scanner)) {
        if (slice_is(token, ".pragma")) skip_statement(scanner);
        symbol->directives = between(start, token.at);
        if (slice_is(token, ";")) return true;
        if (!slice_is(token, "{")) continue;
        symbol->body_line = scanner->line;
        symbol->is_defined = skip_block(scanner);
        symbol->body = between(token.at + 1, scanner->next - symbol->is_defined);
        return symbol->is_defined;
    }
    return false;
}

static bool scan_symbol(struct scanner *scanner, struct symbol *symbol) {
    bool is_external = scan_if(scanner, ".extern");
    while (slice_among(scan_peek(scanner), ".visible .weak .common"))
        symbol->is_visible = scan(scanner).length;
    if (slice_among(scan_peek(scanner), ".entry .func")) {
        symbol->kind = slice_is(scan(scanner), ".entry") ? SYMBOL_KERNEL : SYMBOL_FUNCTION;
        return scan_function(scanner, symbol);
    }
    if (!scan_declaration(scanner, &symbol->variable)) return false;
    symbol->name = symbol->variable.name;
    symbol->is_defined = !is_external;
    return scan_if(scanner, ";");
}

static unsigned leading_number(struct slice text, size_t from) {
    unsigned number = 0;
    for (size_t i = from; i < smaller(text.length, from + 4) && text.at[i] >= '0' && text.at[i] <= '9'; i++)
        number = number * 10 + (unsigned)(text.at[i] - '0');
    return number;
}

static void scan_version(struct scanner *scanner, struct ptx_module *module) {
    struct slice text = scan(scanner);
    unsigned major = leading_number(text, 0);
    module->version =
        (unsigned)larger(module->version, major * 10 + leading_number(text, major < 10 ? 2 : 3));
}

static void scan_target(struct scanner *scanner, struct ptx_module *module) {
    do {
        struct slice word = scan(scanner);
        module->is_debug |= slice_is(word, "debug");
        if (slice_starts_with(word, "sm_") && leading_number(word, 3) >= module->architecture) {
            module->target = word;
            module->architecture = leading_number(word, 3);
        }
    } while (scan_if(scanner, ","));
}

static bool scan_item(struct scanner *scanner, struct ptx_module *module, unsigned *unit) {
    if (scan_if(scanner, ".version")) {
        *unit += module->version != 0;
        scan_version(scanner, module);
    } else if (scan_if(scanner, ".target")) {
        scan_target(scanner, module);
    } else if (scan_if(scanner, ".address_size")) {
        return scan_if(scanner, "64");
    } else if (scan_if(scanner, ".file") || scan_if(scanner, ".loc")) {
        skip_line(scanner);
    } else if (scan_if(scanner, ".section")) {
        scan(scanner);
        return !scan_if(scanner, "{") || skip_block(scanner);
    } else if (scan_if(scanner, ".pragma") || scan_if(scanner, ".alias")) {
        return skip_statement(scanner);
    } else {
        struct symbol *symbol = POOL_APPEND(&module->pool, module->symbols, module->symbol_count);
        symbol->unit = *unit;
        return scan_symbol(scanner, symbol);
    }
    return true;
}

// By name, and then definitions first.
static int compare_symbols(const void *first, const void *second) {
    const struct symbol *a = first;
    const struct symbol *b = second;
    int order = slice_compare(a->name, b->name);
    if (order == 0) order = b->is_defined - a->is_defined;
    return order ? order : (int)a->unit - (int)b->unit;
}

static const char *scan_module(struct ptx_module *module, struct slice text) {
    if (text.length > PTX_MAX_BYTES) return "its PTX is too long";
    struct scanner scanner = scanner_for(text, 1);
    for (unsigned unit = 0; scan_peek(&scanner).length > 0;) {
        struct scanner first = scanner;
        scan(&first);
        if (!scan_item(&scanner, module, &unit))
            return pool_format(&module->pool, "its PTX is not understood at line %u", first.line);
        if (module->symbol_count > MAX_SYMBOLS || unit > MAX_UNITS) return "its PTX has too many symbols";
    }
    if (!module->version || !module->architecture) return "its PTX names no version or target";
    if (module->symbols)
        qsort(module->symbols, module->symbol_count, sizeof *module->symbols, compare_symbols);
    return NULL;
}

struct ptx_module *ptx_module_open(const char *text, size_t length) {
    struct pool pool = {0};
    struct ptx_module *module = POOL_NEW(&pool, struct ptx_module, 1);
    module->pool = pool;
    module->problem = scan_module(module, (struct slice){text, length});
    return module;
}

void ptx_module_close(struct ptx_module *module) {
    struct pool pool = module->pool;
    pool_release(&pool);
}

const struct symbol *module_find(const struct ptx_module *module, struct slice name, unsigned unit) {
    size_t first = 0;
    for (size_t end = module->symbol_count; first < end;) {
        size_t middle = first + (end - first) / 2;
        if (slice_compare(module->symbols[middle].name, name) < 0)
            first = middle + 1;
        else
            end = middle;
    }
    const struct symbol *found = NULL;
    for (size_t i = first; i < smaller(module->symbol_count, first + MAX_UNITS); i++) {
        const struct symbol *symbol = &module->symbols[i];
        if (slice_compare(symbol->name, name) != 0) break;
        if (symbol->is_defined && !symbol->is_visible && symbol->unit == unit) return symbol;
        if (!found && (symbol->is_visible || !symbol->is_defined || symbol->kind == SYMBOL_KERNEL))
            found = symbol;
    }
    return found;
}
