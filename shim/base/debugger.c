#include "base/debugger.h"

#include "common/text.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

static const char *read_start(const char *path, char *into, size_t capacity) {
    int file = open(path, O_RDONLY | O_CLOEXEC);
    ssize_t length = file < 0 ? 0 : read(file, into, capacity - 1);
    if (file >= 0) close(file);
    into[length > 0 ? length : 0] = '\0';
    return into;
}

bool debugger_is_named(const char *name) {
    static const char label[] = "TracerPid:";
    char text[512];
    const char *tracer = strstr(read_start("/proc/self/status", text, sizeof text), label);
    long process = tracer ? strtol(tracer + strlen(label), NULL, 10) : 0;
    if (!process) return false;
    TEXT(path, 64);
    text_add(&path, "/proc/%ld/comm", process);
    return strstr(read_start(path.data, text, sizeof text), name) != NULL;
}

// strace is a tracer too, and would pass a breakpoint's signal on.
bool debugger_is_attached(void) { return debugger_is_named("gdb") || debugger_is_named("lldb"); }
