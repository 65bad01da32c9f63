#include "base/process_files.h"

#include "common/text.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

const char *read_file_start(const char *path, char *into, size_t capacity) {
    int file = open(path, O_RDONLY | O_CLOEXEC);
    ssize_t length = file < 0 ? 0 : read(file, into, capacity - 1);
    if (file >= 0) close(file);
    into[length > 0 ? length : 0] = '\0';
    return into;
}

static bool thread_blocks(const char *thread, int signal) {
    static const char label[] = "SigBlk:";
    char text[4096];
    TEXT(path, 64);
    text_add(&path, "/proc/self/task/%s/status", thread);
    const char *mask = strstr(read_file_start(path.data, text, sizeof text), label);
    return mask && (strtoull(mask + strlen(label), NULL, 16) >> (signal - 1) & 1);
}

// libc blocks all signals for a moment, as a thread starts or ends.
static bool thread_keeps_blocking(const char *thread, int signal) {
    enum { LOOKS = 20 };
    for (int look = 0; look < LOOKS; look++) {
        if (!thread_blocks(thread, signal)) return false;
        sleep_for(MILLISECOND);
    }
    return true;
}

bool some_thread_blocks(int signal) {
    DIR *threads = opendir("/proc/self/task");
    bool found = false;
    for (const struct dirent *thread; threads && !found && (thread = readdir(threads));)
        found = *thread->d_name != '.' && thread_keeps_blocking(thread->d_name, signal);
    if (threads) closedir(threads);
    return found;
}
