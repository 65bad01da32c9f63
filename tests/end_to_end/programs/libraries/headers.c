// Has the compiler check libraries.def and library_facts.def against each library's header that is installed.
// It makes no code. WITH_MPI adds the header of one MPI.
#include "api/each.h"

#include <stdint.h>

#pragma GCC diagnostic ignored "-Wdeprecated-declarations"
#pragma GCC diagnostic ignored "-Wunused-local-typedefs"
#define DISABLE_CUSPARSE_DEPRECATED

#if __has_include(<cublas_v2.h>)
#include <cublasLt.h>
#include <cublas_v2.h>
#endif
#if __has_include(<cufftXt.h>)
#include <cufftXt.h>
#endif
#if __has_include(<curand.h>)
#include <curand.h>
#endif
#if __has_include(<cusparse.h>)
#include <cusparse.h>
#endif
#if __has_include(<nccl.h>)
#include <nccl.h>
#endif
#ifdef WITH_MPI
#include <mpi.h>
#endif
#include <cuComplex.h>

#define CHECKING_HEADERS
#define HAS_PARAMETERS(name, ...)                                                                            \
    (__builtin_types_compatible_p(__typeof__(name), unsigned(__VA_ARGS__)) ||                                \
     __builtin_types_compatible_p(__typeof__(name), int(__VA_ARGS__)))

#define CONSTANT(name, value) _Static_assert((name) == (value), #name " disagrees with its header");
#define QUERY(library, name, ...)                                                                            \
    _Static_assert(HAS_PARAMETERS(name, __VA_ARGS__), #name " disagrees with its header");
#include "api/library_facts.def"

enum { UNTYPED, SINGLE, DOUBLE, COMPLEX, DOUBLE_COMPLEX };

#define MATCHES(name, of, width)                                                                             \
    _Static_assert((int)precision != (of) || sizeof(INT) != (width) ||                                       \
                       __builtin_types_compatible_p(__typeof__(name), unsigned_row) ||                       \
                       __builtin_types_compatible_p(__typeof__(name), signed_row),                           \
                   "the row of " #name " disagrees with its header");
#define TWIN_NARROW(name, of)
#define TWIN_WIDE(name, of) MATCHES(name##_64, of, 8)
#define FORM(name, of, width) MATCHES(name, of, 4) TWIN_##width(name, of)
#define H(name) // Declared to C++ only.
#if MPI_VERSION >= 4
#define LARGE(name) MATCHES(name, UNTYPED, 4) MATCHES(name##_c, UNTYPED, 8)
#else
#define LARGE(name) MATCHES(name, UNTYPED, 4)
#endif

// Each row is declared once for each precision and width, and each form is compared with its own.
#define TYPE_ALONE(type, name) type
#define FIRST(first, ...) first
#define TYPES(...) FIRST(__VA_OPT__(, ) void, ) EACH(TYPE_ALONE, __VA_ARGS__)
#define WITH_WIDTH(integer, forms, ...)                                                                      \
    {                                                                                                        \
        typedef integer INT, OFFSET;                                                                         \
        typedef unsigned unsigned_row(TYPES(__VA_ARGS__));                                                   \
        typedef int signed_row(TYPES(__VA_ARGS__));                                                          \
        ALL forms                                                                                            \
    }
#define WITH_PRECISION(which, element, real, ...)                                                            \
    {                                                                                                        \
        enum { precision = (which) };                                                                        \
        typedef element T;                                                                                   \
        typedef real REAL;                                                                                   \
        WITH_WIDTH(int, __VA_ARGS__) WITH_WIDTH(int64_t, __VA_ARGS__)                                        \
    }
#define ROUTINE(identifier, forms, operands, ...)                                                            \
    __attribute__((unused)) static inline void check_##identifier(void) {                                    \
        WITH_PRECISION(UNTYPED, char, char, forms, __VA_ARGS__)                                              \
        WITH_PRECISION(SINGLE, float, float, forms, __VA_ARGS__)                                             \
        WITH_PRECISION(DOUBLE, double, double, forms, __VA_ARGS__)                                           \
        WITH_PRECISION(COMPLEX, cuComplex, float, forms, __VA_ARGS__)                                        \
        WITH_PRECISION(DOUBLE_COMPLEX, cuDoubleComplex, double, forms, __VA_ARGS__)                          \
    }
#include "api/libraries.def"
