#include "tool/formats/report_file.h"

#include "common/layout.h"
#include "tool/base/console.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

void report_file_give_up(enum job_file_kind kind, int error) {
    TEXT(complaint, 2 * PATH_MAX);
    layout_add_refusal(&complaint, job_file_option(kind), job.files[kind].path, error);
    text_add(&complaint, "; findings are still printed\n");
    console_write(&complaint);
    job.files[kind].use = USE_NONE;
}

int report_file_lock(enum job_file_kind kind) {
    const char *path = job.files[kind].path;
    while (job.files[kind].use) {
        struct stat opened;
        struct stat named;
        int file = open(path, O_RDWR | O_CREAT | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC, 0600);
        if (file < 0 || fstat(file, &opened) != 0 || !S_ISREG(opened.st_mode)) {
            report_file_give_up(kind, file < 0 ? errno : ESPIPE);
        } else {
            flock(file, LOCK_EX); // Some cluster file systems have no locks, and one writer needs none.
            // Whoever held the lock may have replaced the file.
            if (lstat(path, &named) == 0 && named.st_ino == opened.st_ino) return file;
        }
        if (file >= 0) close(file);
    }
    return -1;
}

bool report_file_empty(enum job_file_kind kind) {
    int file = report_file_lock(kind);
    if (file < 0) return false;
    if (ftruncate(file, 0) != 0) report_file_give_up(kind, errno);
    close(file);
    return job.files[kind].use != USE_NONE;
}

void report_file_append(enum job_file_kind kind, int file, const char *more, size_t length,
                        const char *ending) {
    off_t size = lseek(file, 0, SEEK_END);
    off_t start = size - (off_t)smaller((size_t)size, strlen(ending));
    char *bytes = NULL;
    int count = asprintf(&bytes, "%.*s%s", (int)length, more, ending);
    if (count < 0) abort();
    if (lseek(file, start, SEEK_SET) < 0 || !write_fully(file, bytes, (size_t)count)) {
        report_file_give_up(kind, errno);
        if (ftruncate(file, size) == 0) (void)!pwrite(file, ending, (size_t)(size - start), start);
    }
    free(bytes);
}

void report_file_replace(enum job_file_kind kind, const char *contents) {
    TEXT(draft, PATH_MAX + 8);
    text_add(&draft, "%s.XXXXXX", job.files[kind].path);
    int file = mkostemp(draft.data, O_CLOEXEC);
    if (file < 0) {
        report_file_give_up(kind, errno);
        return;
    }
    bool written = write_fully(file, contents, strlen(contents)) && write_fully(file, "\n", 1);
    if (close(file) == 0 && written && rename(draft.data, job.files[kind].path) == 0) return;
    report_file_give_up(kind, errno);
    unlink(draft.data);
}
