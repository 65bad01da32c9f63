// Text on its way into and out of JSON.
#pragma once

#include "common/text.h"

#include <jansson.h>

// A JSON string, or null for NULL. If `text` is not UTF-8, its bytes above 127 become \xNN.
json_t *json_of_text(const char *text);

// The member's text, or "" if it is absent or no string.
const char *member_text(const json_t *object, const char *name);
// The member's value, or 0 if it is absent or no integer.
json_int_t member_number(const json_t *object, const char *name);
bool member_is(const json_t *object, const char *name, const char *text);
