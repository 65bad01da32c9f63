#include "tool/commands/explain_rule.h"

#include "common/options.h"
#include "tool/commands/run.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>

#define FAINTEST_LIKENESS 0.125

// Built in, so that it is there wherever the program is installed.
extern const char explain_page[];
__asm__(".pushsection .rodata\n"
        ".globl explain_page\n" /* Link-time optimization may put its users in another object. */
        "explain_page: .incbin \"docs/explain.md\"\n"
        ".byte 0\n"
        ".popsection");

static const struct rule_row {
    const char *name, *severity;
} rules[] = {
#define ERROR "error"
#define WARNING "warning"
#define RULE(identifier, name, severity) {name, severity},
#include "common/rules.def"
#undef RULE
};

// The text under the rule's heading, which starts with a line that sums it up.
static const char *section_of(const struct rule_row *rule) {
    TEXT(heading, 128);
    text_add(&heading, "\n## %s\n\n", rule->name);
    const char *found = strstr(explain_page, heading.data);
    return found ? found + heading.length : "docs/explain.md does not describe this rule.\n";
}

static int list_rules(void) {
    puts("usage: cudaguard explain RULE\n");
    FOR_EACH_ITEM (rule, rules) {
        const char *summary = section_of(rule);
        printf("%-20s %-8s %.*s\n", rule->name, rule->severity, (int)strcspn(summary, "\n"), summary);
    }
    return EXIT_SUCCESS;
}

// Whether only one of the section's two examples has this line.
static bool is_changed(const char *section, size_t size, const char *line, size_t length) {
    const char *first = memmem(section, size, line - 1, length + 2);
    return first == line - 1 && !memmem(line, size - (size_t)(line - section), line - 1, length + 2);
}

static int show_rule(const struct rule_row *rule) {
    printf("%s[%s]: ", rule->severity, rule->name);
    const char *section = section_of(rule);
    const char *next = strstr(section, "\n## ");
    size_t size = next ? (size_t)(next - section) : strlen(section);
    bool in_code = false;
    for (const char *line = section; line < section + size; line += strcspn(line, "\n") + 1) {
        size_t length = strcspn(line, "\n");
        bool is_fence = starts_with(line, "```");
        in_code ^= is_fence;
        if (is_fence) continue;
        if (in_code && length) printf("  %c ", is_changed(section, size, line, length) ? '>' : ' ');
        printf("%.*s\n", (int)length, line);
    }
    return EXIT_SUCCESS;
}

// From "cudaguard[12]: error[BAD_SIZE]: ..." or "bad size", makes "bad-size".
static void add_plain_name(struct text *name, const char *typed) {
    const char *label = strcasestr(typed, "error[");
    if (!label) label = strcasestr(typed, "warning[");
    bool apart = false;
    for (const char *at = label ? strchr(label, '[') : typed; *at && *at != ']'; at++) {
        bool is_letter = isalnum((unsigned char)*at);
        if (is_letter) text_add(name, "%s%c", apart && name->length ? "-" : "", tolower((unsigned char)*at));
        apart = !is_letter;
    }
}

// By shared pairs of letters, which forgives words that are missing or out of order, as well as slips.
static double likeness(const char *typed, const char *name) {
    TEXT(a, 300);
    TEXT(b, 300);
    text_add(&a, "-%s-", typed);
    text_add(&b, "-%s-", name);
    size_t shared = 0;
    for (const char *pair = b.data; pair[1]; pair++) shared += memmem(a.data, a.length, pair, 2) != NULL;
    return (double)shared / (double)(a.length + b.length);
}

int explain_rule(char **arguments) {
    if (!*arguments || is_help_flag(*arguments)) return list_rules();
    TEXT(typed, 256);
    for (; *arguments; arguments++) text_add(&typed, "%s%s", typed.length ? " " : "", *arguments);
    TEXT(name, 256);
    add_plain_name(&name, typed.data);
    const struct rule_row *nearest = rules;
    FOR_EACH_ITEM (rule, rules) {
        if (strcmp(name.data, rule->name) == 0) return show_rule(rule);
        if (likeness(name.data, rule->name) > likeness(name.data, nearest->name)) nearest = rule;
    }
    TEXT(hint, 128);
    if (likeness(name.data, nearest->name) >= FAINTEST_LIKENESS)
        text_add(&hint, "did you mean \"%s\"? ", nearest->name);
    text_add(&hint, "`cudaguard explain` lists the rules");
    return complain(EXIT_BAD_OPTIONS, "there is no rule ", typed.data, hint.data);
}
