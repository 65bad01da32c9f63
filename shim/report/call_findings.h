// The findings that the rules have returned about a call, kept on the call until the hooks report them.
#pragma once

#include "api/call.h"
#include "report/finding.h"

struct finding_node {
    struct finding_node *next;
    struct finding finding;
};

// Copies the finding onto the outermost call. An error also marks the call's failure as explained.
RARELY void call_add_finding(struct call *call, const struct finding *finding);

// Takes the call's oldest finding off it. False if it has none.
bool call_take_finding(struct call *call, struct finding *finding);
