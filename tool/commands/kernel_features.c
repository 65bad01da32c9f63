#include "tool/commands/kernel_features.h"

#include "tool/base/tokens.h"

#include <regex.h>

#define WORD_STARTS "(^|[^[:alnum:]_])"
#define CALLED "[[:space:]]*\\("

// In code, and in the text of an asm statement.
static const struct feature {
    const char *code, *assembly;
} atomics = {WORD_STARTS
             "(atomic(Add|Sub|Exch|Min|Max|Inc|Dec|CAS|And|Or|Xor)(_block|_system)?" CALLED
             "|__nv_atomic_[a-z_]+" CALLED "|(cuda|std)::atomic(_ref)?[[:space:]]*<)"
             "|(\\.|->)(fetch_(add|sub|min|max|and|or|xor)|compare_exchange_(weak|strong))" CALLED,
             WORD_STARTS "(atom|red)\\."},
  timers = {WORD_STARTS "(clock|clock64|chrono::[a-z_]+::now)" CALLED, "%(clock|globaltimer)"},
  allocation = {WORD_STARTS "(malloc" CALLED "|new[[:space:]])", WORD_STARTS "malloc"},
  shared_memory = {WORD_STARTS "__shared__", "\\.shared"};

static bool matches(const char *pattern, const char *start, const char *end) {
    regex_t compiled;
    if (regcomp(&compiled, pattern, REG_EXTENDED | REG_NOSUB) != 0) return false;
    bool found = regexec(&compiled, start, 0, &(regmatch_t){0, (regoff_t)(end - start)}, REG_STARTEND) == 0;
    regfree(&compiled);
    return found;
}

static bool uses(const struct feature *feature, const char *code, const char *end) {
    bool in_assembly = false;
    for (const char *at = code; at < end; at = skip_token(at)) {
        if (*at == ';') in_assembly = false;
        if (*at != '"') continue;
        in_assembly |= matches(WORD_STARTS "(asm|__asm__)[^;]*$", code, at);
        if (matches(feature->code, code, at) ||
            (in_assembly && matches(feature->assembly, at, skip_token(at))))
            return true;
        code = skip_token(at);
    }
    return code < end && matches(feature->code, code, end);
}

// Text under #if may be no part of this build, so the use must be outside all such, or in both branches.
static bool always_uses(const struct feature *feature, const char *source) {
    int depth = 0;
    int branches = 0;
    for (const char *part = source, *end; *part; part = end) {
        const char *directive = part + strspn(part, " \t\n");
        if (starts_with(directive, "#if") && depth++ == 0) branches = 0;
        if (starts_with(directive, "#endif")) depth--;
        end = strchrnul(directive, '\n');
        while (*end && end[strspn(end, " \t\n")] != '#') end = strchrnul(end + 1, '\n');
        if (uses(feature, part, end) && (depth <= 0 || ++branches == 2)) return true;
    }
    return false;
}

struct kernel_features features_of_source(const char *source) {
    const char *end = source + strlen(source);
    return (struct kernel_features){uses(&timers, source, end), uses(&shared_memory, source, end),
                                    uses(&atomics, source, end), always_uses(&atomics, source),
                                    uses(&allocation, source, end)};
}
