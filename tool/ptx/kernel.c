#include "tool/ptx/kernel.h"

#include "tool/ptx/names.h"
#include "tool/ptx/statement.h"

enum { MAX_CODE_BYTES = 16 << 20, MAX_STATEMENTS = 200000, MAX_TOKENS = 4096, MAX_DEPTH = 32 };

struct reader {
    struct kernel *kernel;
    struct pool *pool;
    struct token *meanings; // Of the module's symbols, once they are used.
    size_t code_bytes, name_count, block;

    // Of the function that is being read.
    struct function *function;
    struct scanner scanner;
    struct names names;
    struct scope *scope;
    unsigned depth;
    struct scope **statement_scopes;
    size_t scope_count;
};

static void note_obstacle(struct kernel *kernel, const char *obstacle) {
    if (!kernel->obstacle) kernel->obstacle = obstacle;
}

static struct reg *add_register(struct reader *reader, struct function *function, struct slice type) {
    struct kernel *kernel = reader->kernel;
    struct reg *reg = POOL_NEW(reader->pool, struct reg, 1);
    *reg = (struct reg){kernel->register_count, pool_format(reader->pool, "%%v%zu", kernel->register_count),
                        type, type_size((struct slice){type.at + 1, type.length - 1}), .function = function};
    *POOL_APPEND(reader->pool, kernel->registers, kernel->register_count) = reg;
    return reg;
}

// The strings and tables that NVVM and Triton make. They are never written, and the driver need not know
// their names.
static bool is_compilers_constant(const struct declaration *declared) {
    static const char *const prefixes[] = {"$",           "_$_",         "__unnamed_",
                                           "__cudart_",   "__const_$",   "assertMessage_",
                                           "assertFile_", "assertFunc_", "printfFormat_"};
    FOR_EACH_ITEM (prefix, prefixes)
        if (slice_starts_with(declared->name, *prefix)) return declared->has_initializer;
    return false;
}

static struct variable *new_variable(struct reader *reader, const struct declaration *declared,
                                     struct function *function) {
    struct kernel *kernel = reader->kernel;
    struct variable *variable = POOL_NEW(reader->pool, struct variable, 1);
    *variable = (struct variable){*declared, pool_format(reader->pool, "$v%zu", reader->name_count++),
                                  function, .kernel_parameter = -1};
    if (declared->space == SPACE_OTHER) note_obstacle(kernel, "it uses a texture or surface reference");
    if (declared->space == SPACE_GLOBAL || declared->space == SPACE_CONSTANT)
        variable->is_redirected = !is_compilers_constant(declared);
    if (variable->is_redirected && function)
        note_obstacle(kernel, "it declares a variable inside a function");
    if (declared->space == SPACE_LOCAL && !function)
        note_obstacle(kernel, "it has local memory outside a function");

    variable->index = kernel->variable_count;
    if (declared->space != SPACE_PARAMETER)
        *POOL_APPEND(reader->pool, kernel->variables, kernel->variable_count) = variable;
    return variable;
}

static bool read_parameters(struct reader *reader, struct function *function, struct slice text,
                            struct variable ***list, size_t *count) {
    struct scanner scanner = scanner_for(text, 0);
    while (scan_peek(&scanner).length > 0) {
        struct declaration declared;
        if (!scan_declaration(&scanner, &declared) || declared.space != SPACE_PARAMETER) return false;
        struct variable *variable = new_variable(reader, &declared, function);
        if (function->symbol->kind == SYMBOL_KERNEL) {
            variable->kernel_parameter = (int)*count;
        } else if (function->symbol->is_defined && declared.size == sizeof(uint64_t) && !declared.is_array) {
            variable->passed = add_register(reader, function, slice_of(".b64"));
            variable->passed->is_parameter = true;
        }
        *POOL_APPEND(reader->pool, *list, *count) = variable;
        scan_if(&scanner, ",");
    }
    return true;
}

