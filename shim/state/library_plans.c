#include "state/library_plans.h"

#include "base/arena.h"
#include "base/lock.h"

#include <library_types.h>

enum { MOST_DIMENSIONS = 3 };

// One transform's input or output, in elements.
struct fft_side {
    size_t element_size;
    int64_t span, distance;
    bool is_dense;
};

struct record {
    struct range key;
    const struct library_copy *copy;
    uintptr_t handle, stream;
    enum space space; // Of a generator's output.
    struct fft_side sides[2];
    int64_t batch; // 0 until the plan is made.
    uintptr_t work_area;
    int64_t work_size; // A solver's. cuFFT can be asked.
};

static struct range_map records;
static struct recycler recycler = {.record_size = sizeof(struct record)};

static struct range key_of(const struct library_call *call, struct named handle) {
    return range_at(hash_word(hash_word(0, (uintptr_t)call->copy), (uint64_t)handle.value) >> 1);
}

static struct record *find(const struct library_call *call, struct named handle) {
    struct record *record = range_map_find(&records, key_of(call, handle));
    return record && record->copy == call->copy && record->handle == (uintptr_t)handle.value ? record : NULL;
}

static bool copy_record(const struct library_call *call, struct named handle, struct record *copy) {
    HOLD(LOCK_LIBRARIES);
    const struct record *record = find(call, handle);
    if (record) *copy = *record;
    return record != NULL;
}

void forget_handle(const struct library_call *call, struct named handle) {
    HOLD(LOCK_LIBRARIES);
    struct record *record = find(call, handle);
    if (!record) return;
    range_map_remove(&records, record);
    recycler_give(&recycler, record);
}

static void add_record(const struct library_call *call, struct named handle, enum space space) {
    forget_handle(call, handle);
    HOLD(LOCK_LIBRARIES);
    struct record *record = recycler_take(&recycler);
    if (!record) return;
    *record = (struct record){key_of(call, handle), call->copy, (uintptr_t)handle.value, .space = space};
    if (!range_map_insert(&records, record)) recycler_give(&recycler, record);
}

void record_stream(const struct library_call *call, struct named handle, struct named stream) {
    HOLD(LOCK_LIBRARIES);
    struct record *record = find(call, handle);
    if (record) record->stream = (uintptr_t)stream.value;
}

void set_work_area(const struct library_call *call, struct named handle, struct named area) {
    HOLD(LOCK_LIBRARIES);
    struct record *record = find(call, handle);
    if (record) record->work_area = (uintptr_t)area.value;
}

void record_solver(const struct library_call *call, struct named solver, struct named work_size) {
    add_record(call, solver, SPACE_DEVICE);
    HOLD(LOCK_LIBRARIES);
    struct record *record = find(call, solver);
    if (record) record->work_size = work_size.value;
}

void solver_workspace(struct library_call *call, struct named solver) {
    struct record record;
    if (copy_record(call, solver, &record))
        workspace_of(call, (struct named){"the analysis's externalBuffer", (int64_t)record.work_area},
                     (struct named){"bufferSize", record.work_size});
}

void record_generator(const struct library_call *call, struct named out, enum space space) {
    add_record(call, stored_at(out, sizeof(void *)), space);
}

void generate(struct library_call *call, struct named generator, struct library_operand *output) {
    struct record record = {.space = SPACE_ANY};
    if (copy_record(call, generator, &record)) set_stream(call, record.stream);
    output->space = record.space;
}

struct fft_types fft_types(struct named transform) {
    switch (transform.value) {
    case CUFFT_C2C: return (struct fft_types){{CUDA_C_32F, CUDA_C_32F}};
    case CUFFT_R2C: return (struct fft_types){{CUDA_R_32F, CUDA_C_32F}};
    case CUFFT_C2R: return (struct fft_types){{CUDA_C_32F, CUDA_R_32F}};
    case CUFFT_Z2Z: return (struct fft_types){{CUDA_C_64F, CUDA_C_64F}};
    case CUFFT_D2Z: return (struct fft_types){{CUDA_R_64F, CUDA_C_64F}};
    case CUFFT_Z2D: return (struct fft_types){{CUDA_C_64F, CUDA_R_64F}};
    default: return (struct fft_types){{-1, -1}};
    }
}

