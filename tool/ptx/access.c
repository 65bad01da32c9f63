#include "tool/ptx/access.h"

#include "tool/ptx/statement.h"

enum { BULK_ALIGNMENT = 16, MATRIX_ROW_BYTES = 16, LARGEST_SIZE = 1 << 24 };

static uint32_t value_size(const struct statement *statement) {
    uint32_t size = type_size(instruction_type(statement));
    if (has_modifier(statement, "v2")) return 2 * size;
    if (has_modifier(statement, "v4")) return 4 * size;
    return has_modifier(statement, "v8") ? 8 * size : size;
}

static void take_size(struct access *access, const struct operand *size) {
    access->size = size->kind == OPERAND_INTEGER && size->value > 0 && size->value < LARGEST_SIZE
                       ? (uint32_t)size->value
                       : 0;
    access->size_operand = size->kind == OPERAND_REGISTER && size->reg->size == 4 ? size : NULL;
}

// cp.async [to], [from], size, source size or ignore-src, cache policy
static size_t decode_async_copy(const struct statement *statement, struct access accesses[MAX_ACCESSES]) {
    struct access *to = &accesses[0];
    struct access *from = &accesses[1];
    *to = (struct access){statement, operand_at(statement, 0), SPACE_SHARED, SITE_WRITE,
                          .is_asynchronous = true};
    take_size(to, operand_at(statement, 2));
    to->alignment = to->size;
    *from = *to;
    from->address = operand_at(statement, 1);
    from->space = SPACE_GLOBAL;
    from->action = SITE_READ;
    if (statement->operand_count <= 3U + has_modifier(statement, "L2::cache_hint")) return 2;

    const struct operand *limit = operand_at(statement, 3);
    if (limit->kind == OPERAND_INTEGER && limit->value == 0) return 1;
    if (limit->kind == OPERAND_REGISTER && limit->reg->size == 0)
        from->skipped_if = limit;
    else
        take_size(from, limit);
    if (from->size_operand) from->largest_size = to->size;
    return 2;
}

// cp.async.bulk.to.from [to], [from], size
static size_t decode_bulk_copy(const struct statement *statement, struct access accesses[MAX_ACCESSES]) {
    size_t count = 0;
    struct slice rest = statement->opcode;
    for (struct slice word = next_modifier(&rest); word.length && count < 2; word = next_modifier(&rest)) {
        if (space_named(word) == SPACE_GENERIC) continue;
        struct access *access = &accesses[count];
        *access = (struct access){statement,
                                  operand_at(statement, count),
                                  space_named(word),
                                  count ? SITE_READ : SITE_WRITE,
                                  .alignment = BULK_ALIGNMENT,
                                  .is_asynchronous = true,
                                  .must_be_made = true};
        take_size(access, operand_at(statement, 2));
        count++;
    }
    if (count > 0 && has_modifier(statement, "reduce")) {
        accesses->action = SITE_ATOMIC;
        accesses->is_strong = true;
    }
    return count;
}

struct matrix_shape {
    uint32_t m, n, k;
};

static struct matrix_shape tile_shape(const struct statement *statement) {
    static const struct {
        const char *name;
        struct matrix_shape shape;
    } shapes[] = {{"m16n16k16", {16, 16, 16}},
                  {"m8n32k16", {8, 32, 16}},
                  {"m32n8k16", {32, 8, 16}},
                  {"m16n16k8", {16, 16, 8}},
                  {"m8n8k4", {8, 8, 4}}};
    FOR_EACH_ITEM (row, shapes)
        if (has_modifier(statement, row->name)) return row->shape;
    return (struct matrix_shape){0}; // Those of elements smaller than a byte.
}

// wmma.load.a fragment, [tile], stride and wmma.store.d [tile], fragment, stride. The stride is in elements.
static void take_tile(struct access *access) {
    const struct statement *statement = access->statement;
    struct matrix_shape shape = tile_shape(statement);
    uint32_t element = has_modifier(statement, "tf32") ? 4 : type_size(instruction_type(statement));
    uint32_t rows = has_modifier(statement, "b") ? shape.k : shape.m;
    uint32_t columns = has_modifier(statement, "a") ? shape.k : shape.n;
    uint32_t lines = has_modifier(statement, "row") ? rows : columns;
    if (lines == 0 || element == 0) return;

    const struct operand *stride = operand_at(statement, 2);
    const struct statement *write = stride->reg ? only_write(stride->reg) : NULL;
    if (write && is_instruction(write, "mov") && operand_at(write, 1)->kind == OPERAND_INTEGER)
        stride = operand_at(write, 1);
    uint32_t line_bytes = rows * columns / lines * element;
    if (statement->operand_count == 2) {
        access->span = lines * line_bytes;
    } else if (stride->kind == OPERAND_INTEGER && (uint64_t)stride->value < LARGEST_SIZE / 4) {
        access->span = (lines - 1) * element * (uint32_t)stride->value + line_bytes;
    } else if (stride->reg && stride->reg->size == 4) {
        access->span = line_bytes;
        access->stride_factor = (lines - 1) * element;
        access->stride = stride;
    }
}

// Each of eight lanes gives the address of one row of a matrix.
static void take_matrix_rows(struct access *access) {
    access->size = MATRIX_ROW_BYTES;
    if (has_modifier(access->statement, "x1")) access->lane_count = 8;
    if (has_modifier(access->statement, "x2")) access->lane_count = 16;
}

static size_t decode(const struct statement *statement, struct access accesses[MAX_ACCESSES]) {
    if (is_instruction(statement, "cp")) {
        if (has_modifier(statement, "tensor prefetch mbarrier")) return 0;
        if (has_modifier(statement, "bulk")) return decode_bulk_copy(statement, accesses);
        return decode_async_copy(statement, accesses);
    }
    bool is_matrix = is_instruction(statement, "ldmatrix stmatrix wmma");
    if (!is_matrix && !is_instruction(statement, "ld ldu st atom red")) return 0;

    struct access *access = accesses;
    *access = (struct access){statement, operand_at(statement, statement->has_result),
                              instruction_space(statement), statement->has_result ? SITE_READ : SITE_WRITE};
    if (is_instruction(statement, "atom red")) access->action = SITE_ATOMIC;
    access->is_strong =
        access->action == SITE_ATOMIC || has_modifier(statement, "volatile relaxed acquire release mmio");
    access->is_asynchronous = has_modifier(statement, "async");
    access->must_be_made = is_matrix || access->is_asynchronous;
    if (!is_matrix)
        access->size = value_size(statement);
    else if (has_modifier(statement, "m8n8"))
        take_matrix_rows(access);
    else if (is_instruction(statement, "wmma"))
        take_tile(access);
    access->alignment = (uint32_t)larger(access->size, 1);
    return access->space != SPACE_PARAMETER;
}

size_t statement_accesses(const struct statement *statement, struct access accesses[MAX_ACCESSES]) {
    size_t count = decode(statement, accesses);
    for (size_t i = 0; i < count; i++)
        if (accesses[i].address->kind != OPERAND_ADDRESS) return 0;
    return count;
}

bool has_unseen_access(const struct statement *statement) {
    return is_instruction(statement, "tex tld4 suld sust sured multimem tensormap") ||
           (is_instruction(statement, "cp") && has_modifier(statement, "tensor"));
}
