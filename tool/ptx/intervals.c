#include "tool/ptx/intervals.h"

#include "tool/ptx/statement.h"
#include "tool/ptx/worklist.h"

enum { MOST_THREADS = 1024, WARP_SIZE = 32 };
enum { MOST_CHANGES = 8 }; // A register whose interval keeps growing, as in a loop, becomes unknown.

// For a pointer with one root, these are about its distance from the root.
struct intervals {
    const struct origins *origins;
    struct interval *registers; // These two by reg.index.
    uint8_t *change_counts;     // 0 while no write has been seen.
    int64_t most_threads;       // In a block.
};

static const struct interval unknown;

static struct interval between(int64_t low, int64_t high) {
    return low >= INT32_MIN && high <= INT32_MAX ? (struct interval){true, low, high} : unknown;
}

static bool is_natural(struct interval a) { return a.is_known && a.low >= 0; }

static int64_t least(int64_t a, int64_t b) { return a < b ? a : b; }
static int64_t greatest(int64_t a, int64_t b) { return a > b ? a : b; }

static struct interval either(struct interval a, struct interval b) {
    return a.is_known && b.is_known ? between(least(a.low, b.low), greatest(a.high, b.high)) : unknown;
}

static struct interval sum(struct interval a, struct interval b) {
    return a.is_known && b.is_known ? between(a.low + b.low, a.high + b.high) : unknown;
}

static struct interval product(struct interval a, struct interval b) {
    if (!is_natural(a) || !b.is_known) return unknown;
    return between(b.low * (b.low < 0 ? a.high : a.low), b.high * (b.high < 0 ? a.low : a.high));
}

static struct interval negated(struct interval a) { return a.is_known ? between(-a.high, -a.low) : unknown; }

struct interval offsets_of(const struct intervals *intervals, const struct operand *address) {
    struct interval offset = between(address->value, address->value);
    if (address->reg) return sum(intervals->registers[address->reg->index], offset);
    return address->variable ? offset : unknown;
}

static struct interval integer_at(const struct intervals *intervals, const struct statement *statement,
                                  size_t index) {
    const struct operand *operand = operand_at(statement, index);
    if (operand->kind == OPERAND_INTEGER) return between(operand->value, operand->value);
    if (operand->kind == OPERAND_REGISTER && class_of(intervals->origins->classes, operand) == CLASS_INTEGER)
        return intervals->registers[operand->reg->index];
    if (operand->token_count != 1) return unknown;
    if (slice_is(operand->tokens->text, "%laneid")) return between(0, WARP_SIZE - 1);
    return slice_among(operand->tokens->text, "%tid.x %tid.y %tid.z")
               ? between(0, intervals->most_threads - 1)
               : unknown;
}

// Of the instructions that keep a number between 0 and some limit.
static struct interval limited_result(const struct statement *statement, struct interval a,
                                      struct interval b) {
    struct slice type = instruction_type(statement);
    bool is_unsigned = slice_starts_with(type, "u");
    bool are_natural = is_natural(a) && is_natural(b);
    if (is_instruction(statement, "ld") && slice_among(type, "u8 u16"))
        return between(0, slice_is(type, "u8") ? UINT8_MAX : UINT16_MAX);
    if (is_instruction(statement, "and") ||
        (is_instruction(statement, "min") && (is_unsigned || are_natural)))
        return between(0, least(is_natural(a) ? a.high : INT64_MAX, is_natural(b) ? b.high : INT64_MAX));
    if (is_instruction(statement, "or xor") && are_natural) {
        int64_t all_bits = (int64_t)(UINT64_MAX >> __builtin_clzll((uint64_t)(a.high | b.high | 1)));
        return between(0, least(all_bits, a.high + b.high));
    }
    if (is_instruction(statement, "rem") && (is_unsigned || are_natural) && is_natural(b) && b.low > 0)
        return between(0, b.high - 1);
    if (!is_instruction(statement, "shr") || !is_natural(b) || b.high >= 32) return unknown;
    if (is_natural(a)) return between(a.low >> b.high, a.high >> b.low);
    return slice_is(type, "u32") ? between(0, UINT32_MAX >> b.low) : unknown;
}

