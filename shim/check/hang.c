// A kernel that does not end.
#include "check/explain.h"

void check_hang(const struct launch *launch, uint64_t running_for, bool interrupted) {
    struct finding finding;
    finding_start(&finding, RULE_HANG, launch->stack, "%s %s after %lu s", launch_title(launch).text,
                  interrupted ? "was still running when the program was interrupted," : "is still running",
                  running_for / SECOND);
    name_kernel(&finding, launch);
    finding_quote(&finding, launch->stack);
    finding_help(&finding, "look for a loop that cannot end, or a __syncthreads() or flag that not every "
                           "thread reaches; if it is just slow, raise hang_timeout");
    if (launch->kernel)
        finding_note(&finding, "launched as %s with %s", launch_configuration(launch).text,
                     launch_arguments(launch).text);
    report(&finding);
}
