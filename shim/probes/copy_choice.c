#include "probes/copy_choice.h"

#include "common/options.h"
#include "device/copy_loader.h"
#include "real/driver.h"
#include "report/output.h"
#include "state/budget.h"
#include "state/coverage.h"

#include <stdatomic.h>
#include <unistd.h>

// How long an idle context is held for a kernel's copy, and then for the others of its module. Those may be
// launched while work is in flight, when it is too late to load them.
#define FOR_ANY_KERNEL (400 * MILLISECOND)
#define KEPT_FOR_OTHER_KERNELS (400 * MILLISECOND)
#define LONGEST_COMPILATION_ASKED_FOR (300 * SECOND)
#define FOR_OTHERS_IN_ONE_STREAM (100 * MILLISECOND)
#define FOR_OTHERS (600 * MILLISECOND)
enum { SECONDS_BEFORE_PROGRESS = 2, SECONDS_BETWEEN_PROGRESS = 10 };

enum unchecked_reason copy_lasting_obstacle(struct kernel *kernel) {
    const struct module *module = module_of_kernel(kernel);
    if (module->no_image) return module->no_image;
    return kernel->coverage.refused_in == module ? kernel->coverage.refusal : UNCHECKED_NOT;
}

struct copy_variant copy_usual_variant(CUdevice device) {
    uint32_t checks = options.checks == CHECKS_BOUNDS ? CHECK_BOUNDS
                                                      : CHECK_BOUNDS | CHECK_FOOTPRINTS | CHECK_UNWRITTEN |
                                                            CHECK_UNWRITTEN_SHARED | CHECK_RACES | CHECK_NAN;
    return (struct copy_variant){driver_architecture(device), checks};
}

// 32 bits can index any smaller block.
static bool has_huge_block(const struct launch *launch) {
    for (size_t i = 0; i < launch->reference_count; i++)
        if (launch->references[i].block.size >= 2 * GIB) return true;
    return false;
}

struct choice {
    const struct launch *launch;
    struct copy_set *set;
    CUfunction original;
    uint64_t patience;
    uint64_t start, progress_lines;
};

// A slow compilation is waited for once, and leaves enough of the budget for the program's other kernels.
static uint64_t compilation_limit(const struct kernel *kernel) {
    if (options.instrument == INSTRUMENT_ALL) return LONGEST_COMPILATION_ASKED_FOR;
    if (kernel->coverage.compiles_slowly) return 0;
    uint64_t spare = budget_spare();
    return FOR_ANY_KERNEL + spare - smaller(spare, KEPT_FOR_OTHER_KERNELS);
}

static struct copy_variant with_only(uint32_t checks, struct copy_variant variant) {
    variant.checks &= checks;
    return variant;
}

static bool has_answer(const struct choice *choice, struct copy_variant variant) {
    struct kernel_copy *copy = copy_set_find(choice->set, choice->launch->kernel->mangled, variant);
    copy_release(copy);
    return copy != NULL;
}

// Only on a terminal, where somebody is waiting. A log should not depend on timing.
static void show_progress(struct choice *choice) {
    uint64_t seconds = (clock_now() - choice->start) / SECOND;
    if (seconds < SECONDS_BEFORE_PROGRESS + choice->progress_lines * SECONDS_BETWEEN_PROGRESS) return;
    choice->progress_lines++;
    if (options.log != LOG_OFF && !*options.log_file && isatty(STDERR_FILENO))
        output_line("compiling the checks for %s, %lu s so far", choice->launch->kernel->name, seconds);
}

// Asks for `wanted`, and waits until the worker has answered for `variant`. False if `deadline` came first.
static bool await_answer(struct choice *choice, struct copy_variant variant, struct copy_variant wanted,
                         uint64_t deadline) {
    while (!has_answer(choice, variant)) {
        if (clock_now() >= deadline) return false;
        if (!has_answer(choice, wanted)) // There may have been no worker free.
            copy_set_request(choice->set, choice->launch->kernel->mangled, wanted, false);
        show_progress(choice);
        sleep_for(MILLISECOND / 2);
    }
    return true;
}

// A copy that seems to be late gets a reserve, which compiles about twice as fast. Bounds alone would be
// three times as fast again, so the reserve gets more time, which the program's other kernels do not pay for.
static bool await_copy(struct choice *choice, struct copy_variant variant) {
    struct copy_variant reserve = with_only(RESERVE_CHECKS, variant);
    uint64_t limit = compilation_limit(choice->launch->kernel);
    uint64_t start = clock_now();
    if (await_answer(choice, variant, variant, start + limit / 8) ||
        await_answer(choice, variant, reserve, start + limit))
        return true;
    if (reserve.checks == variant.checks) return false;
    start = clock_now();
    await_answer(choice, reserve, reserve, start + 2 * limit);
    budget_refund(clock_now() - start);
    return has_answer(choice, variant);
}

