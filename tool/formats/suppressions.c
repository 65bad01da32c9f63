#include "tool/formats/suppressions.h"

#include "common/wire.h"
#include "tool/base/files.h"

#include <errno.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <strings.h>
#include <unistd.h>

#define BLANKS " \t\f\v"
#define BYTE_ORDER_MARK "\xef\xbb\xbf"

enum { LONGEST_SUGGESTED_PATTERN = 200 };

static const char *const keys[KEY_COUNT] = {"rule", "kernel", "function", "file", "library"};

static const char *const rules[] = {
#define RULE(identifier, name, ...) name,
#include "common/rules.def"
#undef RULE
};

// Drops the blanks, and puts a backslash before each of `escaped`. The caller frees it.
static char *squeezed(const char *text, const char *escaped) {
    char *copy = calloc(2, strlen(text) + 1);
    if (!copy) abort();
    for (char *next = copy; *text; text++) {
        if (strchr(escaped, *text)) *next++ = '\\';
        if (!strchr(BLANKS, *text)) *next++ = *text;
    }
    return copy;
}

// A file also matches by what follows any of its slashes.
static bool fits(const char *pattern, const char *subject, enum suppression_key key) {
    char *name = squeezed(subject, "");
    bool found = false;
    for (const char *tail = name; tail && *tail && !found;) {
        found = fnmatch(pattern, tail, FNM_CASEFOLD) == 0;
        tail = key == KEY_FILE ? strchr(tail, '/') : NULL;
        if (tail) tail++;
    }
    free(name);
    return found;
}

static bool names_a_rule(const char *pattern) {
    FOR_EACH_ITEM (rule, rules) {
        if (fits(pattern, *rule, KEY_RULE)) return true;
    }
    return false;
}

static bool refuse(struct text *problem, const char *typed, const char *fault) {
    text_add(problem, "\"");
    text_add_untrusted(problem, typed, strnlen(typed, 80));
    text_add(problem, "\" %s", fault);
    return false;
}

static bool parse_term(char *term, struct suppression *suppression, struct text *problem) {
    if (!*term) return true;
    const char *name = strsep(&term, "=");
    enum suppression_key key = 0;
    while (key < KEY_COUNT && strcasecmp(name, keys[key]) != 0) key++;
    if (!term) return refuse(problem, name, "is not KEY=PATTERN, as in rule=leak");
    if (key == KEY_COUNT)
        return refuse(problem, name, "is no key; the keys are rule, kernel, function, file and library");
    if (suppression->patterns[key]) return refuse(problem, name, "comes twice; give each suppression a line");
    if (!*term) return refuse(problem, name, "has no pattern");
    if (strchr(term, '=')) return refuse(problem, term, "holds a second =; put ; between terms");
    if (strchr(term, '"')) return refuse(problem, term, "holds a quotation mark; patterns need none");
    suppression->patterns[key] = squeezed(term, "[\\");
    return key != KEY_RULE || names_a_rule(suppression->patterns[key]) ||
           refuse(problem, term, "is the name of no rule");
}

static bool parse_line(struct suppressions *list, const char *line, size_t length, size_t number,
                       struct text *problem) {
    if (length > LONGEST_SUPPRESSION || memchr(line, '\0', length)) {
        text_add(problem,
                 length > LONGEST_SUPPRESSION ? "a line may take at most %d bytes"
                                              : "there is a NUL byte; save the file as UTF-8",
                 LONGEST_SUPPRESSION);
        return false;
    }
    TEXT(code, LONGEST_SUPPRESSION + 1);
    text_add_bytes(&code, line, length);
    code.length = strcspn(code.data, "#");
    while (code.length && strchr(BLANKS, code.data[code.length - 1])) code.length--;
    code.data[code.length] = '\0';
    if (!code.data[strspn(code.data, BLANKS ";")]) return true; // With no term, it would match everything.

    list->items = reallocarray(list->items, list->count + 1, sizeof *list->items);
    if (!list->items) abort();
    struct suppression *suppression = &list->items[list->count++];
    *suppression = (struct suppression){number, .text = strdup(code.data + strspn(code.data, BLANKS))};
    char *terms = squeezed(code.data, "");
    bool right = true;
    for (char *rest = terms; rest && right;) right = parse_term(strsep(&rest, ";"), suppression, problem);
    free(terms);
    return right;
}

