// The cudaguard program: a launcher for people, and a helper for the library.
#include "common/instrument_wire.h"
#include "common/wire.h"
#include "tool/commands/diff.h"
#include "tool/commands/doctor.h"
#include "tool/commands/explain_rule.h"
#include "tool/commands/hunt.h"
#include "tool/commands/merge.h"
#include "tool/commands/run.h"
#include "tool/helper/instrument.h"
#include "tool/helper/serve.h"

#include <stdlib.h>

int main(int count, char **arguments) {
    if (count == 3 && strcmp(arguments[1], HELPER_COMMAND) == 0)
        return serve_library((pid_t)strtol(arguments[2], NULL, 10));
    if (count == 3 && strcmp(arguments[1], INSTRUMENT_COMMAND) == 0) return instrument_module();
    const char *command = count > 1 ? arguments[1] : "";
    if (strcmp(command, "diff") == 0) return diff_recordings(arguments + 2);
    if (strcmp(command, "doctor") == 0) return doctor(arguments + 2);
    if (strcmp(command, "explain") == 0) return explain_rule(arguments + 2);
    if (strcmp(command, "report") == 0) return merge_reports(arguments + 2);
    if (strcmp(command, "hunt") == 0) return run_program(arguments + 2, NULL, hunt);
    if (strcmp(command, "record") == 0) {
        bool named = count > 2 && *arguments[2] != '-';
        return run_program(arguments + 2 + named, named ? arguments[2] : "cudaguard.recording",
                           become_program);
    }
    return run_program(arguments + 1, NULL, become_program);
}
