// Tries each MPI routine in the table on two ranks, in managed memory, which any MPI can use. Buffers are
// exactly as large as the MPI standard says, and then each is one element short. It prints what went wrong.
#include "cudaguard.h"
#include "device.h"

#include <mpi.h>
#include <stdbool.h>

enum { RANKS = 2, GAP = 3, ROOM = 4096, CASES = 18 };
#define WORLD MPI_COMM_WORLD

static int rank;
static MPI_Request request;

// A call in its blocking form, or in the other.
#define EITHER(blocking, immediate, ...)                                                                     \
    (at_once ? (immediate(__VA_ARGS__, WORLD, &request), MPI_Wait(&request, MPI_STATUS_IGNORE))              \
             : blocking(__VA_ARGS__, WORLD))

struct elements {
    int sent, received; // That this rank's buffers must hold.
};

static void receive(bool at_once, void *in, int n, MPI_Datatype type) {
    MPI_Barrier(WORLD);
    if (!at_once) {
        MPI_Recv(in, n, type, MPI_ANY_SOURCE, 0, WORLD, MPI_STATUS_IGNORE);
        return;
    }
    MPI_Irecv(in, n, type, 0, 0, WORLD, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
}

static struct elements point_to_point(int which, bool at_once, void *out, void *in, int n,
                                      MPI_Datatype type) {
    if (rank == 1 && which == 3) {
        MPI_Irecv(in, n, type, 0, 0, WORLD, &request);
        MPI_Barrier(WORLD);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
    } else if (rank == 1) {
        receive(at_once, in, n, type);
    } else {
        MPI_Barrier(WORLD);
        if (which == 0) EITHER(MPI_Send, MPI_Isend, out, n, type, 1, 0);
        if (which == 1) EITHER(MPI_Ssend, MPI_Issend, out, n, type, 1, 0);
        if (which == 2) EITHER(MPI_Bsend, MPI_Ibsend, out, n, type, 1, 0);
        if (which == 3) EITHER(MPI_Rsend, MPI_Irsend, out, n, type, 1, 0);
    }
    return (struct elements){rank ? 0 : n, rank ? n : 0};
}

static struct elements exchange(int which, bool at_once, void *out, void *in, int n, MPI_Datatype type) {
    const int counts[RANKS] = {n, n};
    const int places[RANKS] = {n + GAP, 0};
    int all = RANKS * n;
    int root = rank == 0;
    // clang-format off
    switch (which) {
    case 4: MPI_Sendrecv(out, n, type, 1 - rank, 0, in, n, type, 1 - rank, 0, WORLD, MPI_STATUS_IGNORE); return (struct elements){n, n};
    case 5: EITHER(MPI_Bcast, MPI_Ibcast, in, n, type, 0); return (struct elements){0, n};
    case 6: EITHER(MPI_Gather, MPI_Igather, out, n, type, in, n, type, 0); return (struct elements){n, root * all};
    case 7: EITHER(MPI_Scatter, MPI_Iscatter, out, n, type, in, n, type, 0); return (struct elements){root * all, n};
    case 8: EITHER(MPI_Allgather, MPI_Iallgather, out, n, type, in, n, type); return (struct elements){n, all};
    case 9: EITHER(MPI_Alltoall, MPI_Ialltoall, out, n, type, in, n, type); return (struct elements){all, all};
    case 10: EITHER(MPI_Gatherv, MPI_Igatherv, out, n, type, in, counts, places, type, 0); return (struct elements){n, root * (all + GAP)};
    case 11: EITHER(MPI_Scatterv, MPI_Iscatterv, out, counts, places, type, in, n, type, 0); return (struct elements){root * (all + GAP), n};
    case 12: EITHER(MPI_Allgatherv, MPI_Iallgatherv, out, n, type, in, counts, places, type); return (struct elements){n, all + GAP};
    case 13: EITHER(MPI_Alltoallv, MPI_Ialltoallv, out, counts, places, type, in, counts, places, type); return (struct elements){all + GAP, all + GAP};
    case 14: EITHER(MPI_Reduce, MPI_Ireduce, out, in, n, type, MPI_MAX, 0); return (struct elements){n, root * n};
    case 15: EITHER(MPI_Allreduce, MPI_Iallreduce, out, in, n, type, MPI_MAX); return (struct elements){n, n};
    case 16: EITHER(MPI_Scan, MPI_Iscan, out, in, n, type, MPI_MAX); return (struct elements){n, n};
    case 17: EITHER(MPI_Reduce_scatter_block, MPI_Ireduce_scatter_block, out, in, n, type, MPI_MAX); return (struct elements){all, n};
    default: return point_to_point(which, at_once, out, in, n, type);
    }
    // clang-format on
}

static char *managed_block(void) {
    CUdeviceptr block;
    REQUIRE(cuMemAllocManaged(&block, ROOM, CU_MEM_ATTACH_GLOBAL) == 0);
    return (char *)block;
}

// A piece of a block stands for a shorter one, so that MPI does no harm. An unused buffer has a single byte.
static void take_piece(void *block, int elements, int size) {
    cudaguard_pool_take(block, elements > 0 ? (size_t)(elements * size) : 1, 0);
}

static void sweep_case(int which, bool at_once, char *out, char *in, int n, MPI_Datatype type) {
    int size;
    MPI_Type_size(type, &size);
    struct elements exact = exchange(which, at_once, out, in, n, type);
    for (int lacking = 0; lacking < 3; lacking++) {
        take_piece(out, exact.sent - (lacking == 1), size);
        take_piece(in, exact.received - (lacking == 2), size);
        cudaguard_begin_test(NULL);
        exchange(which, at_once, out, in, n, type);
        int found = cudaguard_end_test();
        if (found != ((lacking == 1 && exact.sent) || (lacking == 2 && exact.received)))
            printf("case %d, rank %d, form %d, lacking %d: %d findings\n", which, rank, at_once, lacking,
                   found);
        cudaguard_pool_give_back(out);
        cudaguard_pool_give_back(in);
    }
}

static void use_other_types(char *out, char *in) {
    MPI_Datatype column;
    MPI_Type_vector(4, 1, 8, MPI_INT, &column);
    MPI_Type_commit(&column);
    take_piece(out, 3 * 8 + 1, sizeof(int));
    take_piece(in, 4, sizeof(int));
    cudaguard_begin_test(NULL);
    MPI_Sendrecv(out, 1, column, rank, 0, in, 4, MPI_INT, rank, 0, WORLD, MPI_STATUS_IGNORE);
    MPI_Sendrecv(out, ROOM, MPI_INT, MPI_PROC_NULL, 0, in, ROOM, MPI_INT, MPI_PROC_NULL, 0, WORLD,
                 MPI_STATUS_IGNORE);
    MPI_Allgather(MPI_IN_PLACE, 0, MPI_DATATYPE_NULL, in, 2, MPI_INT, WORLD);
    if (cudaguard_end_test()) puts("a finding with other types");
}

// The receive never matches, so an MPI that knows nothing of CUDA leaves the buffer alone.
static void receive_after_set(bool waits) {
    CUstream stream;
    void *block = device_block(ROOM);
    REQUIRE(cuStreamCreate(&stream, 0) == 0 && cuMemsetD8Async((CUdeviceptr)block, 0, ROOM, stream) == 0);
    if (waits) cuStreamSynchronize(stream);
    if (waits) cuMemsetD8((CUdeviceptr)block, 0, ROOM);
    cudaguard_begin_test(NULL);
    MPI_Irecv(block, ROOM, MPI_BYTE, rank, 1, WORLD, &request); // races
    MPI_Cancel(&request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    cuStreamSynchronize(stream);
    if (cudaguard_end_test() != !waits) printf("wrong about the race, with waits = %d\n", waits);
}

int main(void) {
    static char for_buffered_sends[1 << 16];
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(WORLD, &rank);
    MPI_Buffer_attach(for_buffered_sends, sizeof for_buffered_sends);
    start_device();
    char *out = managed_block();
    char *in = managed_block();
    const MPI_Datatype types[] = {MPI_SHORT, MPI_FLOAT, MPI_DOUBLE};
    for (int turn = 0; turn < 2 * CASES; turn++)
        sweep_case(turn / 2, turn % 2, out, in, 2 + turn * 37 % 101, types[turn % 3]);
    use_other_types(out, in);
    receive_after_set(true);
    receive_after_set(false);
    puts("done");
    MPI_Finalize();
}