static struct function *new_function(struct reader *reader, const struct symbol *symbol) {
    struct kernel *kernel = reader->kernel;
    struct function *function = POOL_NEW(reader->pool, struct function, 1);
    function->symbol = symbol;
    function->name = symbol->is_defined && symbol->kind == SYMBOL_FUNCTION
                         ? pool_format(reader->pool, "$f%zu", reader->name_count++)
                         : pool_format(reader->pool, "%.*s", SLICE(symbol->name));
    *POOL_APPEND(reader->pool, kernel->functions, kernel->function_count) = function;
    if (!read_parameters(reader, function, symbol->parameters, &function->parameters,
                         &function->parameter_count) ||
        !read_parameters(reader, function, symbol->results, &function->results, &function->result_count))
        note_obstacle(kernel, "a function takes its parameters in registers");
    if (!symbol->is_defined && !slice_among(symbol->name, "vprintf __assertfail malloc free")) {
        kernel->has_unknown_calls = true;
        note_obstacle(kernel,
                      pool_format(reader->pool, "it calls %s, whose PTX is not there", function->name));
    }
    return function;
}

static struct token meaning_of_symbol(struct reader *reader, const struct symbol *symbol) {
    struct token *meaning = &reader->meanings[symbol - reader->kernel->module->symbols];
    if (meaning->variable || meaning->function) return *meaning;
    if (symbol->kind == SYMBOL_VARIABLE) {
        meaning->variable = new_variable(reader, &symbol->variable, NULL);
        meaning->variable->is_external = !symbol->is_defined;
    } else {
        meaning->function = new_function(reader, symbol);
    }
    return *meaning;
}

// The binding of %r<100> that covers %r17.
static const struct binding *find_range(const struct reader *reader, const struct scope *scope,
                                        struct slice name) {
    for (size_t digits = 1; digits < smaller(name.length, 10); digits++) {
        size_t stem = name.length - digits;
        if (name.at[stem] < '0' || name.at[stem] > '9') break;
        const struct binding *range = names_find(&reader->names, scope, (struct slice){name.at, stem}, true);
        uint64_t number;
        if (range && slice_to_integer((struct slice){name.at + stem, digits}, &number) &&
            number < range->count)
            return range;
    }
    return NULL;
}

static struct token resolve(struct reader *reader, const struct scope *scope, struct slice word) {
    struct token token = {word};
    if (!is_word(word) || word.at[0] == '.' || (word.at[0] >= '0' && word.at[0] <= '9')) return token;
    const char *dot = memchr(word.at, '.', word.length);
    struct slice name = {word.at, dot ? (size_t)(dot - word.at) : word.length};

    struct binding *binding = NULL;
    for (; scope && !binding; scope = scope->outer) {
        binding = names_find(&reader->names, scope, name, false);
        const struct binding *range = binding ? NULL : find_range(reader, scope, name);
        if (!range) continue;
        binding = names_bind(&reader->names, scope, name);
        binding->register_type = range->register_type;
    }
    if (binding && binding->register_type.length && !binding->meaning.reg)
        binding->meaning.reg = add_register(reader, reader->function, binding->register_type);
    const struct symbol *symbol =
        binding ? NULL : module_find(reader->kernel->module, name, reader->function->symbol->unit);
    if (!binding && !symbol) return token;
    token = binding ? binding->meaning : meaning_of_symbol(reader, symbol);
    token.text = (struct slice){word.at + name.length, word.length - name.length};
    return token;
}

// Reads any number of signs and then an integer, which must be all there is.
static bool read_integer(const struct token *tokens, size_t count, int64_t *value) {
    bool is_negative = false;
    for (; count > 1 && slice_among(tokens->text, "+ -"); tokens++, count--)
        is_negative ^= slice_is(tokens->text, "-");
    uint64_t magnitude;
    if (count != 1 || !slice_to_integer(tokens->text, &magnitude)) return false;
    *value = (int64_t)(is_negative ? 0 - magnitude : magnitude);
    return true;
}

// A register or a variable, with an optional offset.
static bool read_sum(struct operand *operand, const struct token *tokens, size_t count) {
    if (count == 0 || (!tokens->reg && !tokens->variable) || tokens->text.length > 0) return false;
    if (count > 1 && !read_integer(tokens + 1, count - 1, &operand->value)) return false;
    operand->reg = tokens->reg;
    operand->variable = tokens->variable;
    return true;
}

