// The rules for the calls of cuBLAS, NCCL and the other libraries.
#pragma once

#include "report/call_findings.h"
#include "state/library_call.h"

// Before a described call is forwarded. Leaves any finding on the call.
void check_library_call(struct library_call *call);

// The call has failed. False if its status is an answer, or only says that the work goes on.
bool library_failure_matters(const struct library_call *call);
// It asks a question or ends something, so a program may well ignore its failure.
bool library_call_is_probe(const struct library_call *call);
void check_library_failure(struct library_call *call, struct finding *finding);
