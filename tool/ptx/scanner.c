#include "tool/ptx/scanner.h"

int slice_compare(struct slice a, struct slice b) {
    if (a.length != b.length) return a.length < b.length ? -1 : 1;
    return a.length ? memcmp(a.at, b.at, a.length) : 0;
}

bool slice_is(struct slice slice, const char *text) { return slice_compare(slice, slice_of(text)) == 0; }

bool slice_starts_with(struct slice slice, const char *prefix) {
    return slice_is((struct slice){slice.at, smaller(slice.length, strlen(prefix))}, prefix);
}

bool slice_among(struct slice slice, const char *words) {
    while (*words) {
        const char *end = strchrnul(words, ' ');
        if (slice_compare(slice, (struct slice){words, (size_t)(end - words)}) == 0) return true;
        words = *end ? end + 1 : end;
    }
    return false;
}

static unsigned digit_value(char c) {
    if (c >= '0' && c <= '9') return (unsigned)(c - '0');
    c |= 'a' - 'A';
    return c >= 'a' && c <= 'f' ? (unsigned)(c - 'a' + 10) : 16;
}

bool slice_to_integer(struct slice slice, uint64_t *value) {
    if (slice.length > 1 && slice.at[slice.length - 1] == 'U') slice.length--;
    unsigned base = slice_starts_with(slice, "0") ? 8 : 10;
    if (slice_starts_with(slice, "0x") || slice_starts_with(slice, "0X")) base = 16;
    if (slice_starts_with(slice, "0b") || slice_starts_with(slice, "0B")) base = 2;
    size_t first = base == 16 || base == 2 ? 2 : 0;
    *value = 0;
    for (size_t i = first; i < slice.length; i++) {
        unsigned digit = digit_value(slice.at[i]);
        if (digit >= base || __builtin_mul_overflow(*value, base, value) ||
            __builtin_add_overflow(*value, digit, value))
            return false;
    }
    return slice.length > first;
}

struct scanner scanner_for(struct slice text, uint32_t first_line) {
    return (struct scanner){text.at, text.at + text.length, first_line};
}

static bool is_word_character(char c) {
    return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') || c == '_' ||
           c == '$' || c == '%' || c == '.';
}

bool is_word(struct slice token) { return token.length > 0 && is_word_character(token.at[0]); }

static bool is_at(const struct scanner *scanner, const char pair[2]) {
    return scanner->end - scanner->next >= 2 && scanner->next[0] == pair[0] && scanner->next[1] == pair[1];
}

static void advance(struct scanner *scanner) { scanner->line += *scanner->next++ == '\n'; }

void skip_line(struct scanner *scanner) {
    const char *newline = memchr(scanner->next, '\n', (size_t)(scanner->end - scanner->next));
    scanner->next = newline ? newline : scanner->end;
}

static void skip_block_comment(struct scanner *scanner) {
    scanner->next += 2;
    while (scanner->next < scanner->end && !is_at(scanner, "*/")) advance(scanner);
    if (scanner->next < scanner->end) scanner->next += 2;
}

static void skip_blanks(struct scanner *scanner) {
    while (scanner->next < scanner->end) {
        if ((unsigned char)*scanner->next <= ' ')
            advance(scanner);
        else if (is_at(scanner, "//"))
            skip_line(scanner);
        else if (is_at(scanner, "/*"))
            skip_block_comment(scanner);
        else
            return;
    }
}

static void skip_rest_of_word(struct scanner *scanner, bool is_directive) {
    while (scanner->next < scanner->end) {
        if (is_at(scanner, "::"))
            scanner->next += 2;
        else if (is_word_character(*scanner->next) && !(is_directive && *scanner->next == '.'))
            scanner->next++;
        else
            return;
    }
}

static void skip_rest_of_string(struct scanner *scanner) {
    while (scanner->next < scanner->end && *scanner->next != '\n')
        if (*scanner->next++ == '"') return;
}

struct slice scan(struct scanner *scanner) {
    skip_blanks(scanner);
    const char *start = scanner->next;
    if (start == scanner->end) return (struct slice){start, 0};
    scanner->next++;
    if (is_word_character(*start)) skip_rest_of_word(scanner, *start == '.');
    if (*start == '"') skip_rest_of_string(scanner);
    return (struct slice){start, (size_t)(scanner->next - start)};
}

struct slice scan_peek(const struct scanner *scanner) {
    struct scanner ahead = *scanner;
    return scan(&ahead);
}

bool scan_if(struct scanner *scanner, const char *token) {
    struct scanner ahead = *scanner;
    if (!slice_is(scan(&ahead), token)) return false;
    *scanner = ahead;
    return true;
}

bool skip_block(struct scanner *scanner) {
    for (size_t depth = 1; depth > 0;) {
        struct slice token = scan(scanner);
        if (token.length == 0) return false;
        depth += token.at[0] == '{';
        depth -= token.at[0] == '}';
    }
    return true;
}

bool skip_statement(struct scanner *scanner) {
    for (struct slice token = scan(scanner); token.length > 0; token = scan(scanner))
        if (token.at[0] == ';') return true;
    return false;
}

unsigned type_size(struct slice type) {
    if (slice_among(type, "b32 u32 s32 f32 f16x2 bf16x2 tf32")) return 4;
    if (slice_among(type, "b64 u64 s64 f64 f32x2")) return 8;
    if (slice_among(type, "b16 u16 s16 f16 bf16")) return 2;
    if (slice_among(type, "b8 u8 s8")) return 1;
    return slice_is(type, "b128") ? 16 : 0;
}
