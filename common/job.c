#include "common/job.h"

#include "common/environment.h"
#include "common/options.h"

#include <stdlib.h>
#include <unistd.h>

struct job job;

// Launchers nest, so the one that is usually innermost comes first.
static const struct launcher {
    const char *sign, *rank, *count;
} launchers[] = {
    {"LOCAL_RANK", "RANK", "WORLD_SIZE"},
    {"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"},
    {"PMI_RANK", "PMI_RANK", "PMI_SIZE"},
    {"RANK", "RANK", "WORLD_SIZE"},
    {"SLURM_STEP_ID", "SLURM_PROCID", "SLURM_STEP_NUM_TASKS"}, // A batch script has a rank, but no step.
};

static const struct {
    const char *option, *name;
} named[FILE_KIND_COUNT] = {{"log_file", options.log_file},
                            {"json", options.json},
                            {"sarif", options.sarif},
                            {"timeline", options.timeline},
                            {"suppressions", options.suppressions}};

static char folders[FILE_KIND_COUNT][PATH_MAX];

const char *job_file_option(enum job_file_kind kind) { return named[kind].option; }

bool job_wants_findings(void) {
    bool wanted = options.gen_suppressions;
    for (enum job_file_kind kind = FILE_JSON; kind < FILE_KIND_COUNT; kind++)
        wanted |= job.files[kind].use != USE_NONE;
    return wanted;
}

// -1 unless it holds a whole number.
static int variable_number(const char *variable) {
    const char *value = variable_text(variable);
    size_t digits = strspn(value, "0123456789");
    return digits && digits < 10 && !value[digits] ? (int)strtol(value, NULL, 10) : -1;
}

static const struct launcher *find_launcher(void) {
    FOR_EACH_ITEM (launcher, launchers) {
        if (*variable_text(launcher->sign) && variable_number(launcher->rank) >= 0) return launcher;
    }
    return NULL;
}

static bool needs_rank(const char *name) {
    const char *shared = variable_text(SHARED_FOLDER_VARIABLE);
    bool is_device = starts_with(name, "/dev/") && !starts_with(name, "/dev/shm/");
    return job.rank != NO_RANK && !strstr(name, "%r") && !is_device &&
           !(*shared && starts_with(name, shared));
}

void job_add_file_name(struct text *path, const char *name) {
    const char *base = base_name(name);
    const char *extension = *base ? strrchr(base + 1, '.') : NULL;
    if (!extension || strchr(extension, '%')) extension = strchr(name, '\0');
    for (const char *next = name;; next++) {
        if (next == extension && needs_rank(name)) text_add(path, ".rank%d", job.rank);
        if (!*next) return;
        if (starts_with(next, "%p") || starts_with(next, "%r"))
            text_add(path, "%d", *++next == 'p' ? job.process : job.rank == NO_RANK ? 0 : job.rank);
        else
            text_add_bytes(path, next, 1);
    }
}

static void name_file(enum job_file_kind kind) {
    struct text path = text_in(job.files[kind].path, sizeof job.files[kind].path);
    if (*named[kind].name != '/') text_add(&path, "%s/", folders[kind]);
    if (kind == FILE_SUPPRESSIONS)
        text_add(&path, "%s", named[kind].name);
    else
        job_add_file_name(&path, named[kind].name);
}

// A rank that its launcher has started again must keep what it found the first time.
static bool is_restarted(void) {
    return variable_number("TORCHELASTIC_RESTART_COUNT") > 0 || variable_number("SLURM_RESTART_COUNT") > 0;
}

// The claim is "name,rank,folder". It lets a descendant in another folder find the same file.
static void claim_file(enum job_file_kind kind) {
    TEXT(variable, 64);
    TEXT(claim, 2 * PATH_MAX);
    text_add(&variable, "CUDAGUARD_CLAIM_%s", named[kind].option);
    text_add(&claim, "%s,%d,", named[kind].name, job.rank);
    const char *earlier = variable_text(variable.data);
    bool inherited = starts_with(earlier, claim.data);
    struct text folder = text_in(folders[kind], sizeof folders[kind]);
    if (inherited || !getcwd(folder.data, folder.capacity))
        text_add(&folder, "%s", inherited ? earlier + claim.length : ".");
    text_add(&claim, "%s", folder.data);
    if (!inherited) variable_set(variable.data, claim.data);

    bool written = kind != FILE_SUPPRESSIONS;
    job.files[kind].use = inherited || (written && is_restarted()) ? USE_INHERITED : USE_CLAIMED;
    if (written && strstr(named[kind].name, "%p")) job.files[kind].use = USE_PER_PROCESS;
    name_file(kind);
}

static void name_process(bool numbered) {
    struct text prefix = text_in(job.prefix, sizeof job.prefix);
    text_add(&prefix, numbered ? "cudaguard[%d]" : "cudaguard", job.process);
}

static bool claim_first_process(void) {
    if (*variable_text(FIRST_PROCESS_VARIABLE)) return variable_number(FIRST_PROCESS_VARIABLE) == job.process;
    TEXT(self, 16);
    text_add(&self, "%d", job.process);
    variable_set(FIRST_PROCESS_VARIABLE, self.data);
    return true;
}

void job_lead(void) {
    const struct launcher *launcher = find_launcher();
    int count = launcher ? variable_number(launcher->count) : 0;
    job.process = getpid();
    job.rank = launcher && count != 1 ? variable_number(launcher->rank) : NO_RANK;
    job.rank_count = count > 1 ? count : 0;
    name_process(launcher != NULL);
    struct text label = text_in(job.label, sizeof job.label);
    if (job.rank != NO_RANK) text_add(&label, "rank %d: ", job.rank);
    for (enum job_file_kind kind = 0; kind < FILE_KIND_COUNT; kind++)
        if (*named[kind].name) claim_file(kind);
}

void job_add_handover(struct text *variable, int status) {
    text_add(variable, HANDOVER_VARIABLE "=%d,%d", job.process, status);
}

// Children inherit the variable too, but have other numbers.
static void read_handover(void) {
    char *rest;
    job.follows_exec = strtol(variable_text(HANDOVER_VARIABLE), &rest, 10) == job.process && *rest == ',';
    job.status_before_exec = job.follows_exec ? (int)strtol(rest + 1, NULL, 10) : 0;
}

bool job_starts_own_file(enum job_file_kind kind) {
    return job.files[kind].use == USE_PER_PROCESS && !job.follows_exec;
}

void job_join(void) {
    job_lead();
    read_handover();
    if (!claim_first_process()) name_process(true);
}

void job_after_fork(void) {
    job.process = getpid();
    job.follows_exec = false;
    job.status_before_exec = 0;
    name_process(true);
    for (enum job_file_kind kind = 0; kind < FILE_KIND_COUNT; kind++)
        if (job.files[kind].use == USE_PER_PROCESS) name_file(kind);
}
