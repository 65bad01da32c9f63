#include "tool/base/json_text.h"

#include "common/wire.h"

json_t *json_of_text(const char *text) {
    if (!text) return json_null();
    json_t *string = json_string(text);
    if (string) return string;
    TEXT(escaped, WIRE_LIMIT);
    for (const unsigned char *byte = (const unsigned char *)text; *byte; byte++)
        text_add(&escaped, *byte < 0x80 ? "%c" : "\\x%02x", *byte);
    return json_string(escaped.data);
}

const char *member_text(const json_t *object, const char *name) {
    const char *text = json_string_value(json_object_get(object, name));
    return text ? text : "";
}

json_int_t member_number(const json_t *object, const char *name) {
    return json_integer_value(json_object_get(object, name));
}

bool member_is(const json_t *object, const char *name, const char *text) {
    return strcmp(member_text(object, name), text) == 0;
}
