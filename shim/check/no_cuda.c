// A run that was meant to use CUDA, and did not.
#include "check/check.h"

bool check_cuda_was_used(bool satisfied, struct finding *finding) {
    if (satisfied) return false;
    finding_start(finding, RULE_NO_CUDA, NULL,
                  "require_cuda is set, but no kernel, copy or allocation was seen in this process or its "
                  "children");
    finding_help(finding,
                 "check that there is a GPU, that the tests were not skipped, and that children keep "
                 "LD_PRELOAD; for ranks on other hosts, put cudaguard after mpirun or srun");
    return true;
}
