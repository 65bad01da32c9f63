#include "tool/ptx/derivation.h"

#include "tool/ptx/statement.h"

// A mask that clears no more low bits than this aligns a pointer. One that keeps no more cannot leave a
// pointer.
enum { LARGEST_ALIGNMENT = 4096, LARGEST_INTEGER_MASK = INT32_MAX, LONGEST_CHAIN = 8, DEEPEST_SUM = 5 };

static struct reg *passed_register(const struct operand *address) {
    return address->kind == OPERAND_ADDRESS && address->variable ? address->variable->passed : NULL;
}

unsigned written_count(const struct statement *statement) {
    return statement->has_result ? (unsigned)statement->result_count
                                 : passed_register(operand_at(statement, 0)) != NULL;
}

struct reg *written_register(const struct statement *statement, unsigned element) {
    if (!statement->has_result) return passed_register(operand_at(statement, 0));
    return element < statement->result_count ? statement->results[element] : NULL;
}

enum value_class class_of(const enum value_class *classes, const struct operand *operand) {
    if (operand->variable) return CLASS_POINTER;
    return operand->reg ? classes[operand->reg->index] : CLASS_INTEGER;
}

static enum value_class higher(enum value_class a, enum value_class b) { return a > b ? a : b; }

// The statement in hand, with its first two sources.
struct inputs {
    const enum value_class *classes;
    const struct statement *statement;
    const struct operand *a, *b;
    enum value_class class_a, class_b;
    bool is_wide; // The result has 64 bits.
};

static const struct derivation integer = {DERIVED_NOTHING, CLASS_INTEGER};
static const struct derivation mixed = {DERIVED_NOTHING, CLASS_MIXED};
static const struct derivation loaded = {DERIVED_LOADED, CLASS_POSSIBLE_POINTER};

static struct derivation copy_of(const struct inputs *in, const struct operand *source) {
    enum value_class class = class_of(in->classes, source);
    if (class == CLASS_INTEGER || is_mixed(class)) return (struct derivation){DERIVED_NOTHING, class};
    return (struct derivation){DERIVED_COPY, class, {*source}};
}

static struct derivation stepped(struct derivation copy, const struct operand *step, bool is_subtracted) {
    copy.has_step = !step || step->kind == OPERAND_INTEGER;
    if (step) copy.step = (int64_t)(is_subtracted ? 0 - (uint64_t)step->value : (uint64_t)step->value);
    return copy;
}

// The result is a pointer or an integer, and only its value can tell which.
static struct derivation guess(const struct inputs *in) {
    if (higher(in->class_a, in->class_b) == CLASS_INTEGER) return integer;
    return in->is_wide ? (struct derivation){DERIVED_GUESSED, CLASS_POSSIBLE_POINTER} : mixed;
}

// nvcc often takes a parameter's address first, and loads through that.
static const struct variable *parameter_at(const struct operand *address, int64_t *offset) {
    uint64_t sum = 0;
    for (int steps = 0; steps < LONGEST_CHAIN; steps++) {
        sum += (uint64_t)address->value;
        *offset = (int64_t)sum;
        if (address->variable) return address->variable;
        const struct statement *write = address->reg ? only_write(address->reg) : NULL;
        if (!write || !is_instruction(write, "mov add")) return NULL;
        if (is_instruction(write, "add") && operand_at(write, 2)->kind != OPERAND_INTEGER) return NULL;
        sum += (uint64_t)operand_at(write, 2)->value;
        address = operand_at(write, 1);
    }
    return NULL;
}

static struct derivation derive_load(const struct inputs *in, unsigned element) {
    if (!in->is_wide || type_size(instruction_type(in->statement)) != sizeof(uint64_t)) return integer;
    if (instruction_space(in->statement) != SPACE_PARAMETER) return loaded;
    struct reg *passed = passed_register(in->a);
    if (passed) return stepped(copy_of(in, &(struct operand){OPERAND_REGISTER, passed}), NULL, false);

    int64_t offset;
    const struct variable *parameter = parameter_at(in->a, &offset);
    if (!parameter || parameter->kernel_parameter < 0 || offset < 0 || offset > MAX_PARAMETER_BYTES)
        return loaded;
    offset += (int64_t)(element * sizeof(uint64_t));
    if (offset % 8 != 0 || (uint64_t)offset + 8 > smaller(parameter->declared.size, MAX_PARAMETER_BYTES))
        return loaded;
    return (struct derivation){DERIVED_PARAMETER,
                               parameter->declared.is_pointer ? CLASS_POINTER : CLASS_POSSIBLE_POINTER,
                               .parameter = parameter, .step = offset};
}

static struct derivation derive_sum(const struct inputs *in) {
    enum value_class high = higher(in->class_a, in->class_b);
    if (in->class_a == in->class_b && high == CLASS_POINTER) return mixed;
    if (in->class_a == in->class_b && high == CLASS_POSSIBLE_POINTER)
        return (struct derivation){DERIVED_SUM, high, {*in->a, *in->b}, .displaces = true};
    const struct operand *other = in->class_a == high ? in->b : in->a;
    struct derivation sum = stepped(copy_of(in, in->class_a == high ? in->a : in->b), other, false);
    sum.displaces = class_of(in->classes, other) != CLASS_INTEGER;
    return sum;
}

