// A finding: built by a rule, then printed, counted as a repeat, or held until its cause is known.
#pragma once

#include "report/output.h"

enum severity { SEVERITY_ERROR, SEVERITY_WARNING };

enum rule {
#define RULE(identifier, ...) RULE_##identifier,
#include "common/rules.def"
#undef RULE
};

// Holds no pointers into itself, so it can be copied.
struct finding {
    enum rule rule;
    enum severity severity;
    const struct stack *site; // Findings with one rule and one site are repeats.
    uint64_t device_line;     // Unless this differs too: it tells a kernel's lines apart, or is 0.
    const char *kernel;       // The name of the kernel concerned, which must live for ever, or NULL.
    char title[768];
    char body[4096];
};

const char *rule_name(enum rule rule);

RARELY void finding_start(struct finding *finding, enum rule rule, const struct stack *site,
                          const char *format, ...) PRINTF_LIKE(4);
void finding_extend_title(struct finding *finding, const char *format, ...) PRINTF_LIKE(2);

// Points at a host line and quotes it.
void finding_quote(struct finding *finding, const struct stack *stack);
// Points at the device line of a fault and quotes it.
void finding_quote_device(struct finding *finding, const struct fault_site *site);

// Adds a note to the finding that was printed last.
void finding_postscript(const char *format, ...) PRINTF_LIKE(1);

void finding_help(struct finding *finding, const char *format, ...) PRINTF_LIKE(2);
void finding_note(struct finding *finding, const char *format, ...) PRINTF_LIKE(2);

// Prints and counts the finding, or counts it as a repeat or as suppressed. True if it was printed.
// Rules call report() instead, which puts causes first.
bool finding_print(const struct finding *finding);

// True if this would be a repeat, which is then counted. Spares a rule the work of explaining.
bool finding_counted_as_repeat(enum rule rule, const struct stack *site);

// A new test begins: what was found before is no longer a repeat, nor the cause of anything.
void findings_start_over(void);
// Since then, and in the whole run.
size_t findings_counted(enum severity severity);
size_t findings_in_all(enum severity severity);
size_t findings_suppressed(void);
// The exit status that takes the place of `status`.
int findings_status(int status);
void findings_print_repeats(void);
void findings_forget(void);
