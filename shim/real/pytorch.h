// PyTorch's operators and tensors, read through its observer interface (ATen/record_function.h).
// That is C++, so we go by the offsets in the headers of the versions that pytorch.c lists.
#pragma once

#include "common/number_format.h"
#include "common/range_map.h"

struct record_function; // at::RecordFunction: one call of an operator.

// The elements of one tensor.
struct tensor_view {
    const void *identity;
    struct range bytes;  // From the first to the last.
    size_t pitch, width; // If not 0, the first `width` of every `pitch` bytes are elements.
    bool is_whole;       // If not, its strides are more involved, and this is only its first slice.
    bool is_integer;
    uint8_t element_size;
    uint8_t argument; // Its place among the operator's arguments or results.
    enum element_format format;
};

// The indices that an operator's kernel asserts to be in range.
struct index_check {
    struct range indices; // Empty if there are none, or if they have gaps.
    size_t index_size;
    int64_t lowest, limit, ignored;
    bool has_ignored;
};

struct pytorch_observer {
    // Returns `context`, which it must set to NULL.
    void **(*begin)(void **context, const struct record_function *function);
    void (*end)(const struct record_function *function, void *context);
};

// Has the observer called around each operator, on every thread. False if this version is not known.
// The rest may be called only after it has succeeded.
bool pytorch_observe(struct pytorch_observer observer);
void pytorch_set_observing(bool on);

// "add_" for aten::add_, or NULL unless it is one of PyTorch's own operators. It lives for ever.
const char *pytorch_operator_name(const struct record_function *function);
// It was given tensors to put its results in, as with out=.
bool pytorch_has_out_arguments(const struct record_function *function);

// As the operator begins.
struct index_check pytorch_index_check(const struct record_function *function,
                                       bool (*is_wanted)(uintptr_t address));

// Each fills in the tensors whose memory `is_wanted`, and returns their count. Inputs can be read only as the
// operator begins, and outputs as it ends.
struct tensor_search {
    bool (*is_wanted)(uintptr_t address);
    struct tensor_view *views;
    size_t most;
};
size_t pytorch_inputs(const struct record_function *function, struct tensor_search search);
size_t pytorch_outputs(const struct record_function *function, struct tensor_search search);