static enum operand_kind classify(struct operand *operand) {
    const struct token *tokens = operand->tokens;
    size_t count = operand->token_count;
    if (count == 0) return OPERAND_OTHER;
    if (slice_among(tokens->text, "{ (")) return OPERAND_LIST;
    if (read_integer(tokens, count, &operand->value)) return OPERAND_INTEGER;
    if ((count == 1 || tokens->variable) && read_sum(operand, tokens, count))
        return operand->reg ? OPERAND_REGISTER : OPERAND_VARIABLE;
    if (count > 2 && slice_is(tokens->text, "[") &&
        (read_sum(operand, tokens + 1, count - 2) || read_integer(tokens + 1, count - 2, &operand->value)))
        return OPERAND_ADDRESS;
    return OPERAND_OTHER;
}

static struct statement *new_statement(struct reader *reader, enum statement_kind kind) {
    struct function *function = reader->function;
    struct statement *statement = POOL_APPEND(reader->pool, function->statements, function->statement_count);
    *POOL_APPEND(reader->pool, reader->statement_scopes, reader->scope_count) = reader->scope;
    *statement = (struct statement){kind, reader->kernel->statement_count++, .line = reader->scanner.line,
                                    .function = function};
    return statement;
}

// Reads up to and past the semicolon. Names are resolved later, when all labels are known.
static bool read_operands(struct reader *reader, struct statement *statement) {
    size_t count = 0;
    for (struct scanner ahead = reader->scanner; !slice_is(scan(&ahead), ";");)
        if (++count > MAX_TOKENS) return false;
    struct token *tokens = POOL_NEW(reader->pool, struct token, count);
    struct operand *operand = NULL;
    int depth = 0;
    for (size_t i = 0; i < count; i++) {
        tokens[i].text = scan(&reader->scanner);
        depth += slice_among(tokens[i].text, "[ { (") - slice_among(tokens[i].text, "] } )");
        if (depth == 0 && slice_is(tokens[i].text, ",") && statement->kind == STATEMENT_INSTRUCTION) {
            operand = NULL;
            continue;
        }
        if (!operand) {
            operand = POOL_APPEND(reader->pool, statement->operands, statement->operand_count);
            operand->tokens = &tokens[i];
        }
        operand->token_count++;
    }
    return depth == 0 && scan_if(&reader->scanner, ";");
}

static bool read_registers(struct reader *reader) {
    struct scanner *scanner = &reader->scanner;
    struct slice type = {scan_peek(scanner).at, 0};
    while (slice_starts_with(scan_peek(scanner), ".")) {
        scan(scanner);
        type.length = (size_t)(scanner->next - type.at);
    }
    do {
        struct slice name = scan(scanner);
        uint64_t count = 0;
        if (scan_if(scanner, "<") && !(slice_to_integer(scan(scanner), &count) && scan_if(scanner, ">")))
            return false;
        if (!is_word(name) || type.length == 0) return false;
        struct binding *binding = names_bind(&reader->names, reader->scope, name);
        binding->register_type = type;
        binding->count = count;
    } while (scan_if(scanner, ","));
    return scan_if(scanner, ";");
}

static void bind_variable(struct reader *reader, struct variable *variable) {
    names_bind(&reader->names, reader->scope, variable->declared.name)->meaning.variable = variable;
}

static bool read_variable(struct reader *reader) {
    struct declaration declared;
    if (!scan_declaration(&reader->scanner, &declared)) return false;
    struct variable *variable = new_variable(reader, &declared, reader->function);
    bind_variable(reader, variable);
    if (declared.space == SPACE_PARAMETER) {
        new_statement(reader, STATEMENT_PARAMETER)->variable = variable;
        reader->scope->has_call = true;
    }
    return scan_if(&reader->scanner, ";");
}

static bool read_label(struct reader *reader, struct slice name) {
    struct label *label = POOL_NEW(reader->pool, struct label, 1);
    label->name = pool_format(reader->pool, "$L%zu", reader->name_count++);
    names_bind(&reader->names, reader->scope, name)->meaning.label = label;
    bool names_list = slice_among(scan_peek(&reader->scanner), ".branchtargets .calltargets .callprototype");
    struct statement *statement = new_statement(reader, names_list ? STATEMENT_DIRECTIVE : STATEMENT_LABEL);
    statement->label = label;
    return !names_list || read_operands(reader, statement);
}

