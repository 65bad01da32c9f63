// Hands findings and totals to the helper, which matches suppressions and writes the report files.
// Each does nothing unless an option asks for one of those.
#pragma once

#include "common/wire.h"

// Whether it is suppressed. A finding that it did not suppress is in the files on return.
struct suppression_result publication_submit(const struct finding_text *finding);
void publication_add_note(const char *marked);
void publication_close(const struct totals *totals, const char *const *caveats, size_t caveat_count);
