#include "entry/runtime_compilers.h"

#include "common/environment.h"
#include "common/options.h"
#include "real/loader.h"
#include "real/objects.h"

#include <limits.h>
#include <stdatomic.h>
#include <unistd.h>

// nvrtcCompileProgram and nvJitLinkCreate both have this form, and both know -lineinfo.
typedef int takes_options(void *object, int count, const char *const *given);

enum { NVRTC_INTERNAL_ERROR = 11 };

static bool has_line_information(int count, const char *const *given) {
    static const char *const spellings[] = {"-lineinfo", "--generate-line-info", "-G", "--device-debug",
                                            "-g"};
    for (int i = 0; i < count; i++) {
        FOR_EACH_ITEM (spelling, spellings) {
            if (!given[i] || strcmp(given[i], *spelling) == 0) return true;
        }
    }
    return false;
}

static int ask_for_lines(takes_options *real, void *object, int count, const char *const *given) {
    bool adds =
        options.instrument != INSTRUMENT_OFF && count > 0 && given && !has_line_information(count, given);
    const char **more = adds ? calloc((size_t)count + 1, sizeof *more) : NULL;
    if (!more) return real(object, count, given);
    memcpy(more, given, (size_t)count * sizeof *given);
    more[count] = "-lineinfo";
    int status = real(object, count + 1, more);
    free(more);
    return status;
}

// One process can hold several versions of each library, so each function that is looked up gets its own
// wrapper.
#define EACH_SLOT(X) X(0) X(1) X(2) X(3) X(4) X(5) X(6) X(7)
#define NAME_WRAPPER(slot) wrapper_##slot,
#define DEFINE_WRAPPER(slot)                                                                                 \
    static int wrapper_##slot(void *object, int count, const char *const *given) {                           \
        return ask_for_lines(real_functions[slot], object, count, given);                                    \
    }
static takes_options *_Atomic real_functions[8];
EACH_SLOT(DEFINE_WRAPPER)
static takes_options *const wrappers[COUNT_OF(real_functions)] = {EACH_SLOT(NAME_WRAPPER)};

static bool is_nvidias(uintptr_t caller) {
    const struct object *object = object_at(caller);
    return object && object->from_nvidia;
}

void *runtime_compiler_wrapper(const char *name, void *function, uintptr_t caller) {
    bool is_compiler = strcmp(name, "nvrtcCompileProgram") == 0 || strcmp(name, "nvJitLinkCreate") == 0;
    if (!function || !is_compiler || options.instrument == INSTRUMENT_OFF || is_nvidias(caller))
        return function;
    for (size_t i = 0; i < COUNT_OF(wrappers); i++) {
        takes_options *held = NULL;
        if (atomic_compare_exchange_strong(&real_functions[i], &held, (takes_options *)function) ||
            held == function)
            return (void *)wrappers[i];
    }
    return function;
}

// For programs that link NVRTC in the ordinary way.
EXPORTED int wrap_compile_program(void *program, int count,
                                  const char *const *given) __asm__("nvrtcCompileProgram");

int wrap_compile_program(void *program, int count, const char *const *given) {
    uintptr_t caller = (uintptr_t)__builtin_return_address(0);
    takes_options *real = (takes_options *)find_for_caller(caller, "nvrtcCompileProgram", "libnvrtc.");
    if (!real) return NVRTC_INTERNAL_ERROR;
    return is_nvidias(caller) ? real(program, count, given) : ask_for_lines(real, program, count, given);
}

IF_LOADED int Py_IsInitialized(void);

// CuPy fails if it cannot make the folder.
static bool could_be_made(const char *folder) {
    TEXT(path, PATH_MAX);
    text_add(&path, "%s", folder);
    for (char *slash; access(path.data, F_OK) != 0 && (slash = strrchr(path.data, '/'));) *slash = '\0';
    return *folder == '/' && access(path.data, W_OK | X_OK) == 0;
}

void runtime_compilers_start(void) {
    if (!Py_IsInitialized || options.instrument == INSTRUMENT_OFF || *variable_text("CUPY_CACHE_DIR")) return;
    TEXT(folder, PATH_MAX);
    options_add_cache_folder(&folder, "cupy");
    if (could_be_made(folder.data)) variable_set("CUPY_CACHE_DIR", folder.data);
}
