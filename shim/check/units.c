// Sizes that are legal but in the wrong unit: elements for bytes, or the size of a pointer.
// The same numbers occur in correct programs, so each rule also asks how the size was computed. Only
// operators count there, never a name.
#include "base/heap.h"
#include "check/explain.h"

#include <ctype.h>
#include <stdatomic.h>

enum { SIZE_ARGUMENT = 2 }; // Of every copy and set that takes one size in bytes.

// Asking for the source is slow, so each line is asked about once.
static bool is_first_question(const struct stack *stack) {
    static const struct stack *_Atomic asked[4096];
    return atomic_exchange(&asked[hash_word(0, (uintptr_t)stack) % COUNT_OF(asked)], stack) != stack;
}

static bool is_name_letter(char letter) { return isalnum((unsigned char)letter) || letter == '_'; }

static bool starts_with_sizeof(const char *text) {
    return starts_with(text, "sizeof") && !is_name_letter(text[strlen("sizeof")]);
}

// It has sizeof, a division, a shift or a number to multiply by, so its author was thinking of bytes or
// parts.
static bool is_scaled(const char *size) {
    for (const char *at = size; *at; at++) {
        bool starts_word = at == size || !is_name_letter(at[-1]);
        if (starts_word && (starts_with_sizeof(at) || (isdigit((unsigned char)*at) && strchr(size, '*'))))
            return true;
    }
    return strchr(size, '/') || strstr(size, ">>") || strstr(size, "<<");
}

static bool is_sizeof(const char *size, const char *pointer) {
    pointer = without_casts(pointer);
    size_t length = strlen(pointer);
    if (!starts_with_sizeof(size) || !length || *pointer == '&') return false;
    size += strlen("sizeof");
    size += strspn(size, "( ");
    return strncmp(size, pointer, length) == 0 && size[length + strspn(size + length, ") ")] == '\0';
}

// An array of exactly eight bytes is spelled the same, so the operand must be known to be larger.
static bool is_more_than_a_pointer(const struct address_info *where) {
    enum { SMALLEST_HEAP_BLOCK = 24 };
    if (where->region == REGION_LIVE)
        return where->allocation.range.size > sizeof(void *) &&
               where->address == where->allocation.range.start;
    return where->region == REGION_HOST && heap_apparent_size(where->address) > SMALLEST_HEAP_BLOCK;
}

static void check_sizeof_pointer(struct call *call, const struct address_info *const *sides) {
    struct source_call source;
    size_t position = (size_t)call->request.transfer.size_argument;
    if ((!is_more_than_a_pointer(sides[0]) && !is_more_than_a_pointer(sides[1])) ||
        !is_first_question(call_stack(call)) ||
        !output_ask_source(call_stack(call), call_name(call).text, &source) || source.count <= position)
        return;
    for (size_t i = 0; i < 2; i++) {
        const char *pointer = without_casts(source.arguments[i]);
        // A member could be an array at the start of a larger struct.
        bool could_be_array = strpbrk(pointer, ".>") && !(sides[i]->region == REGION_LIVE &&
                                                          sides[i]->allocation.kind == MEMORY_DEVICE);
        if (!is_more_than_a_pointer(sides[i]) || could_be_array ||
            !is_sizeof(source.arguments[position], pointer) ||
            (sides[i]->region == REGION_HOST && !heap_confirm_block(sides[i]->address)))
            continue;
        struct finding finding;
        start_about_call(&finding, RULE_SIZEOF_POINTER, call,
                         "covers only 8 B, because sizeof(%s) is the size of a pointer", pointer);
        finding_help(&finding, "use count * sizeof(*%s)", pointer);
        for (size_t j = 0; j < 2; j++)
            if (sides[j]->region == REGION_LIVE) note_allocation(&finding, &sides[j]->allocation);
        call_add_finding(call, &finding);
        return;
    }
}

static void start_count_in_elements(struct finding *finding, const struct stack *stack, const char *callee,
                                    const struct allocation *allocation, size_t element, const char *size) {
    size_t count = allocation->range.size / element;
    finding_start(finding, RULE_COUNT_IN_ELEMENTS, stack,
                  "%s covers %zu B of a block that holds %zu elements of %zu B", callee, count, count,
                  element);
    finding_quote(finding, stack);
    finding_help(finding, "the size is in bytes: use %s * sizeof(element), which is %zu",
                 *size ? size : "count", allocation->range.size);
    note_allocation(finding, allocation);
}

// Until now, it could have been the first of several parts.
bool check_short_download(const struct allocation *allocation, struct finding *finding) {
    const struct contents *contents = &allocation->contents;
    struct call_site download = contents->short_download;
    if (!download.stack || contents->downloaded_otherwise || !is_first_question(download.stack)) return false;
    struct call_name callee = call_name_of(download.call);
    struct spelling size = spelling_at(download.stack, callee.text, SIZE_ARGUMENT);
    if (!*size.text || is_scaled(size.text) || isdigit((unsigned char)*size.text)) return false;
    start_count_in_elements(finding, download.stack, callee.text, allocation, contents->short_download_ratio,
                            size.text);
    finding_note(finding, "the rest of the block was never copied back");
    return true;
}

void check_transfer_units(struct call *call, const struct transfer *transfer, const struct address_info *to,
                          const struct address_info *from) {
    if (call->outer || !call->request.transfer.size_argument) return;
    if (transfer->width == sizeof(void *))
        check_sizeof_pointer(call, (const struct address_info *[]){to, from});
}

void check_input_units(struct call *call, const struct launch *launch, const struct reference *reference) {
    const struct parameter_type *type = &launch->kernel->parameters[reference->parameter].type;
    size_t count = type->element_size > 1 ? reference->block.size / type->element_size : 0;
    struct allocation allocation;
    if (count < 16 || !reference->partly_filled || reference->address != reference->block.start ||
        !allocations_find(reference->address, &allocation))
        return;
    const struct contents *contents = &allocation.contents;
    struct call_site write = contents->short_write;
    if (contents->uploaded != count || contents->written_otherwise || !write.stack ||
        (!launch_has_integer(launch, count) && launch_threads(launch) != count) ||
        launch_has_integer(launch, count / type->element_size) || !is_first_question(write.stack))
        return;
    struct call_name callee = call_name_of(write.call);
    struct spelling size = spelling_at(write.stack, callee.text, SIZE_ARGUMENT);
    // A kernel that may write could be filling the rest itself, so that case needs the source.
    if (is_scaled(size.text) || (!*size.text && !type->points_to_const)) return;
    struct finding finding;
    start_count_in_elements(&finding, write.stack, callee.text, &allocation, type->element_size, size.text);
    name_kernel(&finding, launch);
    finding_note(&finding, "%s, at %s, takes all %zu elements as argument %u", launch_title(launch).text,
                 PLACE(call_stack(call)), count, reference->parameter + 1);
    call_add_finding(call, &finding);
}