static void await_copies(struct choice *choice, struct copy_variant variant) {
    struct kernel *kernel = choice->launch->kernel;
    if (!await_copy(choice, variant)) kernel->coverage.compiles_slowly = true;
    if (kernel->coverage.compiles_slowly || atomic_exchange(&choice->set->others_awaited, true)) return;
    uint64_t deadline = clock_now() + (choice->patience ? FOR_OTHERS_IN_ONE_STREAM : FOR_OTHERS);
    while (choice->set->requests && clock_now() < deadline) sleep_for(MILLISECOND / 5);
}

static bool is_settled(const struct kernel_copy *copy) {
    return copy && (copy->loaded || copy->reply.unchecked);
}

static bool publishes(const struct kernel_copy *copy) {
    unsigned uses = copy->reply.facts.other_uses;
    for (uint32_t i = 0; i < copy->reply.given_root_count; i++)
        if (copy->roots[i].root.kind == ROOT_VARIABLE) uses |= copy->roots[i].root.uses;
    return copy->reply.facts.has_fences || (uses & USE_ATOMIC);
}

static uint64_t inputs_of(const struct kernel_copy *copy) {
    uint64_t read = 0;
    uint64_t used_otherwise = 0;
    for (uint32_t i = 0; i < copy->reply.given_root_count; i++) {
        const struct ptx_root *root = &copy->roots[i].root;
        if (root->kind == ROOT_PARAMETER && root->parameter < 64)
            *(root->uses == USE_READ ? &read : &used_otherwise) |= (uint64_t)1 << root->parameter;
    }
    return copy->reply.facts.has_unseen_accesses ? 0 : read & ~used_otherwise;
}

// A copy that is loaded or never will be; or else NULL and the reason.
static struct kernel_copy *obtain(struct choice *choice, struct copy_variant variant,
                                  enum unchecked_reason *reason) {
    struct kernel *kernel = choice->launch->kernel;
    struct kernel_copy *copy = copy_set_find(choice->set, kernel->mangled, variant);
    bool with_others = !choice->set->all_requested && !variant.max_registers;
    if (!copy) copy_set_request(choice->set, kernel->mangled, variant, with_others);
    *reason = UNCHECKED_BUSY;
    if (!is_settled(copy) && context_becomes_idle(choice->launch->context, choice->patience)) {
        copy_release(copy);
        await_copies(choice, variant);
        loader_load_ready(choice->launch->context);
        copy = copy_set_find(choice->set, kernel->mangled, variant);
        if (!copy) *reason = UNCHECKED_COMPILING;
    }
    const struct ptx_facts *facts = copy ? &copy->reply.facts : NULL;
    if (facts && facts->known) {
        kernel->inputs = inputs_of(copy);
        kernel->facts =
            (struct kernel_facts){true, facts->may_wait_on_memory, facts->has_atomics || facts->has_fences,
                                  facts->launches_dependents, publishes(copy)};
        kernel->coverage.spares_heap = !facts->uses_heap;
    }
    if (is_settled(copy)) return copy;
    copy_release(copy);
    return NULL;
}

static enum unchecked_reason judge(const struct choice *choice, const struct kernel_copy *copy) {
    if (copy->reply.unchecked) return copy->reply.unchecked;
    if (!copy->function) return UNCHECKED_REFUSED;
    if (copy->reply.parameter_count != choice->launch->kernel->parameter_count) return UNCHECKED_DAMAGED;
    enum copy_fit fit = copy_adapt(copy, choice->original, choice->launch);
    if (fit == COPY_FITS) return UNCHECKED_NOT;
    return fit == COPY_TOO_LARGE ? UNCHECKED_DOES_NOT_FIT : UNCHECKED_FAILED;
}

static bool drop_checks(struct copy_variant *variant, uint32_t dropped) {
    bool has_any = variant->checks & dropped;
    variant->checks &= ~dropped;
    return has_any;
}

// Asks for fewer registers, and then for fewer checks. False if there is nothing left to try.
static bool shrink(const struct choice *choice, struct copy_variant *variant, enum unchecked_reason reason) {
    if (reason == UNCHECKED_COMPILING || reason == UNCHECKED_BUSY)
        return choice->launch->kernel->coverage.compiles_slowly && drop_checks(variant, ~RESERVE_CHECKS);
    if (reason == UNCHECKED_DOES_NOT_FIT && !variant->max_registers) {
        variant->max_registers = copy_register_limit(choice->original, choice->launch);
        return true;
    }
    // The check of unwritten words is the largest.
    return (reason == UNCHECKED_DOES_NOT_FIT || reason == UNCHECKED_REFUSED) &&
           (drop_checks(variant, CHECK_UNWRITTEN | CHECK_UNWRITTEN_SHARED) ||
            drop_checks(variant, ~FEWEST_CHECKS));
}

// The launch itself would load the original, so this changes nothing that the program could see.
static bool find_original(struct choice *choice) {
    struct kernel *kernel = choice->launch->kernel;
    CUmodule module;
    choice->original = (CUfunction)kernel->key.start;
    if (kernel->is_library_kernel &&
        driver.cuKernelGetFunction(&choice->original, (CUkernel)kernel->key.start))
        return false;
    if (driver.cuFuncGetModule(&module, choice->original) == CUDA_SUCCESS)
        choice->set = copy_set_of(kernel->module, choice->launch->context, module);
    return choice->set != NULL;
}

