// Expands calls.def into one ROW(layer, symbol, declared, per_thread, request, parameters...) for each
// exported symbol. The includer defines ROW. `declared` is the function whose type the row must match.
// No include guard: this is included once for each thing derived from the table.

#define TWIN_ONLY(...)
#define TWIN__ptsz(layer, name, declared, ...) ROW(layer, name##_ptsz, declared, true, __VA_ARGS__)
#define TWIN__ptds(layer, name, declared, ...) ROW(layer, name##_ptds, declared, true, __VA_ARGS__)
#define ROWS(layer, name, declared, twin, ...)                                                               \
    ROW(layer, name, declared, false, __VA_ARGS__) TWIN_##twin(layer, name, declared, __VA_ARGS__)

#define RUNTIME(name, twin, ...) ROWS(LAYER_RUNTIME, name, name, twin, __VA_ARGS__)
#define RUNTIME_INTERNAL(name, twin, ...) ROWS(LAYER_RUNTIME, name, wrap_##name, twin, __VA_ARGS__)
#define DRIVER(name, twin, ...) ROWS(LAYER_DRIVER, name, name, twin, __VA_ARGS__)

#include "api/calls.def"

#undef RUNTIME
#undef DRIVER
#undef ROW