static bool read_instruction(struct reader *reader, struct slice first) {
    struct scanner *scanner = &reader->scanner;
    struct statement *statement = new_statement(reader, STATEMENT_INSTRUCTION);
    if (slice_is(first, "@")) {
        statement->guard_is_negated = scan_if(scanner, "!");
        statement->guard = resolve(reader, reader->scope, scan(scanner)).reg;
        if (!statement->guard) return false;
        first = scan(scanner);
    }
    if (!is_word(first) || first.at[0] == '.') return false;
    while (slice_starts_with(scan_peek(scanner), ".")) {
        struct slice modifier = scan(scanner);
        if (first.length > MAX_TOKENS) return false;
        first = slice_of(pool_format(reader->pool, "%.*s%.*s", SLICE(first), SLICE(modifier)));
    }
    const char *dot = memchr(first.at, '.', first.length);
    statement->opcode = first;
    statement->mnemonic = (struct slice){first.at, dot ? (size_t)(dot - first.at) : first.length};
    return read_operands(reader, statement);
}

static void open_scope(struct reader *reader) {
    struct scope *scope = POOL_NEW(reader->pool, struct scope, 1);
    scope->outer = reader->scope;
    reader->scope = scope;
}

static bool read_statement(struct reader *reader) {
    struct scanner *scanner = &reader->scanner;
    struct slice first = scan_peek(scanner);
    if (slice_is(first, ".pragma")) return read_operands(reader, new_statement(reader, STATEMENT_DIRECTIVE));
    if (slice_among(first, ".local .shared .param .const .global")) return read_variable(reader);
    scan(scanner);
    if (slice_is(first, ".reg")) return read_registers(reader);
    if (slice_among(first, ".loc .file")) {
        skip_line(scanner);
    } else if (slice_is(first, "{")) {
        open_scope(reader);
        new_statement(reader, STATEMENT_OPEN);
        return ++reader->depth < MAX_DEPTH;
    } else if (slice_is(first, "}")) {
        if (reader->depth-- == 0) return false;
        new_statement(reader, STATEMENT_CLOSE);
        reader->scope = reader->scope->outer;
    } else if (!slice_is(first, ";")) {
        return is_word(first) && scan_if(scanner, ":") ? read_label(reader, first)
                                                       : read_instruction(reader, first);
    }
    return true;
}

static bool writes_first_operand(const struct statement *statement) {
    const struct operand *first = operand_at(statement, 0);
    if (statement->kind != STATEMENT_INSTRUCTION || first->token_count == 0 ||
        slice_is(first->tokens->text, "["))
        return false;
    if (is_instruction(statement, "bar barrier")) return has_modifier(statement, "red");
    if (is_instruction(statement, "tcgen05")) return has_modifier(statement, "ld");
    return !is_instruction(statement, "bra brx call nanosleep stackrestore");
}

static void link_arguments(struct kernel *kernel, struct function *callee, const struct operand *list,
                           struct variable **formals, size_t formal_count) {
    size_t position = 0;
    for (size_t i = 0; i < list->token_count; i++) {
        struct variable *variable = list->tokens[i].variable;
        position += slice_is(list->tokens[i].text, ",");
        if (position >= formal_count) return;
        if (variable) {
            variable->passed = formals[position]->passed;
            variable->taker = callee;
        } else if (formals[position]->passed && (list->tokens[i].reg || is_word(list->tokens[i].text))) {
            note_obstacle(kernel, "a function takes its parameters in registers");
        }
    }
}

// call (results), function, (arguments);
static void link_call(struct kernel *kernel, struct statement *call) {
    size_t target = operand_at(call, 0)->kind == OPERAND_LIST;
    const struct operand *name = operand_at(call, target);
    struct function *callee = name->token_count == 1 ? name->tokens->function : NULL;
    if (!callee || callee->symbol->kind != SYMBOL_FUNCTION) {
        kernel->has_unknown_calls = true;
        note_obstacle(kernel, "it calls a function through a pointer");
        return;
    }
    call->callee = callee;
    if (target) link_arguments(kernel, callee, operand_at(call, 0), callee->results, callee->result_count);
    link_arguments(kernel, callee, operand_at(call, target + 1), callee->parameters, callee->parameter_count);
}

