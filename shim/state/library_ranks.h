// What libraries.def needs to describe the buffers of NCCL and MPI. Open MPI's handles are pointers and
// MPICH's are ints. We only hand them back to their own library, as whole words, which serves both.
#pragma once

#include "state/library_operands.h"

size_t nccl_size(struct named type);
struct named nccl_ranks(const struct library_call *call, struct named communicator);
bool nccl_is_root(const struct library_call *call, struct named communicator, struct named root);
// If `input` lies within this output, the call is in place, and leaves that part as it is.
void around(struct library_operand *output, struct named input);

// Whether a buffer is worth asking MPI about.
bool is_cudas(struct named buffer);

enum mpi_place { MPI_AT_ROOT, MPI_NOT_AT_ROOT, MPI_BETWEEN_GROUPS };
enum mpi_place mpi_place(const struct library_call *call, struct named communicator, struct named root);
// 0 for an intercommunicator.
struct named mpi_ranks(const struct library_call *call, struct named communicator);
bool mpi_is_a_source(const struct library_call *call, struct named rank);

struct library_operand *mpi_data(struct library_call *call, enum use use, struct named buffer,
                                 struct named count, struct named type);
// A buffer with a count and a displacement for each rank.
void mpi_pieces(struct library_call *call, enum use use, struct named buffer, struct named counts,
                struct named displacements, struct named type, struct named communicator);
// The message may be shorter.
void at_most(struct library_operand *operand);
