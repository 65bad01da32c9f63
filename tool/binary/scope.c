#include "tool/binary/scope.h"

#include "tool/base/tokens.h"

#include <ctype.h>

enum { DEEPEST_BRACES = 256 };

// What was seen since the last brace or semicolon.
struct declaration {
    bool global, device, host, parameters, holds_line;
};

struct scan {
    enum scope scopes[DEEPEST_BRACES];
    size_t depth;
    struct declaration declaration;
    struct line_scope found;
};

static enum scope *innermost(struct scan *scan) {
    return &scan->scopes[smaller(scan->depth, DEEPEST_BRACES - 1)];
}

static enum scope scope_opened(struct declaration declaration, enum scope around) {
    if (declaration.global) return SCOPE_KERNEL;
    if (declaration.device && declaration.parameters)
        return declaration.host ? SCOPE_HOST_DEVICE : SCOPE_DEVICE;
    return around == SCOPE_NONE && declaration.parameters ? SCOPE_HOST : around;
}

static bool is_word(const char *start, const char *end, const char *word) {
    return (size_t)(end - start) == strlen(word) && starts_with(start, word);
}

static void note_token(struct scan *scan, const char *start, const char *end) {
    struct declaration *declaration = &scan->declaration;
    declaration->global |= is_word(start, end, "__global__");
    declaration->device |= is_word(start, end, "__device__");
    declaration->host |= is_word(start, end, "__host__");
    declaration->parameters |= *start == '(';
    if (*start == '{') {
        enum scope opened = scope_opened(*declaration, *innermost(scan));
        // A function's heading belongs to it.
        if (declaration->holds_line && scan->found.scope == SCOPE_NONE) scan->found.scope = opened;
        scan->depth++;
        *innermost(scan) = opened;
    }
    if (*start == '}' && scan->depth) scan->depth--;
    if (strchr("{};", *start)) *declaration = (struct declaration){0};
}

static const char *end_of_token(const char *at) {
    if (*at == '#') {
        while (*at && *at != '\n')
            at = *at == '\\' && isspace((unsigned char)at[1]) ? at + 2 + starts_with(at + 1, "\r\n")
                                                              : at + (*at == '/' ? skip_token(at) - at : 1);
        return at;
    }
    if (!is_name_letter(*at) || isdigit((unsigned char)*at)) return skip_token(at);
    while (is_name_letter(*at)) at++;
    return at;
}

struct line_scope scope_of_line(const char *text, int line) {
    struct scan scan = {0};
    int number = 1;
    const char *at = text;
    while (*at) {
        const char *end = end_of_token(at);
        bool is_code = !isspace((unsigned char)*at) && *at != '#' && !(*at == '/' && end - at > 1);
        if (number <= line && !scan.found.has_tokens) scan.found.scope = *innermost(&scan);
        if (number == line && is_code && !scan.found.has_tokens)
            scan.found.has_tokens = scan.declaration.holds_line = true;
        if (is_code) note_token(&scan, at, end);
        for (; at < end; at++) number += *at == '\n';
    }
    scan.found.line_count = number - (at == text || at[-1] == '\n');
    return scan.found;
}