struct named fft_new_plan(const struct library_call *call, struct named out) {
    struct named plan = stored_at(out, sizeof(int));
    add_record(call, plan, SPACE_DEVICE);
    return plan;
}

static size_t element_at(int64_t array, size_t index, size_t size) {
    return (size_t)stored_at(NUMBER((size_t)array + index * size), size).value;
}

// `layout` is NULL for packed data. The complex side of a real transform holds half of the last dimension.
static struct fft_side side_of(const size_t *sizes, size_t rank, bool is_halved,
                               const struct fft_layout *layout, size_t index_size) {
    size_t last = 0;
    size_t elements = 1;
    for (size_t i = 0; i < rank; i++) {
        size_t size = is_halved && i == rank - 1 ? sizes[i] / 2 + 1 : sizes[i];
        last = last * (layout && i ? element_at(layout->embed, i, index_size) : size) + size - 1;
        elements *= size;
    }
    size_t span = last * (layout ? (size_t)layout->stride : 1) + 1;
    return (struct fft_side){0, (int64_t)span, layout ? layout->distance : (int64_t)span, span == elements};
}

void fft_plan_many(const struct library_call *call, struct named plan, struct fft_types types, int64_t batch,
                   size_t index_size, int64_t rank, int64_t sizes, const struct fft_layout layouts[2]) {
    size_t dimensions[MOST_DIMENSIONS];
    struct fft_side sides[2] = {{0}};
    // The manual does not say what a layout for one side alone means.
    bool is_known = rank >= 1 && rank <= MOST_DIMENSIONS && !layouts[0].embed == !layouts[1].embed;
    for (size_t i = 0; is_known && i < (size_t)rank; i++) dimensions[i] = element_at(sizes, i, index_size);
    for (size_t i = 0; is_known && i < 2; i++) {
        int64_t other = types.of[1 - i];
        sides[i] = side_of(dimensions, (size_t)rank, data_size(other) == real_size(other),
                           layouts[i].embed ? &layouts[i] : NULL, index_size);
        sides[i].element_size = data_size(types.of[i]);
    }
    HOLD(LOCK_LIBRARIES);
    struct record *record = find(call, plan);
    if (!record) return;
    memcpy(record->sides, sides, sizeof sides);
    record->batch = is_known ? batch : 0;
    record->work_area = 0;
}

void fft_plan_simple(const struct library_call *call, struct named plan, struct named transform,
                     int64_t batch, const int64_t sizes[3]) {
    int64_t rank = 1 + (sizes[1] != 0) + (sizes[2] != 0);
    fft_plan_many(call, plan, fft_types(transform), batch, sizeof *sizes, rank, (int64_t)sizes,
                  (struct fft_layout[2]){{0}});
}

static void add_side(struct library_call *call, enum use use, struct named pointer,
                     const struct fft_side *side, int64_t batch) {
    struct library_operand *operand = array(call, use, pointer, side->element_size, NUMBER(side->span));
    if (!side->is_dense) operand->certain = THE_FIRST_ELEMENT;
    batched_by(call, operand, (struct named){use == READ ? "idist" : "odist", side->distance},
               (struct named){"batch", batch});
}

void fft_transform(struct library_call *call, struct named plan, struct named input, struct named output) {
    struct record record;
    struct named work_size = {"cufftGetSize"};
    if (!copy_record(call, plan, &record) || !record.batch) return;
    set_stream(call, record.stream);
    // In place, the real side's rows are padded to the complex side's length, which then stands for both.
    size_t input_size = record.sides[0].element_size;
    size_t output_size = record.sides[1].element_size;
    bool in_place = input.value == output.value;
    if (!in_place || input_size >= output_size) add_side(call, READ, input, &record.sides[0], record.batch);
    if (!in_place || output_size >= input_size) add_side(call, WRITE, output, &record.sides[1], record.batch);
    if (record.work_area && ASK(call, cufftGetSize, WORD(plan.value), WORD(&work_size.value)))
        workspace_of(call, (struct named){"the plan's work area", (int64_t)record.work_area}, work_size);
}
