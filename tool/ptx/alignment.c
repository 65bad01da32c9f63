#include "tool/ptx/alignment.h"

#include "tool/ptx/statement.h"
#include "tool/ptx/worklist.h"

enum { MOST_BITS = 5 };

// For a pointer with one root, this is about its distance from the root.
struct alignments {
    const struct origins *origins;
    uint8_t *lost_bits; // MOST_BITS less the count, by reg.index.
};

static unsigned zero_bits(int64_t value) {
    return (unsigned)__builtin_ctzll((uint64_t)value | 1U << MOST_BITS);
}

static unsigned bits_of(const struct alignments *alignments, const struct operand *operand) {
    unsigned bits = operand->reg ? MOST_BITS - alignments->lost_bits[operand->reg->index] : MOST_BITS;
    return operand->kind == OPERAND_OTHER || operand->kind == OPERAND_LIST
               ? 0
               : (unsigned)smaller(bits, zero_bits(operand->value));
}

static unsigned integer_bits(const struct alignments *alignments, const struct operand *operand) {
    return class_of(alignments->origins->classes, operand) == CLASS_INTEGER ? bits_of(alignments, operand)
                                                                            : 0;
}

static unsigned bits_of_result(const struct alignments *alignments, const struct statement *statement,
                               unsigned element) {
    struct derivation derivation = derivation_of(alignments->origins, statement, element);
    if (derivation.kind == DERIVED_PARAMETER) return MOST_BITS;
    if (derivation.has_step)
        return (unsigned)smaller(bits_of(alignments, &derivation.sources[0]), zero_bits(derivation.step));
    if (!result_register(statement) || !has_integer_type(statement) ||
        has_modifier(statement, "hi sat f16 bf16 f32 f64"))
        return 0;

    unsigned bits[3];
    for (size_t i = 0; i < COUNT_OF(bits); i++) {
        const struct operand *operand = operand_at(statement, i + 1);
        bool is_pointer = derivation.kind == DERIVED_COPY && operand->tokens == derivation.sources[0].tokens;
        bits[i] = is_pointer ? bits_of(alignments, operand) : integer_bits(alignments, operand);
    }
    if (is_instruction(statement, "add sub")) return (unsigned)smaller(bits[0], bits[1]);
    if (is_instruction(statement, "mad")) return (unsigned)smaller(bits[0] + bits[1], bits[2]);
    if (derivation.class != CLASS_INTEGER) return 0;
    if (is_instruction(statement, "mov cvt neg")) return bits[0];
    if (is_instruction(statement, "or xor selp min max")) return (unsigned)smaller(bits[0], bits[1]);
    if (is_instruction(statement, "and")) return (unsigned)larger(bits[0], bits[1]);
    if (is_instruction(statement, "mul")) return bits[0] + bits[1];
    const struct operand *shift = operand_at(statement, 2);
    if (!is_instruction(statement, "shl")) return 0;
    return bits[0] +
           (shift->kind == OPERAND_INTEGER ? (unsigned)smaller((uint64_t)shift->value, MOST_BITS) : 0);
}

struct alignments *find_alignments(const struct origins *origins) {
    const struct kernel *kernel = origins->kernel;
    struct alignments *alignments = POOL_NEW(kernel->pool, struct alignments, 1);
    *alignments = (struct alignments){origins, POOL_NEW(kernel->pool, uint8_t, kernel->register_count)};
    struct worklist list = worklist_full(kernel);
    for (const struct statement *statement; (statement = worklist_take(&list));) {
        for (unsigned element = written_count(statement); element-- > 0;) {
            const struct reg *reg = written_register(statement, element);
            uint8_t lost =
                (uint8_t)(MOST_BITS - smaller(bits_of_result(alignments, statement, element), MOST_BITS));
            if (!reg || lost <= alignments->lost_bits[reg->index]) continue;
            alignments->lost_bits[reg->index] = lost;
            worklist_add_all(&list, reg->reads);
        }
    }
    return alignments;
}

bool is_aligned_with_root(const struct alignments *alignments, const struct operand *address,
                          uint32_t alignment) {
    return provenance_of(alignments->origins, address).kind == PROVENANCE_STATIC &&
           bits_of(alignments, address) >= zero_bits(alignment);
}

bool is_always_aligned(const struct alignments *alignments, const struct access *access) {
    const struct root *root = provenance_of_access(alignments->origins, access).root;
    return access->alignment <= 1 ||
           (root && root->variable && root->variable->declared.alignment >= access->alignment &&
            is_aligned_with_root(alignments, access->address, access->alignment));
}
