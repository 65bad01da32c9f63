#include "base/debugger.h"

#include "base/process_files.h"
#include "common/text.h"

#include <stdlib.h>

// Empty if nothing traces this process.
static const char *tracer_name(char *text, size_t size) {
    static const char label[] = "TracerPid:";
    const char *tracer = strstr(read_file_start("/proc/self/status", text, size), label);
    long process = tracer ? strtol(tracer + strlen(label), NULL, 10) : 0;
    if (!process) return "";
    TEXT(path, 64);
    text_add(&path, "/proc/%ld/comm", process);
    return read_file_start(path.data, text, size);
}

bool debugger_is_named(const char *name) {
    char text[512];
    return strstr(tracer_name(text, sizeof text), name) != NULL;
}

// strace is a tracer too, and would pass a breakpoint's signal on.
bool debugger_is_attached(void) {
    char text[512];
    const char *name = tracer_name(text, sizeof text);
    return strstr(name, "gdb") || strstr(name, "lldb");
}
