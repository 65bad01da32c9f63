#include "real/pytorch.h"

#include "real/loader.h"
#include "real/objects.h"

// The offsets of the members that we read.
static const struct layout {
    int first_minor, last_minor;     // Of version 2.
    int has_schema, inputs, outputs; // at::RecordFunction
    int shape, storage_offset, type; // c10::TensorImpl
} layouts[] = {
    {9, 12, 192, 208, 280, 64, 152, 168},
    {13, 16, 192, 208, 280, 56, 144, 160},
};
enum { TENSOR_STORAGE = 16, STORAGE_DATA = 16, LIST_ELEMENTS = 16 };
enum { INLINE_DIMENSIONS = 5, MOST_DIMENSIONS = 16 };

// c10::IValue
struct value {
    const char *payload;
    uint32_t tag;
};
enum { TAG_TENSOR = 1, TAG_LIST = 14 };

// c10::ScalarType
enum { TYPE_INT = 3, TYPE_LONG, TYPE_HALF, TYPE_FLOAT, TYPE_DOUBLE, TYPE_BFLOAT16 = 15, TYPE_COUNT = 30 };

// at::RecordFunctionCallback
struct callback {
    struct pytorch_observer observer;
    double probability;
    bool for_operators, for_other_scopes[9];
    bool needs_inputs, needs_outputs, needs_ids;
};

static struct {
    uint64_t (*version)(void);
    uint64_t (*add_callback)(struct callback callback);
    void (*disable_callback)(uint64_t handle);
    void (*enable_callback)(uint64_t handle);
    const char *(*name)(const struct record_function *function);
    const char *(*overload_name)(const struct record_function *function);
    size_t (*element_size)(int32_t type);
} torch;

static const struct layout *layout;
static uint64_t callback_handle;

static bool find_functions(void) {
    const char *path = loaded_library_named("libtorch_cpu.so");
    void *library = path ? find_loaded(path) : NULL;
#define FIND(member, symbol) (torch.member = (__typeof__(torch.member))find_symbol(library, symbol))
    return library && FIND(version, "aoti_torch_abi_version") &&
           FIND(add_callback, "_ZN2at17addGlobalCallbackENS_22RecordFunctionCallbackE") &&
           FIND(disable_callback, "_ZN2at15disableCallbackEm") &&
           FIND(enable_callback, "_ZN2at16reenableCallbackEm") &&
           FIND(name, "_ZNK2at14RecordFunction4nameEv") &&
           FIND(overload_name, "_ZNK2at14RecordFunction13overload_nameEv") &&
           FIND(element_size, "aoti_torch_dtype_element_size");
#undef FIND
}

bool pytorch_observe(struct pytorch_observer observer) {
    if (!find_functions() || torch.version() >> 56 != 2) return false;
    int minor = (int)(torch.version() >> 48 & 0xff);
    FOR_EACH_ITEM (known, layouts) {
        if (minor >= known->first_minor && minor <= known->last_minor) layout = known;
    }
    if (layout)
        callback_handle = torch.add_callback(
            (struct callback){observer, 1, true, .needs_inputs = true, .needs_outputs = true});
    return layout != NULL;
}

void pytorch_set_observing(bool on) {
    (on ? torch.enable_callback : torch.disable_callback)(callback_handle);
}

static const char *member(const struct record_function *function, int offset) {
    return (const char *)function + offset;
}

const char *pytorch_operator_name(const struct record_function *function) {
    const char *name = *member(function, layout->has_schema) ? torch.name(function) : "";
    return starts_with(name, "aten::") ? name + strlen("aten::") : NULL;
}

bool pytorch_has_out_arguments(const struct record_function *function) {
    const char *overload = torch.overload_name(function);
    return strstr(overload, "out") || strstr(overload, "grad_input");
}

static enum element_format format_of(int type) {
    switch (type) {
    case TYPE_HALF: return FORMAT_HALF;
    case TYPE_BFLOAT16: return FORMAT_BFLOAT16;
    case TYPE_FLOAT: return FORMAT_FLOAT;
    case TYPE_DOUBLE: return FORMAT_DOUBLE;
    default: return FORMAT_OTHER;
    }
}

struct tensor_shape {
    size_t rank;
    const size_t *sizes, *strides;
};

static struct tensor_shape shape_of(const char *tensor) {
    const size_t *words = (const size_t *)(tensor + layout->shape);
    const size_t *sizes = words[0] <= INLINE_DIMENSIONS ? words + 1 : (const size_t *)words[1];
    return (struct tensor_shape){words[0], sizes, sizes + larger(words[0], INLINE_DIMENSIONS)};
}

struct dimension {
    size_t size, step; // The step is in bytes.
};

// Keeps those that lead to other elements, with the smallest step first. False for an empty tensor.
static bool read_dimensions(const char *tensor, size_t element_size, struct dimension *sorted,
                            size_t *count) {
    struct tensor_shape shape = shape_of(tensor);
    *count = 0;
    for (size_t i = 0; i < shape.rank; i++) {
        struct dimension dimension = {shape.sizes[i], shape.strides[i] * element_size};
        if (!dimension.size || *count == MOST_DIMENSIONS) return false;
        if (dimension.size == 1 || !dimension.step) continue;
        size_t at = (*count)++;
        for (; at > 0 && sorted[at - 1].step > dimension.step; at--) sorted[at] = sorted[at - 1];
        sorted[at] = dimension;
    }
    return true;
}

