#include "report/call_findings.h"

#include "base/arena.h"
#include "base/lock.h"

static struct recycler recycler = {.record_size = sizeof(struct finding_node)};

void call_add_finding(struct call *call, const struct finding *finding) {
    call = call_outermost(call);
    call->reported |= finding->severity == SEVERITY_ERROR;
    HOLD(LOCK_FINDINGS);
    struct finding_node **end = &call->findings;
    while (*end) end = &(*end)->next;
    *end = recycler_take(&recycler);
    if (*end) (*end)->finding = *finding;
}

bool call_take_finding(struct call *call, struct finding *finding) {
    call = call_outermost(call);
    struct finding_node *node = call->findings;
    if (!node) return false;
    *finding = node->finding;
    call->findings = node->next;
    HOLD(LOCK_FINDINGS);
    recycler_give(&recycler, node);
    return true;
}
