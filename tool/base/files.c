#include "tool/base/files.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

bool file_find_in_path(const char *name, struct text *path) {
    for (const char *folder = getenv("PATH"); folder;) {
        int length = (int)strcspn(folder, ":");
        path->length = 0;
        text_add(path, "%.*s%s%s", length, folder, length ? "/" : "", name);
        struct stat status;
        if (stat(path->data, &status) == 0 && S_ISREG(status.st_mode) && access(path->data, X_OK) == 0)
            return true;
        folder = folder[length] ? folder + length + 1 : NULL;
    }
    return false;
}

char *file_read_all(int file, size_t *size) {
    struct stat status;
    if (fstat(file, &status) != 0 || !S_ISREG(status.st_mode) || (size_t)status.st_size > GIB) return NULL;
    *size = (size_t)status.st_size;
    char *bytes = calloc(1, *size + 1);
    if (bytes && pread(file, bytes, *size, 0) == status.st_size) return bytes;
    free(bytes);
    return NULL;
}

int file_open_regular(const char *path, struct stat *status, const char **why) {
    bool exists = stat(path, status) == 0;
    if (exists && !S_ISREG(status->st_mode)) {
        *why = S_ISDIR(status->st_mode) ? "it is a folder" : "it is not a regular file";
        return -1;
    }
    int file = exists ? open(path, O_RDONLY | O_CLOEXEC) : -1;
    if (file < 0) *why = strerror(errno);
    return file;
}
