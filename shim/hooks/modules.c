// Loads and unloads of the program's device code, and the moments at which our copies of it can be made.
#include "common/options.h"
#include "device/copy_loader.h"
#include "guard/trappable.h"
#include "hooks/families.h"
#include "probes/copy_choice.h"
#include "probes/marking_copy.h"
#include "real/driver.h"
#include "real/objects.h"
#include "state/budget.h"
#include "state/kernel_origins.h"

#include <unistd.h>

// cuBLASLt gives options without values, and the driver accepts that.
static bool is_preserved(const struct module_request *request) {
    for (unsigned i = 0; request->options && request->option_values && i < request->option_count; i++)
        if (request->options[i] == CU_LIBRARY_BINARY_IS_PRESERVED) return request->option_values[i] != NULL;
    return false;
}

// An image belongs to the file that holds it. One on the heap is NVIDIA's if a library of theirs has just
// compiled it; a framework compiles for the program, and cudart only passes the program's on.
static bool is_from_library(struct call *call, const void *image) {
    const struct object *holder = image ? object_at((uintptr_t)module_image_start(image)) : NULL;
    if (holder) return holder->from_nvidia || holder->framework;
    return call_is_from_nvidia(call) && !starts_with(base_name(object_calling(call)->path), "libcudart");
}

static bool modules_are_followed(void) {
    return options.instrument != INSTRUMENT_OFF || modules_keep_every_image();
}

void after_load_module(struct call *call) {
    const struct module_request *request = &call->request.module;
    if (call->status != CUDA_SUCCESS || !modules_are_followed()) return;
    struct module_handle handle = {load_word(request->out), request->is_library ? NULL : context_current(),
                                   is_from_library(call, request->image)};
    // A library keeps the code in its own file for as long as it is loaded.
    bool is_in_file =
        handle.is_from_library && request->image && object_at((uintptr_t)module_image_start(request->image));
    if (request->path)
        modules_add_file(handle, request->path);
    else
        modules_add(handle, request->image, is_in_file || is_preserved(request));
}

void after_find_kernel(struct call *call) {
    const struct module_request *request = &call->request.module;
    if (call->status == CUDA_SUCCESS && kernel_origins_are_needed())
        kernel_origins_add((CUfunction)load_word(request->out), (uintptr_t)request->handle, request->name,
                           request->is_library);
}

void after_find_module(struct call *call) {
    const struct module_request *request = &call->request.module;
    if (call->status != CUDA_SUCCESS || !modules_are_followed()) return;
    CUmodule module = (CUmodule)load_word(request->out);
    CUlibrary library = request->handle;
    if (request->kernel) {
        CUfunction function = (CUfunction)load_word(request->out);
        const char *name = kernel_origin_of((CUfunction)request->kernel).name;
        library = kernel_library(request->kernel);
        if (name) kernel_origins_add(function, (uintptr_t)library, name, false);
        if (!library || driver.cuFuncGetModule(&module, function) != CUDA_SUCCESS) return;
    }
    modules_add_alias((struct module_handle){(uintptr_t)module, context_current()}, library);
}

// Recorded first, because another thread may be given the same handle as soon as it is free.
void before_unload_module(struct call *call) {
    // The module's work must end first, and another's variables may then get these addresses.
    order_device_wait(context_current());
    if (variables_can_be_trapped()) lift_all_traps();
    call->recorded = modules_remove((uintptr_t)call->request.module.handle) != NULL;
}

void after_unload_module(struct call *call) {
    marking_copies_forget();
    if (call->recorded && !is_exiting()) loader_drop_obsolete();
}

// Making a context takes longer than compiling a few kernels, so the two go side by side.
void compile_ahead(struct call *call) {
    struct object *caller = (struct object *)object_calling(call);
    if (options.instrument == INSTRUMENT_OFF || !caller || caller->from_nvidia || caller->framework ||
        caller->compiled_ahead || (!caller->holds_runtime && !call->outer))
        return;
    caller->compiled_ahead = true;
    TEXT(program, 64);
    text_add(&program, "/proc/%d/exe", getpid());
    copies_compile_ahead(*caller->path ? caller->path : program.data, copy_usual_variant(0));
}

void load_copies_if_idle(void) {
    struct context *context = copies_may_await_loading() && !is_exiting() ? context_current() : NULL;
    if (!context) return;
    uint64_t start = clock_now();
    loader_load_ready(context);
    budget_charge(clock_now() - start);
}
