#include "state/operator_name.h"

#include "base/python.h"
#include "common/common.h"

static PER_THREAD const char *current;

struct operator_name operator_current(void) {
    return (struct operator_name){current, current && python_runs_backward_pass()};
}

void operator_set_current(const char *name) { current = name; }
