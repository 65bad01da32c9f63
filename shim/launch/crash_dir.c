#include "launch/crash_dir.h"

#include "base/lock.h"
#include "check/check.h"
#include "common/job.h"
#include "common/options.h"
#include "device/dump.h"
#include "report/verdict.h"
#include "state/describe.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

enum { RECENT_SHOWN = 8 };

static struct launch *recent[32];
static size_t recent_count;

void remember_launch(struct launch *launch) {
    if (!*options.crash_dir && options.sync != SYNC_OFF) return;
    HOLD(LOCK_RECENT_LAUNCHES);
    struct launch **slot = &recent[recent_count++ % COUNT_OF(recent)];
    launch_release(*slot);
    *slot = launch_hold(launch);
}

static int create_in_crash_dir(const char *ending, struct text *path) {
    static unsigned created;
    mkdir(options.crash_dir, 0700);
    char folder[PATH_MAX];
    TEXT(name, 64);
    text_add(&name, "cudaguard-%%p-%u.%s", created++ / 2 + 1, ending);
    text_add(path, "%s/", realpath(options.crash_dir, folder) ? folder : options.crash_dir);
    job_add_file_name(path, name.data);
    int file = open(path->data, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (file < 0) output_line("cannot write to crash_dir: %s", strerror(errno));
    return file;
}

static void print_recent_launches(size_t most) {
    HOLD(LOCK_RECENT_LAUNCHES);
    for (size_t i = recent_count - smaller(recent_count, most); i < recent_count; i++)
        output_log(
            "lately: %s",
            launch_log_line(recent[i % COUNT_OF(recent)], PLACE(recent[i % COUNT_OF(recent)]->stack)).text);
}

static void report_and_keep(const struct finding *finding) {
    TEXT(report_path, PATH_MAX);
    TEXT(dump_copy_path, PATH_MAX);
    int report_file = create_in_crash_dir("txt", &report_path);
    int dump_file = create_in_crash_dir("dump", &dump_copy_path);
    bool has_dump = dump_file >= 0 && dump_begun() && dump_save(dump_file);
    if (dump_file >= 0 && !has_dump) unlink(dump_copy_path.data);
    if (report_file >= 0) output_copy_to(report_path.data);
    print_recent_launches(COUNT_OF(recent));
    report(finding);
    output_copy_to("");
    if (report_file >= 0) output_line("kept the report%s in crash_dir", has_dump ? " and the dump" : "");
    if (report_file >= 0) close(report_file);
    if (dump_file >= 0) close(dump_file);
}

void report_fault(const struct finding *finding) {
    if (*options.crash_dir) {
        report_and_keep(finding);
    } else {
        print_recent_launches(RECENT_SHOWN);
        report(finding);
    }
}
