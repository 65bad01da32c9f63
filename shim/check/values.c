// The first kernel that makes NaN, and the first that makes Inf, out of inputs that had none.
#include "check/explain.h"

static const char *const format_names[] = {"", "half", "bfloat16", "float", "double"};
static const size_t format_sizes[] = {1, 2, 2, 4, 8};

static const struct special_value {
    const char *name, *help;
    size_t count_offset, first_offset;
    uint32_t as_argument[4]; // As a float, the top of a double, a half and a bfloat16.
} special_values[] = {
    {"NaN",
     NAN_ADVICE,
     offsetof(struct scan_result, nans),
     offsetof(struct scan_result, first_nan),
     {0x7fc00000, 0x7ff80000, 0x7e00, 0x7fc0}},
    {"Inf",
     "look for a division by zero, or an overflow in exp(), a product or a narrow type",
     offsetof(struct scan_result, positive_infinities),
     offsetof(struct scan_result, first_infinity),
     {0x7f800000, 0x7ff00000, 0x7c00, 0x7f80}},
};

static uint64_t field(const struct scan_result *result, size_t offset) {
    return load_word((const char *)result + offset);
}

uint64_t count_not_finite(const struct scan_result *result, enum not_finite kind) {
    return field(result, special_values[kind].count_offset);
}

// A program that passes NaN or Inf as an argument, even inside a functor, means to store it.
bool launch_is_given_not_finite(const struct launch *launch, enum not_finite kind, bool in_16_bits) {
    const uint32_t *words = special_values[kind].as_argument;
    for (size_t at = 0; at + sizeof *words <= launch->argument_bytes; at += sizeof *words)
        for (size_t i = 0; i < (in_16_bits ? 4 : 2); i++)
            if (memcmp(launch->arguments + at, &words[i], sizeof *words) == 0) return true;
    return false;
}

void explain_operator_values(const struct launch *launch, const struct operator_result *result,
                             enum not_finite kind, struct finding *finding) {
    const struct special_value *special_value = &special_values[kind];
    finding_start(finding, RULE_NOT_FINITE, launch->stack,
                  "%s made %lu %s in its result, from inputs that had none; the first is at index %lu",
                  launch_title(launch).text, count_not_finite(&result->scan, kind), special_value->name,
                  ~field(&result->scan, special_value->first_offset));
    name_kernel(finding, launch);
    finding_quote(finding, launch->stack);
    finding_help(finding, "%s", special_value->help);
    finding_note(finding, "the result has %lu elements of type %s",
                 result->target.size / format_sizes[result->target.format],
                 format_names[result->target.format]);
}

static bool explain(const struct launch *launch, const struct scanned_buffer *buffer,
                    const struct special_value *special_value, bool any_unwritten, struct finding *finding) {
    struct allocation allocation;
    finding_start(finding, RULE_NOT_FINITE, launch->stack,
                  "%s made %lu %s in argument %u, from inputs that had none; the first is at index %lu",
                  launch_title(launch).text, field(&buffer->after, special_value->count_offset),
                  special_value->name, buffer->reference->parameter + 1,
                  ~field(&buffer->after, special_value->first_offset));
    name_kernel(finding, launch);
    finding_quote(finding, launch->stack);
    finding_help(finding, "%s", special_value->help);
    if (any_unwritten)
        finding_note(finding, "some of its memory had never been written, and reading that gives NaN too; "
                              "`cudaguard hunt` tells the two apart");
    finding_note(finding, "the block was read as %s%s", format_names[buffer->target.format],
                 buffer->target.format_is_guess ? ", going by the kernel's name" : "");
    if (allocations_find(buffer->reference->block.start, &allocation)) note_allocation(finding, &allocation);
    return true;
}

// A block of zeros gives a kernel numbers too, if it is plainly an input: 0 / 0 is the usual way to NaN.
static bool gives_numbers(const struct scanned_buffer *buffer) {
    bool is_input = buffer->reference->certain
                        ? buffer->reference->read_only && !buffer->target.format_is_guess
                        : buffer->before.fingerprint == buffer->after.fingerprint;
    return buffer->before.magnitude > 0 ||
           (is_input && buffer->target.format && !buffer->before.unwritten_bytes);
}

bool check_values(const struct launch *launch, const struct scanned_buffer *buffers, size_t count,
                  enum not_finite kind, struct finding *finding) {
    const struct special_value *special_value = &special_values[kind];
    const struct scanned_buffer *maker = NULL;
    bool any_unwritten = false;
    size_t numeric = 0;
    for (const struct scanned_buffer *buffer = buffers; buffer < buffers + count; buffer++) {
        if (field(&buffer->before, special_value->count_offset)) return false;
        if (!maker && field(&buffer->after, special_value->count_offset)) maker = buffer;
        any_unwritten |= buffer->before.unwritten_bytes > 0;
        numeric += gives_numbers(buffer);
    }
    if (!maker || launch_is_given_not_finite(launch, kind, maker->target.format <= FORMAT_BFLOAT16))
        return false;
    // Setting up a table of distances or minima: no numbers in, and next to nothing else out.
    uint64_t elements = maker->target.size / format_sizes[maker->target.format];
    if (!numeric && elements > 2 && field(&maker->after, special_value->count_offset) >= elements - 1)
        return false;
    return explain(launch, maker, special_value, any_unwritten, finding);
}
