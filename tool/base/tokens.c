#include "tool/base/tokens.h"

#include <ctype.h>

bool is_name_letter(char letter) { return isalnum((unsigned char)letter) || letter == '_'; }

const char *skip_token(const char *at) {
    if (starts_with(at, "//")) return at + strcspn(at, "\n");
    if (starts_with(at, "/*")) return strstr(at + 2, "*/") ? strstr(at + 2, "*/") + 2 : at + strlen(at);
    if (isdigit((unsigned char)*at)) { // Its quotes separate digits, and open no literal.
        while (is_name_letter(*at) || (*at == '\'' && is_name_letter(at[1]))) at++;
        return at;
    }
    if (*at != '"' && *at != '\'') return at + 1;
    const char *end = at + 1;
    while (*end && *end != *at) end += *end == '\\' && end[1] ? 2 : 1;
    return *end ? end + 1 : end;
}
