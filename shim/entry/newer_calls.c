#include "entry/newer_calls.h"

#include "base/arena.h"
#include "common/text.h"
#include "entry/any_call.h"
#include "entry/wrapper.h"
#include "hooks/hooks.h"

#include <stdatomic.h>

// What other_calls.awk leaves unwrapped, and the calls of the headers for graphics and profilers.
static bool is_left_alone(const char *name) {
    static const char *const starts[] = {"cuGetError", "cuGetExportTable", "cuGetProcAddress", "cuGL",
                                         "cuEGL",      "cuVDPAU",          "cuGraphics",       "cuProfiler"};
    FOR_EACH_ITEM (start, starts) {
        if (starts_with(name, *start)) return true;
    }
    return false;
}

// The table's entry for this very symbol, or with `any_form` for one of the same call. CALL_COUNT if there is
// none.
static enum call_id find_in_table(const char *name, bool any_form) {
    size_t length = any_form ? strcspn(name, "_") : strlen(name);
    enum call_id id = 0;
    for (; id < CALL_COUNT; id++) {
        const char *symbol = call_table[id].symbol;
        if (!strncmp(symbol, name, length) && (!symbol[length] || (any_form && symbol[length] == '_'))) break;
    }
    return id;
}

// A question changes nothing, unless it is a new form of one whose answer we correct or follow.
static bool is_harmless(const char *name) {
    enum call_id older = find_in_table(name, true);
    return is_left_alone(name) ||
           (strstr(name, "Get") && (older == CALL_COUNT || !call_table[older].has_row));
}

static const char *printable(const char *name) {
    TEXT(text, 80);
    text_add_untrusted(&text, name, strlen(name));
    return arena_keep(text.data);
}

// clang-format off
#define SIXTEEN(X, high) X(high##0) X(high##1) X(high##2) X(high##3) X(high##4) X(high##5) X(high##6) X(high##7) \
    X(high##8) X(high##9) X(high##a) X(high##b) X(high##c) X(high##d) X(high##e) X(high##f)
#define STUBS(X) SIXTEEN(X, 0x0) SIXTEEN(X, 0x1) SIXTEEN(X, 0x2) SIXTEEN(X, 0x3)
// clang-format on

#define ONE_MORE(index) +1 // NOLINT(bugprone-macro-parentheses)
static struct newer_call {
    any_function *_Atomic real;
    const char *_Atomic name;
} calls[0 STUBS(ONE_MORE)];

static any_function *note_use(const struct newer_call *call) {
    const char *name = call->name;
    lose_track(name ? name : "a newer call");
    return call->real;
}

#define DEFINE_STUB(index)                                                                                   \
    static int stub_##index(ANY_DECLARATIONS) {                                                              \
        return note_use(&calls[index])(a, b, c, d, e, f, x, y, rest);                                        \
    }
STUBS(DEFINE_STUB)

void *newer_call_wrapper(void *function, const char *name) {
#define LIST_STUB(index) stub_##index,
    static any_function *const stubs[] = {STUBS(LIST_STUB)};
    const struct object *owner = object_at((uintptr_t)function);
    if (!owner || !starts_with(base_name(owner->path), "libcuda.") || is_harmless(name)) return function;
    for (size_t i = 0; i < COUNT_OF(calls); i++) {
        any_function *taken = NULL;
        if (atomic_compare_exchange_strong(&calls[i].real, &taken, function)) calls[i].name = printable(name);
        if (!taken || taken == function) return stubs[i];
    }
    lose_track(printable(name));
    return function;
}

struct search {
    const char *only;
    struct dl_phdr_info driver;
    const char *found;
};

static int find_driver(struct dl_phdr_info *info, size_t size, void *state) {
    (void)size;
    ((struct search *)state)->driver = *info;
    return starts_with(base_name(info->dlpi_name), "libcuda.");
}

static int find_newer_import(struct dl_phdr_info *info, size_t size, void *state) {
    (void)size;
    struct search *search = state;
    if ((search->only && strcmp(info->dlpi_name, search->only) != 0) ||
        info->dlpi_addr == search->driver.dlpi_addr || !find_dynamic_name(info, "libcuda.so.1"))
        return 0;
    struct range names = dynamic_names(info);
    for (const char *name = (const char *)names.start; range_holds(names, (uintptr_t)name);
         name += strlen(name) + 1)
        if (starts_with(name, "cu") && name[2] >= 'A' && name[2] <= 'Z' &&
            find_in_table(name, false) == CALL_COUNT && !is_harmless(name) &&
            find_dynamic_name(&search->driver, name)) {
            search->found = name;
            return 1;
        }
    return 0;
}

void newer_calls_look_at_imports(const char *only) {
    struct search search = {only};
    if (dl_iterate_phdr(find_driver, &search) && dl_iterate_phdr(find_newer_import, &search))
        lose_track(printable(search.found));
}