// Joins dimensions into one run of bytes, and then into rows of such runs.
static void set_extent(struct tensor_view *view, const struct dimension *next, const struct dimension *end) {
    size_t run = view->element_size;
    for (; next < end && next->step <= run; next++) run += (next->size - 1) * next->step;
    size_t pitch = next < end ? next->step : 0;
    size_t rows = 1;
    for (; next < end && next->step == rows * pitch; next++) rows *= next->size;
    view->bytes.size = (rows - 1) * pitch + run;
    view->pitch = pitch;
    view->width = run;
    view->is_whole = next == end;
}

// Tensors that are sparse, fake or only wrap another have no memory of their own.
static bool read_tensor(const char *tensor, bool (*is_wanted)(uintptr_t address), struct tensor_view *view) {
    const char *storage = (const char *)load_word(tensor + TENSOR_STORAGE);
    uintptr_t data = storage ? load_word(storage + STORAGE_DATA) : 0;
    int type = (uint16_t)load_word(tensor + layout->type);
    if (!data || type >= TYPE_COUNT || !is_wanted(data)) return false;
    size_t size = torch.element_size(type);
    struct dimension dimensions[MOST_DIMENSIONS];
    size_t count;
    if (!read_dimensions(tensor, size, dimensions, &count)) return false;
    *view = (struct tensor_view){tensor,
                                 {data + load_word(tensor + layout->storage_offset) * size},
                                 .is_integer = type == TYPE_INT || type == TYPE_LONG,
                                 .element_size = (uint8_t)size,
                                 .format = format_of(type)};
    set_extent(view, dimensions, dimensions + count);
    return true;
}

struct values {
    const struct value *each;
    size_t count;
};

// A std::vector starts with the addresses of its first element and of its end.
static struct values values_of_vector(const char *vector) {
    return (struct values){(const struct value *)load_word(vector),
                           (load_word(vector + sizeof(void *)) - load_word(vector)) / sizeof(struct value)};
}

static struct values inputs_of(const struct record_function *function) {
    const char *array = member(function, layout->inputs);
    return (struct values){(const struct value *)load_word(array), load_word(array + sizeof(void *))};
}

static size_t read_values(struct values values, struct tensor_search search) {
    size_t found = 0;
    for (size_t i = 0; i < values.count; i++) {
        const struct value *value = &values.each[i];
        struct values list = value->tag == TAG_LIST ? values_of_vector(value->payload + LIST_ELEMENTS)
                                                    : (struct values){value, 1};
        for (value = list.each; value < list.each + list.count && found < search.most; value++)
            if (value->tag == TAG_TENSOR &&
                read_tensor(value->payload, search.is_wanted, &search.views[found]))
                search.views[found++].argument = (uint8_t)i;
    }
    return found;
}

size_t pytorch_inputs(const struct record_function *function, struct tensor_search search) {
    return read_values(inputs_of(function), search);
}

size_t pytorch_outputs(const struct record_function *function, struct tensor_search search) {
    return read_values(values_of_vector(member(function, layout->outputs)), search);
}

// The size of `indexed` in one dimension is the limit. A negative dimension counts from the last.
static struct index_check check_of(const struct value *indexed, int64_t dimension,
                                   const struct value *indices, bool (*is_wanted)(uintptr_t address)) {
    struct tensor_view view;
    if (indexed->tag != TAG_TENSOR || indices->tag != TAG_TENSOR ||
        !read_tensor(indices->payload, is_wanted, &view) || !view.is_integer || view.pitch)
        return (struct index_check){0};
    struct tensor_shape shape = shape_of(indexed->payload);
    size_t at = (size_t)(dimension < 0 ? dimension + (int64_t)shape.rank : dimension);
    if (at >= shape.rank) return (struct index_check){0};
    return (struct index_check){view.bytes, view.element_size, .limit = (int64_t)shape.sizes[at]};
}

// As in x[:, rows], where the list has a gap for each dimension that is taken whole.
static struct index_check check_of_subscript(const struct value *given,
                                             bool (*is_wanted)(uintptr_t address)) {
    struct values list = values_of_vector(given[1].payload + LIST_ELEMENTS);
    struct index_check check = {0};
    for (size_t i = 0; i < list.count && !check.indices.size; i++)
        check = check_of(given, (int64_t)i, &list.each[i], is_wanted);
    check.lowest = -check.limit;
    return check;
}

struct index_check pytorch_index_check(const struct record_function *function,
                                       bool (*is_wanted)(uintptr_t address)) {
    enum { IGNORED_CLASS = 4 };
    const char *name = pytorch_operator_name(function);
    struct values inputs = inputs_of(function);
    const struct value *given = inputs.each;
    if (inputs.count < 2) return (struct index_check){0};
    if (given[1].tag == TAG_LIST && strstr(name, "index")) return check_of_subscript(given, is_wanted);
    if (starts_with(name, "nll_loss") && strstr(name, "forward") && inputs.count > IGNORED_CLASS) {
        struct index_check check = check_of(given, strstr(name, "2d") ? 1 : -1, &given[1], is_wanted);
        check.ignored = (int64_t)given[IGNORED_CLASS].payload;
        check.has_ignored = true;
        return check;
    }
    // These all begin with (self, dim, index).
    if (inputs.count < 3 || given[1].tag == TAG_TENSOR || given[1].tag == TAG_LIST ||
        !(starts_with(name, "index_") || starts_with(name, "gather") || starts_with(name, "scatter")))
        return (struct index_check){0};
    struct index_check check = check_of(given, (int64_t)given[1].payload, &given[2], is_wanted);
    if (starts_with(name, "index_fill")) check.lowest = -check.limit;
    return check;
}