static void list_results(struct pool *pool, struct statement *statement) {
    const struct operand *first = operand_at(statement, 0);
    struct reg **result = POOL_APPEND(pool, statement->results, statement->result_count);
    for (size_t i = 0; i < first->token_count; i++) {
        if (first->tokens[i].reg) *result = first->tokens[i].reg;
        if (slice_among(first->tokens[i].text, ", |"))
            result = POOL_APPEND(pool, statement->results, statement->result_count);
    }
}

static void resolve_statement(struct reader *reader, struct statement *statement, const struct scope *scope) {
    bool is_call = is_instruction(statement, "call");
    for (size_t i = 0; i < statement->operand_count; i++) {
        struct operand *operand = &statement->operands[i];
        for (size_t j = 0; j < operand->token_count; j++) {
            operand->tokens[j] = resolve(reader, scope, operand->tokens[j].text);
            // Such a pointer would lead into the copy, and could outlive it.
            if (operand->tokens[j].function && !is_call)
                note_obstacle(reader->kernel, "it takes the address of a function");
        }
        operand->kind = classify(operand);
    }
    statement->has_result = writes_first_operand(statement);
    if (statement->has_result) list_results(reader->pool, statement);
    if (is_call) link_call(reader->kernel, statement);
}

// Resolves names, drops the braces that no longer matter, and numbers the basic blocks.
static void finish_function(struct reader *reader) {
    struct function *function = reader->function;
    size_t count = reader->scope_count;
    function->statement_count = 0;
    reader->kernel->statement_count -= count;
    reader->block++;
    for (size_t i = 0; i < count; i++) {
        const struct scope *scope = reader->statement_scopes[i];
        enum statement_kind kind = function->statements[i].kind;
        if ((kind == STATEMENT_OPEN || kind == STATEMENT_CLOSE) && !scope->has_call) continue;
        struct statement *statement = &function->statements[function->statement_count++];
        *statement = function->statements[i];
        statement->index = reader->kernel->statement_count++;
        if (statement->label) statement->label->statement = statement;
        resolve_statement(reader, statement, scope);
        reader->block += kind == STATEMENT_LABEL;
        statement->block = reader->block;
        reader->block += is_branch(statement);
    }
}

static void mark_loops(const struct function *function) {
    size_t start = SIZE_MAX; // The earliest target of the branches so far, going backwards.
    for (size_t i = function->statement_count; i-- > 0;) {
        struct statement *statement = &function->statements[i];
        const struct statement *target = branch_target(statement);
        if (target) start = smaller(start, target->index);
        if (is_instruction(statement, "brx")) start = 0;
        statement->is_in_loop = statement->index >= start;
    }
}

static void count_statements(const struct function *function) {
    size_t access_count = 0;
    size_t collective_count = 0;
    FOR_EACH_STATEMENT (statement, function) {
        statement->accesses_before = access_count;
        statement->collectives_before = collective_count;
        access_count += operand_at(statement, statement->has_result)->kind == OPERAND_ADDRESS &&
                        instruction_space(statement) != SPACE_PARAMETER;
        collective_count += is_collective(statement) || is_instruction(statement, "call");
    }
}

