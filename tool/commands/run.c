#include "tool/commands/run.h"

#include "common/options.h"
#include "tool/formats/recording.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>
#include <unistd.h>

enum { EXIT_CANNOT_RUN = 126, EXIT_NOT_FOUND = 127 };

int complain(int status, const char *what, const char *typed, const char *why) {
    TEXT(shown, PATH_MAX);
    text_add_untrusted(&shown, typed, strlen(typed));
    (void)fprintf(stderr, "cudaguard: %s%s%s%s\n", what, shown.data, *why ? ": " : "", why);
    return status;
}

bool is_help_flag(const char *argument) {
    return strcasecmp(argument, "--help") == 0 || strcmp(argument, "-h") == 0;
}

static int show_usage(FILE *stream, int status) {
    TEXT(help, 16384);
    options_describe(&help, "--");
    (void)fprintf(stream,
                  "usage: cudaguard [option]... [--] program [argument]...\n"
                  "       cudaguard hunt [option]... [--] program [argument]...\n"
                  "       cudaguard record [FILE] [option]... [--] program [argument]...\n"
                  "       cudaguard diff [--tolerance=X] FILE FILE\n"
                  "       cudaguard report [--sarif=FILE] [--ranks=N] FILE...\n"
                  "       cudaguard doctor [PROGRAM [FILE:LINE]]\n"
                  "       cudaguard explain [RULE]\n"
                  "       cudaguard --help | --version\n\n"
                  "Runs a CUDA program and reports its mistakes.\n\n"
                  "  hunt     checks every launch, and runs it again if need be, to explain wrong results\n"
                  "  record   runs it, and records its launches and transfers\n"
                  "  diff     names the first launch at which two recordings part\n"
                  "  report   merges the JSON Lines files of a job's ranks\n"
                  "  doctor   says whether a program runs here, and which debugger can stop at a line\n"
                  "  explain  shows what a rule means, with a faulty and a fixed example\n\n"
                  "The options, with their defaults:\n%s",
                  help.data);
    return status;
}

static bool find_library(struct text *path) {
    char folder[PATH_MAX];
    if (!realpath("/proc/self/exe", folder)) return false;
    *strrchr(folder, '/') = '\0';
    static const char *const places[] = {"libcudaguard.so", "../lib/libcudaguard.so"};
    FOR_EACH_ITEM (place, places) {
        path->length = 0;
        text_add(path, "%s/%s", folder, *place);
        if (access(path->data, R_OK) == 0) return true;
    }
    return false;
}

int become_program(char **program, const char *settings) {
    TEXT(preload, 4 * PATH_MAX);
    if (!find_library(&preload))
        return complain(EXIT_CANNOT_RUN, "libcudaguard.so is not beside this program", "", "");
    if (strpbrk(preload.data, " :"))
        return complain(EXIT_CANNOT_RUN, "cannot preload ", preload.data,
                        "LD_PRELOAD allows no space or colon in a path");
    const char *others = getenv("LD_PRELOAD");
    if (others && *others) text_add(&preload, ":%s", others);
    setenv("LD_PRELOAD", preload.data, true);
    setenv(OPTIONS_VARIABLE, settings, true);
    execvp(program[0], program);
    return complain(errno == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN, "cannot run ", program[0],
                    strerror(errno));
}

// An earlier recording is replaced, but nothing else is: the name may be the program's, typed too soon.
static int remove_old_recording(const char *path) {
    if (strchr(path, ','))
        return complain(EXIT_BAD_OPTIONS, "a recording's name cannot hold a comma: ", path, "");
    if (access(path, F_OK) != 0) return 0;
    struct recording *old = recording_open(path);
    bool replaceable = !*old->problem;
    recording_close(old);
    if (!replaceable) return complain(EXIT_BAD_OPTIONS, "will not overwrite ", path, "it is not a recording");
    return unlink(path) == 0 ? 0 : complain(EXIT_BAD_OPTIONS, "cannot replace ", path, strerror(errno));
}

int run_program(char **arguments, const char *recording, program_starter *start) {
    TEXT(settings, OPTIONS_LIMIT + 1); // One more than the parser takes, so that it refuses what was cut.
    const char *inherited = getenv(OPTIONS_VARIABLE);
    text_add(&settings, "%s", inherited ? inherited : "");
    while (*arguments && **arguments == '-') {
        const char *flag = *arguments++;
        if (strcmp(flag, "--") == 0) break;
        if (strcmp(flag, "--version") == 0) return puts("cudaguard " CUDAGUARD_VERSION) < 0;
        text_add(&settings, "%s%s", settings.length ? "," : "",
                 is_help_flag(flag) ? "help" : flag + strspn(flag, "-"));
    }
    if (recording) text_add(&settings, ",record=%s", recording);
    TEXT(problem, 512);
    enum options_outcome outcome = options_parse(settings.data, &options, &problem);
    if (outcome == OPTIONS_WANT_HELP) return show_usage(stdout, EXIT_SUCCESS);
    if (outcome == OPTIONS_WRONG) return complain(EXIT_BAD_OPTIONS, problem.data, "", "");
    if (!*arguments) return show_usage(stderr, EXIT_BAD_OPTIONS);
    int refusal = recording ? remove_old_recording(recording) : 0;
    return refusal ? refusal : start(arguments, settings.data);
}