// NOLINTNEXTLINE(misc-no-recursion)
static bool is_sum_of_parameters(const enum value_class *classes, const struct operand *operand, int depth) {
    enum value_class class = class_of(classes, operand);
    if (class == CLASS_INTEGER || class == CLASS_DIFFERENCE) return true;
    const struct statement *write = class == CLASS_POSSIBLE_POINTER ? only_write(operand->reg) : NULL;
    if (!write || depth == DEEPEST_SUM) return false;
    if (is_instruction(write, "ld")) {
        struct inputs load = {classes, write, operand_at(write, 1), .is_wide = true};
        return derive_load(&load, operand->reg->writes->element).kind == DERIVED_PARAMETER;
    }
    return is_instruction(write, "mov add sub") && operand_at(write, 1)->kind != OPERAND_LIST &&
           is_sum_of_parameters(classes, operand_at(write, 1), depth + 1) &&
           is_sum_of_parameters(classes, operand_at(write, 2), depth + 1);
}

static struct derivation derive_difference(const struct inputs *in) {
    if (in->class_b == CLASS_INTEGER) return stepped(copy_of(in, in->a), in->b, true);
    bool is_offset =
        is_sum_of_parameters(in->classes, in->a, 0) && is_sum_of_parameters(in->classes, in->b, 0);
    return is_offset ? (struct derivation){DERIVED_NOTHING, CLASS_DIFFERENCE} : mixed;
}

static struct derivation derive_mask(const struct inputs *in) {
    if (in->b->kind != OPERAND_INTEGER) return guess(in);
    int64_t mask = in->is_wide ? in->b->value : (int32_t)in->b->value;
    if (mask < 0 && mask >= -LARGEST_ALIGNMENT) return copy_of(in, in->a);
    return mask >= 0 && mask <= LARGEST_INTEGER_MASK ? integer : guess(in);
}

static struct derivation derive_conversion(const struct inputs *in) {
    struct derivation converted = {
        DERIVED_CONVERTED, higher(in->class_a, CLASS_POINTER), {*in->a}, .has_step = true};
    bool is_global =
        !has_modifier(in->statement, "shared shared::cta shared::cluster local param param::entry");
    if (is_instruction(in->statement, "cvt")) {
        bool is_plain = slice_among(in->statement->opcode, "cvt.u64.u32 cvt.u32.u64");
        if (!is_plain || in->class_a < CLASS_POINTER) return integer;
    } else if (is_global && is_instruction(in->statement, "cvta")) {
        converted.kind = in->class_a == CLASS_INTEGER ? DERIVED_GUESSED : DERIVED_COPY;
    }
    if (is_mixed(in->class_a)) return mixed;
    if (converted.kind == DERIVED_CONVERTED && in->class_a == CLASS_INTEGER) converted.kind = DERIVED_NOTHING;
    return converted;
}

static struct derivation derive_bitwise(const struct inputs *in) {
    enum value_class high = higher(in->class_a, in->class_b);
    bool has_integer = in->class_a == CLASS_INTEGER || in->class_b == CLASS_INTEGER;
    // A 32-bit xor is a swizzle of a shared address. A 64-bit one may turn one pointer into another.
    if (has_integer &&
        (is_instruction(in->statement, "or") || (is_instruction(in->statement, "xor") && !in->is_wide)))
        return copy_of(in, in->class_a == high ? in->a : in->b);
    return high == CLASS_INTEGER ? integer : mixed;
}

static struct derivation derive_arithmetic(const struct inputs *in) {
    const struct statement *statement = in->statement;
    if (is_instruction(statement, "add")) return derive_sum(in);
    if (is_instruction(statement, "mad") && !has_modifier(statement, "hi"))
        return copy_of(in, operand_at(statement, 3));
    if (is_instruction(statement, "sub")) return derive_difference(in);
    if (is_instruction(statement, "and")) return derive_mask(in);
    if (is_instruction(statement, "or xor neg not")) return derive_bitwise(in);
    if (is_instruction(statement, "min max slct")) return guess(in);
    if (is_instruction(statement, "cvt cvta mapa")) return derive_conversion(in);
    enum value_class high = higher(in->class_a, in->class_b);
    if (!is_instruction(statement, "selp") || high == CLASS_INTEGER) return integer;
    if (high == CLASS_DIFFERENCE) return (struct derivation){DERIVED_NOTHING, high};
    if (is_mixed(in->class_a) || is_mixed(in->class_b)) return mixed;
    return (struct derivation){DERIVED_SELECTED, high, {*in->a, *in->b}};
}

struct derivation derive(const enum value_class *classes, const struct statement *statement,
                         unsigned element) {
    const struct reg *result = written_register(statement, element);
    if (!result || (result->size != 4 && result->size != 8) || !has_integer_type(statement)) return integer;
    const struct operand *a = operand_at(statement, 1);
    const struct operand *b = operand_at(statement, 2);
    struct inputs in = {classes,          statement, a, b, class_of(classes, a), class_of(classes, b),
                        result->size == 8};
    if (is_instruction(statement, "ld ldu atom")) return derive_load(&in, element);
    if (!result->is_parameter && !result_register(statement)) return integer;
    if (!is_instruction(statement, "mov st")) return derive_arithmetic(&in);
    if (a->kind == OPERAND_LIST) return in.is_wide ? loaded : integer;
    return stepped(copy_of(&in, a), NULL, false);
}