bool suppressions_parse(struct suppressions *list, const char *bytes, size_t length, struct text *problem) {
    *list = (struct suppressions){0};
    const char *end = bytes + length;
    for (size_t number = 1; bytes < end; number++) {
        // On any line, because files get joined.
        if (end - bytes >= 3 && memcmp(bytes, BYTE_ORDER_MARK, 3) == 0) bytes += 3;
        const char *stop = bytes;
        while (stop < end && *stop != '\n' && *stop != '\r') stop++;
        TEXT(fault, 512);
        if (!parse_line(list, bytes, (size_t)(stop - bytes), number, &fault)) {
            text_add(problem, "line %zu: %s", number, fault.data);
            suppressions_clear(list);
            return false;
        }
        bytes = stop + (stop < end) + (end - stop >= 2 && memcmp(stop, "\r\n", 2) == 0);
    }
    return true;
}

bool suppressions_load(struct suppressions *list, const char *path, struct text *problem) {
    static char bytes[LARGEST_SUPPRESSIONS_FILE + 1];
    *list = (struct suppressions){0};
    struct stat status;
    const char *why = NULL;
    // Each process reads it again, which a pipe would not allow.
    int file = file_open_regular(path, &status, &why);
    ssize_t length = file < 0 ? -1 : read(file, bytes, sizeof bytes);
    if (length < 0) text_add(problem, "%s", file < 0 ? why : strerror(errno));
    if (length > LARGEST_SUPPRESSIONS_FILE) text_add(problem, "it may take at most 1 MiB");
    if (file >= 0) close(file);
    return length >= 0 && length <= LARGEST_SUPPRESSIONS_FILE &&
           suppressions_parse(list, bytes, (size_t)length, problem);
}

void suppressions_clear(struct suppressions *list) {
    for (size_t i = 0; i < list->count; i++) {
        free(list->items[i].text);
        FOR_EACH_ITEM (pattern, list->items[i].patterns) {
            free(*pattern);
        }
    }
    free(list->items);
    *list = (struct suppressions){0};
}

// A related place, such as where a block was allocated, is not where the mistake is.
static bool any_fits(const char *pattern, const json_t *frames, enum suppression_key key) {
    size_t index;
    const json_t *frame;
    json_array_foreach(frames, index, frame) {
        if (!member_is(frame, "role", "related") && fits(pattern, member_text(frame, keys[key]), key))
            return true;
    }
    return false;
}

static bool matches(const struct suppression *suppression, const json_t *finding) {
    for (enum suppression_key key = 0; key < KEY_COUNT; key++) {
        const char *pattern = suppression->patterns[key];
        if (pattern && !fits(pattern, member_text(finding, keys[key]), key) &&
            !any_fits(pattern, json_object_get(finding, "places"), key) &&
            !any_fits(pattern, json_object_get(finding, "stack"), key))
            return false;
    }
    return true;
}

bool suppressions_match(struct suppressions *list, const json_t *finding) {
    bool any = false;
    for (size_t i = 0; i < list->count; i++)
        if (matches(&list->items[i], finding)) any = list->items[i].used = true;
    return any;
}

static void suggest_term(struct text *line, enum suppression_key key, const char *subject) {
    if (!subject[strspn(subject, BLANKS)]) return;
    text_add(line, "%s%s=", key == KEY_RULE ? "" : "; ", keys[key]);
    size_t length = strnlen(subject, LONGEST_SUGGESTED_PATTERN);
    for (size_t i = 0; i < length; i++) {
        unsigned char byte = (unsigned char)subject[i];
        bool plain = byte >= ' ' && byte < 0x7f && !strchr("#;=*\"", byte);
        text_add(line, "%c", plain ? byte : strchr(BLANKS, byte) ? ' ' : '?');
    }
    if (subject[length]) text_add(line, "*");
}

void suppression_suggest(struct text *line, const json_t *finding) {
    const json_t *place = json_array_get(json_object_get(finding, "places"), 0);
    if (member_is(place, "role", "related")) place = NULL;
    const char *file = member_text(place, "file");
    suggest_term(line, KEY_RULE, member_text(finding, "rule"));
    suggest_term(line, KEY_KERNEL, member_text(finding, "kernel"));
    suggest_term(line, KEY_FUNCTION, member_text(place, "function"));
    suggest_term(line, *file ? KEY_FILE : KEY_LIBRARY,
                 *file ? base_name(file) : member_text(place, "library"));
}
