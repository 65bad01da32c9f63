#include "entry/library_wrapper.h"

#include "common/options.h"

#include "base/lock.h"
#include "hooks/library.h"
#include "real/objects.h"
#include "state/library_routines.h"

#include <stdatomic.h>

struct binding bindings[MOST_BINDINGS];

// The first call has gone through the loader, which has put its choice where our thunk was.
static RARELY void adopt_loaders_choice(struct binding *binding) {
    void *_Atomic *slot = binding->key;
    void *chosen = *slot;
    if (chosen == binding->thunk) return;
    binding->real = chosen;
    binding->is_lazy = false;
    if (library_holds(binding->info.layer, chosen)) *slot = binding->thunk;
}

static RARELY void prepare(struct binding *binding) {
    HOLD(LOCK_LIBRARIES);
    if (!binding->is_prepared) binding->form = library_form_of(binding->info.symbol);
    binding->is_prepared = true;
}

// Before the loader has chosen, the copy is known only if there is no other.
static const struct library_copy *copy_called(const struct binding *binding) {
    enum layer layer = binding->info.layer;
    return library_copy_of(layer, binding->is_lazy
                                      ? find_sole_definition(library_file_name(layer), binding->info.symbol)
                                      : binding->real);
}

// A call is forwarded by its calling convention: the registers for integers and for floating point, and as
// many words from the stack as it has there.
enum { REGISTERS = 6 };
struct stack_words {
    uintptr_t words[MOST_STACK_WORDS];
};
#define IN_REGISTERS                                                                                         \
    uintptr_t a, uintptr_t b, uintptr_t c, uintptr_t d, uintptr_t e, uintptr_t f, double x0, double x1,      \
        double x2, double x3, double x4, double x5, double x6, double x7
typedef int any_function(IN_REGISTERS, struct stack_words rest);
typedef int short_function(IN_REGISTERS);

static void fill_in(struct library_call *call, const struct binding *binding, const struct library_copy *copy,
                    const uintptr_t *registers, const uintptr_t *return_slot) {
    memset(call, 0, offsetof(struct library_call, values));
    call->call.info = &binding->info;
    call->call.return_slot = return_slot;
    call->call.argument_count = binding->argument_count;
    call->types = binding->function->types;
    call->copy = copy;
    call->form = binding->form;
    for (size_t i = 0; i < binding->argument_count; i++) {
        uintptr_t word = i < REGISTERS ? registers[i] : return_slot[1 + i - REGISTERS];
        call->values[i] = call->types[i] == VALUE_INT ? (int)word : (int64_t)word;
    }
}

// What library_thunks.S uses.
__attribute__((used)) PER_THREAD unsigned entered_binding;
int library_wrapper(IN_REGISTERS);

__attribute__((used)) int library_wrapper(IN_REGISTERS) {
    // What a library calls on its own, or from a callback, is its own business.
    static PER_THREAD bool in_library;
    struct binding *binding = &bindings[entered_binding];
    const uintptr_t *return_slot = RETURN_SLOT();
    struct stack_words rest;
    for (size_t i = 0; i < binding->stack_words; i++) rest.words[i] = return_slot[1 + i];

    if (!binding->is_prepared) prepare(binding);
    const uintptr_t registers[] = {a, b, c, d, e, f};
    struct library_call call;
    const struct library_copy *copy = binding->form.routine && !in_library ? copy_called(binding) : NULL;
    if (copy) {
        in_library = true;
        fill_in(&call, binding, copy, registers, return_slot);
        library_before(&call);
    }
    bool was_lazy = binding->is_lazy;
    int status =
        !binding->stack_words
            ? ((short_function *)binding->real)(a, b, c, d, e, f, x0, x1, x2, x3, x4, x5, x6, x7)
            : ((any_function *)binding->real)(a, b, c, d, e, f, x0, x1, x2, x3, x4, x5, x6, x7, rest);
    if (was_lazy) adopt_loaders_choice(binding);

    if (copy) {
        in_library = false;
    } else {
        // A call without a row is of interest only now.
        if ((status == 0 && options.log != LOG_CALLS) || in_library ||
            !library_holds(binding->info.layer, binding->real))
            return status;
        fill_in(&call, binding, NULL, registers, return_slot);
    }
    call.call.status = status;
    library_after(&call);
    return status;
}