static const char *read_function(struct reader *reader, struct function *function) {
    const struct symbol *symbol = function->symbol;
    reader->code_bytes += symbol->body.length;
    if (reader->code_bytes > MAX_CODE_BYTES) return "it is too long";
    reader->function = function;
    reader->scanner = scanner_for(symbol->body, symbol->body_line);
    reader->names = names_for(reader->pool, symbol->body.length / 32 + function->parameter_count);
    reader->scope = NULL;
    reader->scope_count = 0;
    reader->depth = 0;
    function->first_register = reader->kernel->register_count;
    function->first_variable = reader->kernel->variable_count;
    open_scope(reader);
    for (size_t i = 0; i < function->parameter_count; i++) bind_variable(reader, function->parameters[i]);
    for (size_t i = 0; i < function->result_count; i++) bind_variable(reader, function->results[i]);
    while (scan_peek(&reader->scanner).length > 0) {
        if (!read_statement(reader))
            return pool_format(reader->pool, "its PTX is not understood at line %u", reader->scanner.line);
        if (reader->kernel->statement_count > MAX_STATEMENTS) return "it is too long";
    }
    if (reader->depth > 0) return "its PTX has unmatched braces";
    // A body may simply end, but passes expect a ret.
    const struct statement *last =
        function->statement_count ? &function->statements[function->statement_count - 1] : NULL;
    if (!last || !is_branch(last) || last->guard) {
        struct statement *added = new_statement(reader, STATEMENT_INSTRUCTION);
        added->opcode = added->mnemonic = slice_of("ret");
    }
    finish_function(reader);
    count_statements(function);
    function->end_of_registers = reader->kernel->register_count;
    function->end_of_variables = reader->kernel->variable_count;
    return NULL;
}

static void add_reference(struct pool *pool, struct reference **list, struct statement *statement,
                          unsigned element) {
    struct reference *reference = POOL_NEW(pool, struct reference, 1);
    *reference = (struct reference){*list, statement, element};
    *list = reference;
}

static void add_references(struct pool *pool, struct statement *statement) {
    if (statement->guard) add_reference(pool, &statement->guard->reads, statement, 0);
    for (size_t i = 0; i < statement->operand_count; i++) {
        const struct operand *operand = &statement->operands[i];
        bool is_written =
            i == 0 && (statement->has_result || (statement->callee && operand->kind == OPERAND_LIST));
        unsigned element = 0;
        for (size_t j = 0; j < operand->token_count; j++) {
            struct reg *reg = operand->tokens[j].reg;
            struct label *label = operand->tokens[j].label;
            element += slice_is(operand->tokens[j].text, ",");
            if (label) label->use_count++, label->last_use = statement;
            if (reg) add_reference(pool, is_written ? &reg->writes : &reg->reads, statement, element);
        }
        struct reg *passed = operand->variable ? operand->variable->passed : NULL;
        if (passed && operand->kind == OPERAND_ADDRESS)
            add_reference(pool, i == 0 ? &passed->writes : &passed->reads, statement, 0);
    }
}

// Takes away, one by one, the functions that no remaining one calls. Those in a cycle remain.
static bool is_recursive(const struct kernel *kernel) {
    FOR_EACH_IN_KERNEL (statement, kernel)
        if (statement->callee) statement->callee->call_count++;
    struct function **ready = POOL_NEW(kernel->pool, struct function *, kernel->function_count);
    size_t count = 0;
    for (size_t i = 0; i < kernel->function_count; i++)
        if (kernel->functions[i]->call_count == 0) ready[count++] = kernel->functions[i];
    for (size_t i = 0; i < count; i++)
        FOR_EACH_STATEMENT (statement, ready[i])
            if (statement->callee && --statement->callee->call_count == 0) ready[count++] = statement->callee;
    return count < kernel->function_count;
}

const char *kernel_read(struct kernel *kernel, struct pool *pool, const struct ptx_module *module,
                        const char *name) {
    *kernel = (struct kernel){pool, module};
    if (module->problem) return module->problem;
    const struct symbol *symbol = module_find(module, slice_of(name), 0);
    if (!symbol || symbol->kind != SYMBOL_KERNEL || !symbol->is_defined)
        return "it is not in its module's PTX";

    struct reader reader = {kernel, pool, POOL_NEW(pool, struct token, module->symbol_count)};
    meaning_of_symbol(&reader, symbol);
    for (size_t i = 0; i < kernel->function_count; i++) {
        struct function *function = kernel->functions[i];
        const char *problem = function->symbol->is_defined ? read_function(&reader, function) : NULL;
        if (problem) return problem;
    }
    FOR_EACH_IN_KERNEL (statement, kernel) add_references(pool, statement);
    for (size_t i = 0; i < kernel->function_count; i++) mark_loops(kernel->functions[i]);
    // The copy's frames are larger, and the program set the stack's size for the original's.
    if (is_recursive(kernel)) note_obstacle(kernel, "it is recursive");
    return NULL;
}
