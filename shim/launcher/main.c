// The cudaguard program: a launcher for people, and a helper for the library.
#include "launcher/run.h"
#include "launcher/serve.h"
#include "report/wire.h"

#include <stdlib.h>

int main(int count, char **arguments) {
    if (count == 3 && strcmp(arguments[1], HELPER_COMMAND) == 0)
        return serve_library((pid_t)strtol(arguments[2], NULL, 10));
    return run_program(arguments + 1);
}
