// A kernel that does not end.
#include "check/explain.h"

void check_hang(const struct hang *hang, struct finding *finding) {
    const struct launch *launch = hang->launch;
    finding_start(finding, RULE_HANG, launch->stack, "%s", launch_title(launch).text);
    if (hang->other_suspects)
        finding_extend_title(finding, ", or one of the next %zu in its stream,", hang->other_suspects);
    finding_extend_title(finding, " %s after %lu s",
                         hang->interrupted ? "was still running when the program was interrupted,"
                                           : "is still running",
                         hang->running_for / SECOND);
    name_kernel(finding, launch);
    finding_quote(finding, launch->stack);
    finding_help(finding, "look for a loop that cannot end, or a __syncthreads() or flag that not every "
                          "thread reaches; if it is just slow, raise hang_timeout");
    if (launch->kernel)
        finding_note(finding, "launched as %s with %s", launch_configuration(launch).text,
                     launch_arguments(launch).text);
}
