// What a program asks for through include/cudaguard.h.
#include "base/arena.h"
#include "cudaguard.h"
#include "guard/pieces.h"
#include "hooks/families.h"
#include "launch/results.h"
#include "report/summary.h"
#include "report/suspects.h"
#include "report/verdict.h"

#include <limits.h>

enum { LONGEST_NAME = 80 };

static void set_name(struct allocation *allocation, const void *name) { allocation->name = name; }

// A pool may name its pieces millions of times, with a few names.
static const char *kept_name(const char *name) {
    static const char *_Atomic recent[4096];
    TEXT(safe, LONGEST_NAME + 1);
    text_add_untrusted(&safe, name, strnlen(name, LONGEST_NAME));
    uint64_t hash = 0;
    for (size_t i = 0; i < safe.length; i++) hash = hash_word(hash, (unsigned char)safe.data[i]);
    const char *known = recent[hash % COUNT_OF(recent)];
    if (!known || strcmp(known, safe.data) != 0)
        recent[hash % COUNT_OF(recent)] = known = arena_keep(safe.data);
    return known;
}

void hooks_name_block(uintptr_t address, const char *name) {
    if (name) allocations_update(address, set_name, kept_name(name));
}

void hooks_take_piece(struct range range, size_t padding, const struct stack *at) {
    if (!range.size || !process_uses_cuda()) return;
    struct allocation piece = {range, summary_count(TALLY_ALLOCATIONS), .is_piece = true,
                               .has_canary = padding > 0, .allocated_at = at};
    if (allocations_add_piece(&piece, padding))
        pieces_add(&piece, padding);
    else
        summary_caveat("not checked: the piece declared at %s, which does not lie in one CUDA block",
                       PLACE(at));
}

bool hooks_give_back_pieces(struct range range) {
    if (!process_uses_cuda()) return false;
    // Its damage must be told while its record is still there.
    results_report_damage();
    pieces_drop(range);
    return allocations_drop_pieces(range);
}

static void begin_test(const char *path) {
    findings_start_over();
    suspects_forget();
    output_open();
    output_copy_to(path ? path : "");
}

static int end_test(const struct stack *at) {
    if (process_uses_cuda() && !process_state.inherited) check_contexts(NULL, NULL, at);
    verdict_release_unread();
    output_copy_to("");
    return (int)smaller(findings_counted(SEVERITY_ERROR) + findings_counted(SEVERITY_WARNING), INT_MAX);
}

EXPORTED cudaguard_listener cudaguard_listen;

int cudaguard_listen(int verb, const void *pointer, size_t size, size_t padding, const char *text) {
    const struct stack *at = stack_capture(RETURN_SLOT());
    if (verb == CUDAGUARD_PAUSE)
        summary_caveat("not checked: the calls made while the program had paused checking");
    if (verb == CUDAGUARD_PAUSE || verb == CUDAGUARD_RESUME) verdict_pause(verb == CUDAGUARD_PAUSE);
    if (verb == CUDAGUARD_BEGIN_TEST) begin_test(text);
    if (verb == CUDAGUARD_END_TEST) return end_test(at);
    if (!process_uses_cuda()) return 0;
    if (verb == CUDAGUARD_NAME) hooks_name_block((uintptr_t)pointer, text);
    if (verb == CUDAGUARD_POOL_TAKE) hooks_take_piece((struct range){(uintptr_t)pointer, size}, padding, at);
    if (verb == CUDAGUARD_POOL_GIVE_BACK) hooks_give_back_pieces(range_at((uintptr_t)pointer));
    if (verb != CUDAGUARD_CHECK) return 0;
    check_contexts(NULL, NULL, at);
    halt_if_asked();
    return (int)smaller(findings_in_all(SEVERITY_ERROR), INT_MAX);
}
