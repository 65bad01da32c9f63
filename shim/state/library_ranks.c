#include "state/library_ranks.h"

size_t nccl_size(struct named type) {
    // int8, uint8, int32, uint32, int64, uint64, float16, float32, float64, bfloat16 and the two float8s.
    static const uint8_t sizes[] = {1, 1, 4, 4, 8, 8, 2, 4, 8, 2, 1, 1};
    return (size_t)type.value < COUNT_OF(sizes) ? sizes[type.value] : 0;
}

struct named nccl_ranks(const struct library_call *call, struct named communicator) {
    int count = 0;
    ASK(call, ncclCommCount, WORD(communicator.value), WORD(&count));
    return (struct named){"nranks", count};
}

bool nccl_is_root(const struct library_call *call, struct named communicator, struct named root) {
    int rank = 0;
    return ASK(call, ncclCommUserRank, WORD(communicator.value), WORD(&rank)) && rank == root.value;
}

void around(struct library_operand *output, struct named input) {
    if (range_holds(operand_extent(output), (uintptr_t)input.value)) unordered(output);
}

bool is_cudas(struct named buffer) {
    return allocations_find((uintptr_t)buffer.value, &(struct allocation){0});
}

static bool is_one_group(const struct library_call *call, struct named communicator) {
    int is_inter = 0;
    return ASK(call, PMPI_Comm_test_inter, WORD(communicator.value), WORD(&is_inter)) && !is_inter;
}

enum mpi_place mpi_place(const struct library_call *call, struct named communicator, struct named root) {
    int rank = 0;
    if (!is_one_group(call, communicator) ||
        !ASK(call, PMPI_Comm_rank, WORD(communicator.value), WORD(&rank)))
        return MPI_BETWEEN_GROUPS;
    return rank == root.value ? MPI_AT_ROOT : MPI_NOT_AT_ROOT;
}

struct named mpi_ranks(const struct library_call *call, struct named communicator) {
    int count = 0;
    if (is_one_group(call, communicator)) ASK(call, PMPI_Comm_size, WORD(communicator.value), WORD(&count));
    return (struct named){"ranks", count};
}

// MPI_ANY_SOURCE is -1 in Open MPI and -2 in MPICH, and MPI_PROC_NULL is the other.
bool mpi_is_a_source(const struct library_call *call, struct named rank) {
    return rank.value >= 0 || rank.value == (call->copy->is_open_mpi ? -1 : -2);
}

struct library_operand *mpi_data(struct library_call *call, enum use use, struct named buffer,
                                 struct named count, struct named type) {
    int64_t start = 0;
    int64_t extent = 0;
    int64_t true_extent = 0;
    int size = 0;
    // With a count of 0 the type need not be valid, and asking about it could end the program.
    if (count.value <= 0 || !is_cudas(buffer) ||
        !ASK(call, PMPI_Type_get_extent, WORD(type.value), WORD(&start), WORD(&extent)) ||
        !ASK(call, PMPI_Type_get_true_extent, WORD(type.value), WORD(&start), WORD(&true_extent)) ||
        !ASK(call, PMPI_Type_size, WORD(type.value), WORD(&size)) || extent <= 0 || size <= 0)
        return no_operand(call);
    buffer.value += start;
    struct library_operand *operand = anywhere(array(call, use, buffer, (size_t)extent, count));
    operand->unused_end = extent - true_extent;
    operand->may_span_blocks = size != true_extent;
    return size == extent && size == true_extent ? operand : unordered(operand);
}

void mpi_pieces(struct library_call *call, enum use use, struct named buffer, struct named counts,
                struct named displacements, struct named type, struct named communicator) {
    size_t ranks = is_cudas(buffer) ? (size_t)mpi_ranks(call, communicator).value : 0;
    size_t size = call->form.integer_size;
    struct named end = {"the last displacement + its count"};
    for (size_t i = 0; i < ranks; i++) {
        int64_t count = stored_at(NUMBER((size_t)counts.value + i * size), size).value;
        int64_t start = stored_at(NUMBER((size_t)displacements.value + i * size), size).value;
        int64_t piece_end;
        if (count > 0 && !__builtin_add_overflow(start, count, &piece_end) && piece_end > end.value)
            end.value = piece_end;
    }
    unordered(mpi_data(call, use, buffer, end, type));
}

void at_most(struct library_operand *operand) {
    operand->is_upper_bound = true;
    if (operand->certain == ALL_ELEMENTS) operand->certain = THE_FIRST_ELEMENT;
}
