// The finding for a NaN that a kernel made and the host received.
#pragma once

#include "check/violation.h"

// `line` needs no record. `block` holds the NaN.
void explain_nan(struct line_violations line, const struct nan_record *record, const struct allocation *block,
                 struct finding *finding);
void note_nan_download(struct finding *finding, struct call *call, const struct allocation *source);