static struct interval integer_result(const struct intervals *intervals, const struct statement *statement) {
    struct interval a = integer_at(intervals, statement, 1);
    struct interval b = integer_at(intervals, statement, 2);
    if (is_instruction(statement, "mov")) return a;
    if (is_instruction(statement, "add")) return sum(a, b);
    if (is_instruction(statement, "sub")) return sum(a, negated(b));
    if (is_instruction(statement, "selp")) return either(a, b);
    if (is_instruction(statement, "cvt"))
        return is_natural(a) && !has_modifier(statement, "s8 u8 s16") &&
                       (a.high <= INT16_MAX || !has_modifier(statement, "u16"))
                   ? a
                   : unknown;
    if (is_instruction(statement, "shl"))
        return is_natural(b) && b.high < 31 ? product(a, between(INT64_C(1) << b.low, INT64_C(1) << b.high))
                                            : unknown;
    if (!is_instruction(statement, "mul mad")) return limited_result(statement, a, b);
    if (has_modifier(statement, "wide") && !is_natural(b)) return unknown;
    return is_instruction(statement, "mul") ? product(a, b)
                                            : sum(product(a, b), integer_at(intervals, statement, 3));
}

static struct interval pointer_result(const struct intervals *intervals, const struct statement *statement) {
    if (intervals->origins->object_roots[statement->index]) return between(0, 0);
    struct derivation derivation = derivation_of(intervals->origins, statement, 0);
    struct interval source = offsets_of(intervals, &derivation.sources[0]);
    if (derivation.kind != DERIVED_COPY && derivation.kind != DERIVED_CONVERTED) return unknown;
    if (derivation.has_step) return sum(source, between(derivation.step, derivation.step));
    struct interval a = integer_at(intervals, statement, 1);
    struct interval b = integer_at(intervals, statement, 2);
    if (is_instruction(statement, "add")) return sum(source, a.is_known ? a : b);
    if (is_instruction(statement, "sub")) return sum(source, negated(b));
    return is_instruction(statement, "mad") && is_natural(b) ? sum(source, product(a, b)) : unknown;
}

static struct interval result_of(const struct intervals *intervals, const struct statement *statement,
                                 const struct reg *reg) {
    if (reg != result_register(statement) || reg->size < 2 || !has_integer_type(statement) ||
        has_modifier(statement, "hi sat f16 bf16 f32 f64"))
        return unknown;
    if (intervals->origins->registers[reg->index].kind == PROVENANCE_STATIC)
        return pointer_result(intervals, statement);
    if (intervals->origins->classes[reg->index] != CLASS_INTEGER) return unknown;
    struct interval result = integer_result(intervals, statement);
    return reg->size == 2 && (result.low < 0 || result.high > INT16_MAX) ? unknown : result;
}

// The driver refuses a launch with more threads than .maxntid or .reqntid allows in all.
static int64_t most_threads_of(const struct function *kernel) {
    struct scanner scanner = scanner_for(kernel->symbol->directives, 0);
    for (struct slice token = scan(&scanner); token.length; token = scan(&scanner)) {
        if (!slice_among(token, ".maxntid .reqntid")) continue;
        uint64_t threads = 1;
        uint64_t extent;
        do {
            if (!slice_to_integer(scan(&scanner), &extent) || extent == 0) return MOST_THREADS;
            threads = smaller(threads * smaller(extent, MOST_THREADS), MOST_THREADS);
        } while (scan_if(&scanner, ","));
        return (int64_t)threads;
    }
    return MOST_THREADS;
}

// A register is unknown until its first write has been seen. So one that is read earlier in the text than
// that, as around a loop, makes what follows from it unknown too.
struct intervals *find_intervals(const struct origins *origins) {
    const struct kernel *kernel = origins->kernel;
    struct intervals *intervals = POOL_NEW(kernel->pool, struct intervals, 1);
    *intervals = (struct intervals){origins, POOL_NEW(kernel->pool, struct interval, kernel->register_count),
                                    POOL_NEW(kernel->pool, uint8_t, kernel->register_count),
                                    most_threads_of(kernel->functions[0])};
    struct worklist list = worklist_full(kernel);
    for (const struct statement *statement; (statement = worklist_take(&list));) {
        for (unsigned element = written_count(statement); element-- > 0;) {
            const struct reg *reg = written_register(statement, element);
            if (!reg) continue;
            struct interval *known = &intervals->registers[reg->index];
            uint8_t *changes = &intervals->change_counts[reg->index];
            struct interval next = result_of(intervals, statement, reg);
            if (*changes) next = either(*known, next);
            if (*changes && next.is_known == known->is_known && next.low == known->low &&
                next.high == known->high)
                continue;
            *known = ++*changes > MOST_CHANGES ? unknown : next;
            worklist_add_all(&list, reg->reads);
        }
    }
    return intervals;
}
