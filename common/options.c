#include "common/options.h"

#include "common/environment.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <strings.h>
#include <unistd.h>

struct options options;

struct option;
// Stores `value`, or adds to `expected` what the value should have been.
typedef bool value_parser(const struct option *option, const char *value, void *field, struct text *expected);
static value_parser parse_FLAG, parse_FLAG_OR_AUTO, parse_CHOICE, parse_NUMBER, parse_SPAN, parse_TEXT,
    parse_BREAK;

static const struct option {
    const char *name, *initial, *choices, *help;
    value_parser *parse;
    size_t offset;
} table[] = {
#define OPTION_AS(field, name, type, initial, choices, help)                                                 \
    {name, initial, choices, help, parse_##type, offsetof(struct options, field)},
#include "common/options.def"
};

// The position of `word` in a list like "a|b|c", or -1.
static int position_in(const char *list, const char *word) {
    for (int position = 0;; position++) {
        size_t length = strcspn(list, "|");
        if (length == strlen(word) && strncasecmp(list, word, length) == 0) return position;
        if (!list[length]) return -1;
        list += length + 1;
    }
}

static bool read_number(const char **text, uint64_t *number) {
    if (!isdigit((unsigned char)**text)) return false;
    char *end;
    errno = 0;
    *number = strtoull(*text, &end, 10);
    *text = end + strspn(end, " \t");
    return errno == 0;
}

static bool parse_FLAG(const struct option *option, const char *value, void *field, struct text *expected) {
    (void)option;
    int position = position_in("0|1|off|on|no|yes|false|true", value);
    *(bool *)field = position % 2 == 1;
    text_add(expected, "0 or 1");
    return position >= 0;
}

static bool parse_FLAG_OR_AUTO(const struct option *option, const char *value, void *field,
                               struct text *expected) {
    bool on = false;
    bool is_auto = strcasecmp(value, "auto") == 0;
    text_add(expected, "auto, ");
    bool is_flag = parse_FLAG(option, value, &on, expected);
    *(int *)field = is_auto ? 2 : on;
    return is_auto || is_flag;
}

static bool parse_CHOICE(const struct option *option, const char *value, void *field, struct text *expected) {
    *(int *)field = position_in(option->choices, value);
    text_add(expected, "one of %s", option->choices);
    return *(int *)field >= 0;
}

static bool parse_NUMBER(const struct option *option, const char *value, void *field, struct text *expected) {
    char *dots;
    unsigned long least = strtoul(option->choices, &dots, 10);
    unsigned long most = strtoul(dots + 2, NULL, 10);
    uint64_t *number = field;
    bool power_of_two = option->offset == offsetof(struct options, align);
    text_add(expected, "a %s from %lu to %lu", power_of_two ? "power of two" : "whole number", least, most);
    return read_number(&value, number) && !*value && *number >= least && *number <= most &&
           !(power_of_two && (*number & (*number - 1)));
}

static bool parse_SPAN(const struct option *option, const char *value, void *field, struct text *expected) {
    (void)option;
    struct span *span = field;
    text_add(expected, "N, N-M or N-, counting from 1");
    if (!read_number(&value, &span->first)) return false;
    span->last = span->first;
    if (*value == '-') {
        value += 1 + strspn(value + 1, " \t");
        span->last = UINT64_MAX;
        if (*value && !read_number(&value, &span->last)) return false;
    }
    return !*value && span->first >= 1 && span->first <= span->last;
}

static bool is_source_map(const char *pairs) {
    for (; *pairs; pairs += *pairs == '|') {
        pairs += strspn(pairs, " \t");
        size_t old_length = strcspn(pairs, "=|");
        if (!old_length || pairs[old_length] != '=') return false;
        pairs += old_length + 1 + strspn(pairs + old_length + 1, " \t");
        if (!*pairs || *pairs == '|') return false;
        pairs += strcspn(pairs, "|");
    }
    return true;
}

static bool parse_TEXT(const struct option *option, const char *value, void *field, struct text *expected) {
    if (option->offset == offsetof(struct options, source_map) && !is_source_map(value)) {
        text_add(expected, "OLD=NEW, with | between pairs");
        return false;
    }
    struct text stored = text_in(field, OPTION_TEXT_LIMIT);
    text_add_bytes(&stored, value, strlen(value));
    text_add(expected, "at most %d bytes", OPTION_TEXT_LIMIT - 1);
    return stored.length == strlen(value);
}

static bool parse_BREAK(const struct option *option, const char *value, void *field, struct text *expected) {
    static const char word[] = "kernel";
    struct breaks *breaks = field;
    TEXT(unused, 1);
    text_add(expected, "0, 1 or kernel:NAME");
    *breaks = (struct breaks){0};
    if (strncasecmp(value, word, strlen(word)) != 0)
        return parse_FLAG(option, value, &breaks->at_findings, &unused);
    value += strlen(word) + strspn(value + strlen(word), " \t");
    return *value == ':' && value[1] && parse_TEXT(option, value + 1, breaks->kernel, &unused);
}

static size_t edit_distance(const char *typed, const char *name) {
    size_t row[32];
    size_t length = smaller(strlen(name), COUNT_OF(row) - 1);
    for (size_t j = 0; j <= length; j++) row[j] = j;
    for (size_t i = 0; typed[i]; i++) {
        size_t diagonal = row[0]++;
        for (size_t j = 1; j <= length; j++) {
            size_t replaced = diagonal + (typed[i] != name[j - 1]);
            diagonal = row[j];
            row[j] = smaller(replaced, smaller(row[j], row[j - 1]) + 1);
        }
    }
    return row[length];
}

static const struct option *nearest_option(const char *name) {
    const struct option *nearest = table;
    FOR_EACH_ITEM (option, table) {
        if (strcmp(name, option->name) == 0) return option;
    }
    FOR_EACH_ITEM (option, table) {
        if (edit_distance(name, option->name) < edit_distance(name, nearest->name)) nearest = option;
    }
    return nearest;
}

static char *trim(char *text) {
    while (isspace((unsigned char)*text)) text++;
    size_t length = strlen(text);
    while (length > 0 && isspace((unsigned char)text[length - 1])) text[--length] = '\0';
    return text;
}

static void add_quoted(struct text *text, const char *typed) {
    text_add(text, "\"");
    text_add_untrusted(text, typed, smaller(strlen(typed), 80));
    text_add(text, "\"");
}

static enum options_outcome apply(char *setting, struct options *into, struct text *problem) {
    char *name = trim(strsep(&setting, "="));
    for (char *letter = name; *letter; letter++)
        *letter = (char)(*letter == '-' ? '_' : tolower((unsigned char)*letter));
    if (!*name && !setting) return OPTIONS_READ;
    if (strcmp(name, "help") == 0) return OPTIONS_WANT_HELP;

    const struct option *option = nearest_option(name);
    if (strcmp(name, option->name) != 0) {
        text_add(problem, "there is no option ");
        add_quoted(problem, name);
        text_add(problem, "; did you mean \"%s\"?", option->name);
        return OPTIONS_WRONG;
    }
    if (!setting && option->parse != parse_FLAG && option->parse != parse_FLAG_OR_AUTO &&
        option->parse != parse_BREAK) {
        text_add(problem, "%s needs a value, as in %s=VALUE", name, name);
        return OPTIONS_WRONG;
    }
    const char *value = setting ? trim(setting) : "1";
    TEXT(expected, 128);
    if (option->parse(option, value, (char *)into + option->offset, &expected)) return OPTIONS_READ;
    text_add(problem, "%s must be %s, not ", name, expected.data);
    add_quoted(problem, value);
    if (option->parse != parse_TEXT && strchr(value, '='))
        text_add(problem, "; separate options with commas");
    return OPTIONS_WRONG;
}

enum options_outcome options_parse(const char *settings, struct options *into, struct text *problem) {
    memset(into, 0, sizeof *into);
    FOR_EACH_ITEM (option, table) {
        TEXT(unused, 1);
        option->parse(option, option->initial, (char *)into + option->offset, &unused);
    }
    TEXT(copy, OPTIONS_LIMIT);
    text_add_bytes(&copy, settings, strlen(settings));
    if (copy.length < strlen(settings)) {
        text_add(problem, "the options may take at most %d bytes", OPTIONS_LIMIT - 1);
        return OPTIONS_WRONG;
    }
    enum options_outcome outcome = OPTIONS_READ;
    for (char *rest = copy.data; rest && outcome == OPTIONS_READ;)
        outcome = apply(strsep(&rest, ",\n"), into, problem);
    return outcome;
}

void options_describe(struct text *help, const char *prefix) {
    FOR_EACH_ITEM (option, table) {
        text_add(help, "  %s%s=%s", prefix, option->name, option->initial);
        if (*option->choices) text_add(help, "  (%s)", option->choices);
        text_add(help, "\n      %s\n", option->help);
    }
}

void options_load(void) {
    const char *settings = getenv(OPTIONS_VARIABLE);
    TEXT(problem, 512);
    enum options_outcome outcome = options_parse(settings ? settings : "", &options, &problem);
    if (outcome == OPTIONS_READ) return;

    TEXT(message, 8192);
    if (outcome == OPTIONS_WANT_HELP) {
        text_add(&message, "cudaguard: set " OPTIONS_VARIABLE "=name=value,name=value. The defaults:\n");
        options_describe(&message, "");
    } else {
        text_add(&message, "cudaguard: %s\ncudaguard: " OPTIONS_VARIABLE "=help lists the options\n",
                 problem.data);
    }
    write_fully(STDERR_FILENO, message.data, message.length);
    _Exit(outcome == OPTIONS_WANT_HELP ? EXIT_SUCCESS : EXIT_BAD_OPTIONS);
}

void options_add_cache_folder(struct text *path, const char *name) {
    if (strcmp(options.cache_dir, "off") == 0) return;
    if (*options.cache_dir)
        text_add(path, "%s/%s", options.cache_dir, name);
    else if (*variable_text("XDG_CACHE_HOME") == '/')
        text_add(path, "%s/cudaguard/%s", variable_text("XDG_CACHE_HOME"), name);
    else if (*variable_text("HOME") == '/')
        text_add(path, "%s/.cache/cudaguard/%s", variable_text("HOME"), name);
}
