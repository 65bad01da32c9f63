// An entry is one line of the JSON Lines format, which docs/ci.md describes. Suppressions, SARIF, hunt
// and `cudaguard report` all work on findings in this form. The caller owns what is returned.
#pragma once

#include "common/wire.h"
#include "tool/base/json_text.h"

enum { ENTRY_VERSION = 1 };

// Has only the members that every entry has.
json_t *entry_new(const char *type);

json_t *entry_of_finding(const struct finding_text *finding);
void entry_add_note(json_t *finding, const char *note);

// Prints a finding as the library does. It may have come from any file, so nothing in it is trusted.
// `suppression` is one to suggest, or "".
void entry_print(const json_t *finding, const char *suppression);
