// cuFFT's plans, cuRAND's generators and cuSPARSE's solvers. The libraries cannot be asked about them, so we
// keep what the program's calls said. A handle without a record is not checked. Thread-safe.
#pragma once

#include "state/library_operands.h"

void record_stream(const struct library_call *call, struct named handle, struct named stream);
void set_work_area(const struct library_call *call, struct named handle, struct named area);
void forget_handle(const struct library_call *call, struct named handle);

// `out` is where the call has stored the new handle.
void record_generator(const struct library_call *call, struct named out, enum space space);
void generate(struct library_call *call, struct named generator, struct library_operand *output);

void record_solver(const struct library_call *call, struct named solver, struct named work_size);
void solver_workspace(struct library_call *call, struct named solver);

// The cudaDataType of the input, and of the output.
struct fft_types {
    int64_t of[2];
};
struct fft_types fft_types(struct named transform);

struct fft_layout {
    int64_t embed; // The address of the array, or 0.
    int64_t stride, distance;
};

// Returns the handle that the call has stored at `out`.
struct named fft_new_plan(const struct library_call *call, struct named out);
// Dimensions past the last are 0.
void fft_plan_simple(const struct library_call *call, struct named plan, struct named transform,
                     int64_t batch, const int64_t sizes[3]);
void fft_plan_many(const struct library_call *call, struct named plan, struct fft_types types, int64_t batch,
                   size_t index_size, int64_t rank, int64_t sizes, const struct fft_layout layouts[2]);
void fft_transform(struct library_call *call, struct named plan, struct named input, struct named output);
