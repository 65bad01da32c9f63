#include "base/debugger.h"

#include "base/process_files.h"
#include "common/text.h"

#include <stdlib.h>

bool debugger_is_named(const char *name) {
    static const char label[] = "TracerPid:";
    char text[512];
    const char *tracer = strstr(read_file_start("/proc/self/status", text, sizeof text), label);
    long process = tracer ? strtol(tracer + strlen(label), NULL, 10) : 0;
    if (!process) return false;
    TEXT(path, 64);
    text_add(&path, "/proc/%ld/comm", process);
    return strstr(read_file_start(path.data, text, sizeof text), name) != NULL;
}

// strace is a tracer too, and would pass a breakpoint's signal on.
bool debugger_is_attached(void) { return debugger_is_named("gdb") || debugger_is_named("lldb"); }
