#include "check/dependent_launch.h"

#include "check/device_place.h"
#include "check/explain.h"

static bool was_written(const struct launch *launch, struct range read) {
    for (size_t i = 0; i < launch->reference_count; i++)
        if (footprints_meet(launch->references[i].footprint.written, read)) return true;
    return false;
}

bool check_dependent_read(const struct line_violations *line, struct range read, const struct launch *earlier,
                          struct finding *finding) {
    if (!was_written(earlier, read)) return false;
    start_inside_kernel(finding, RULE_MISSING_SYNC, line);
    finding_extend_title(finding, " may start early, and reads %s without waiting for %s, which writes it",
                         violation_memory(line).text, launch_title(earlier).text);
    finding_help(finding, "call cudaGridDependencySynchronize() before this read");
    finding_note(finding, "%s was launched at %s, and lets its dependent start before it ends",
                 launch_title(earlier).text, PLACE(earlier->stack));
    note_launch(finding, line);
    return true;
}