static void remember_refusal(struct kernel *kernel, enum unchecked_reason reason,
                             const struct kernel_copy *copy) {
    if (reason >= UNCHECKED_DOES_NOT_FIT) return;
    if (reason == UNCHECKED_NO_PTX) kernel->module->no_image = reason;
    coverage_set_detail(kernel, copy->reply.detail);
    kernel->coverage.refusal = reason;
    kernel->coverage.refused_in = kernel->module;
}

static struct copy_variant first_variant(const struct choice *choice) {
    const struct launch *launch = choice->launch;
    struct copy_variant variant = copy_usual_variant(launch->context->device);
    if (options.checks == CHECKS_BOUNDS) return variant;
    if (has_huge_block(launch)) variant.checks |= CHECK_INDEX_OVERFLOW;
    // A cooperative grid often fills the GPU, and the usual copy would then be compiled for nothing.
    unsigned limit = launch->cooperative ? copy_register_limit(choice->original, launch) : USUAL_REGISTERS;
    if (limit < USUAL_REGISTERS) variant.max_registers = limit;
    return variant;
}

// 0 if the kernel leaves no room for the checks below USUAL_REGISTERS.
static unsigned narrow_register_limit(const struct launch *launch) {
    enum { ADDED = 8, FEWEST = 32, MOST = 40 };
    int used = kernel_attribute(launch->kernel, CU_FUNC_ATTRIBUTE_NUM_REGS, launch->context->device);
    size_t limit = larger(round_up((size_t)used, 8) + ADDED, FEWEST);
    return used > 0 && limit <= MOST ? (unsigned)limit : 0;
}

// A kernel that is checked at each of many launches gets a second copy for the narrow ones. Nothing waits
// for it to be compiled. NULL if it is not ready, or cannot be had.
static struct kernel_copy *find_narrow_copy(struct choice *choice, struct copy_variant variant) {
    enum { LAUNCHES_BEFORE = 64 };
    const struct launch *launch = choice->launch;
    const struct kernel *kernel = launch->kernel;
    if (options.instrument != INSTRUMENT_ALL || !launch->repeated || !launch->number || launch->cooperative ||
        kernel->coverage.race_checks < LAUNCHES_BEFORE || kernel->coverage.bounds_only ||
        !(variant.max_registers = narrow_register_limit(launch)))
        return NULL;
    variant.checks |= CHECK_NARROWLY;
    if (!has_answer(choice, variant)) {
        copy_set_request(choice->set, kernel->mangled, variant, false);
        return NULL;
    }
    enum unchecked_reason reason;
    struct kernel_copy *copy = obtain(choice, variant, &reason);
    if (copy && judge(choice, copy) == UNCHECKED_NOT) return copy;
    copy_release(copy);
    return NULL;
}

struct kernel_copy *copy_choose(const struct launch *launch, uint64_t patience,
                                enum unchecked_reason *reason) {
    struct choice choice = {launch, .patience = patience, .start = clock_now()};
    USE_CONTEXT(launch->context->handle);
    *reason = UNCHECKED_FAILED;
    if (!find_original(&choice)) return NULL;
    struct copy_variant variant = first_variant(&choice);
    uint32_t wanted = variant.checks;
    struct kernel_copy *copy = find_narrow_copy(&choice, variant);
    if (copy) {
        *reason = UNCHECKED_NOT;
        return copy;
    }
    while (!(copy = obtain(&choice, variant, reason)) || (*reason = judge(&choice, copy))) {
        bool tries_again = shrink(&choice, &variant, *reason);
        if (copy && !tries_again) remember_refusal(launch->kernel, *reason, copy);
        copy_release(copy);
        copy = NULL;
        if (!tries_again) break;
    }
    if (copy && variant.checks != wanted) launch->kernel->coverage.bounds_only = true;
    return copy;
}

CUfunction copy_find_marking(const struct launch *launch) {
    struct choice choice = {launch};
    struct copy_variant variant = {driver_architecture(launch->context->device), NO_CHECKS};
    USE_CONTEXT(launch->context->handle);
    if (copy_lasting_obstacle(launch->kernel) || kernel_is_foreign(launch->kernel, launch->context) ||
        !find_original(&choice))
        return NULL;
    struct kernel_copy *copy = copy_set_find(choice.set, launch->kernel->mangled, variant);
    if (!copy) copy_set_request(choice.set, launch->kernel->mangled, variant, false);
    if (copy && !is_settled(copy)) loader_load_ready(launch->context);
    bool is_usable = copy && copy->loaded && copy->function &&
                     copy->reply.parameter_count == launch->kernel->parameter_count &&
                     copy_becomes_equal(copy, choice.original);
    CUfunction function = is_usable ? copy->function : NULL; // Its set keeps it until the module goes.
    copy_release(copy);
    return function;
}
