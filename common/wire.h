// What the library and the cudaguard program say to each other. The library keeps raw addresses;
// the program, started as a helper, turns them into names and lines.
#pragma once

#include "common/text.h"

#define HELPER_COMMAND "serve-library"

// A recording's first line. tool/formats/recording.h describes the rest.
#define RECORDING_MAGIC "cudaguard recording "
#define RECORDING_HEADER RECORDING_MAGIC "1"

// The helper's socket. The program's standard error comes with each message, and is closed after it.
enum { HELPER_SOCKET = 0 };
enum { WIRE_LIMIT = 65536 };

// Of one process's findings. Those that are printed go to SARIF too, and those that are kept to JSON Lines.
enum { MOST_PRINTED = 100, MOST_KEPT = 1024 };

#define SUPPRESSION_LABEL "suppression"

enum wire_kind {
    WIRE_OPTIONS,   // The struct options. No reply.
    WIRE_JOB,       // The struct job. No reply. These two come first.
    WIRE_LOG_FILE,  // Comes with the log file in place of standard error. No reply.
    WIRE_PREPARE,   // Starts the claimed files. The reply has a bool for each kind: it is usable.
    WIRE_START,     // The process has begun to use CUDA. An empty reply says that the files know.
    WIRE_FINDING,   // The marked-up fields of a struct finding_text, one a line. A struct suppression_result
                    // comes back.
    WIRE_NOTE,      // A marked-up note for the last finding. No reply.
    WIRE_SUMMARY,   // A struct totals, then marked-up lines of caveats. The reply is empty.
    WIRE_TIMELINE,  // Several of struct wire_event. No reply.
    WIRE_LOG,       // Marked-up text to print. No reply.
    WIRE_REPORT,    // Marked-up text to print. An empty reply says that it is out.
    WIRE_COPY_TO,   // A path that gets a copy of what is printed from now on, or "" to stop.
    WIRE_RECORD_TO, // The path of a recording that exists already.
    WIRE_RECORD,    // A marked-up line for it. No reply.
    WIRE_SOURCE,    // "callee frame,frame,...". The reply is a struct source_call.
    WIRE_DUMP,      // The path of a fault dump. The reply is a struct fault_site.
    WIRE_LAYOUT,    // "sm path kernel", with the path of a module's image. The reply is a struct
                    // parameter_layout.
};

struct wire_header {
    uint32_t kind;
    uint32_t length;
};

// Marked-up text holds MARK_OPEN, a kind, a payload and MARK_CLOSE wherever the helper has work.
#define MARK_OPEN "\001"
#define MARK_CLOSE "\002"

enum mark {
    MARK_PLACE = 'p',       // Hexadecimal frames. Becomes "file:line".
    MARK_QUOTE = 'q',       // Hexadecimal frames. Becomes the arrow line and the quoted source.
    MARK_CALLERS = 'c',     // Hexadecimal frames. Becomes a note on how that place was reached, or nothing.
    MARK_QUOTE_LINE = 'l',  // "line<tab>function<tab>path". Becomes the quoted source.
    MARK_LABEL = 'h',       // "help" or "note". Becomes the start of such a line.
    MARK_DISPLAY_PATH = 'f' // A path. Becomes its shortest form.
};

// Frames may be followed by this sign and a line of Python: "identity line<tab>function<tab>path".
#define SCRIPT_SIGN "@"

typedef void mark_expander(enum mark kind, const char *payload, size_t length, struct text *out);

// Copies `marked` to `out`, with each mark replaced by what `expand` makes of it.
void wire_expand(const char *marked, struct text *out, mark_expander *expand);

bool wire_send(int socket, enum wire_kind kind, const void *payload, size_t length);

// Also passes a copy of `file`, unless that is -1. wire_receive_header() gives it to the other side.
bool wire_send_file(int socket, enum wire_kind kind, const void *payload, size_t length, int file);

// Waits for the next message. `file` becomes the file that came with it, which the caller closes, or -1.
bool wire_receive_header(int socket, struct wire_header *header, int *file);

// False at the end of the stream, or if nothing arrives for `patience_ms` (-1 waits for ever).
bool wire_receive(int socket, void *into, size_t length, int patience_ms);

// Only the body may hold line breaks. `kernel` may be empty, and `site` is a MARK_PLACE or empty.
struct finding_text {
    const char *severity, *rule, *kernel, *site, *title, *body;
};

struct suppression_result {
    bool suppressed;
    char suppression[1024]; // One that would match, if gen_suppressions asks for it.
};

struct totals {
    uint64_t errors, warnings, suppressed, launches, allocations;
    bool incomplete; // So much went unchecked that the lack of an error means nothing.
};

// Four strings follow, each with its NUL: track, name, detail, and the frames of a stack that the
// helper may not have seen. A counter has no track.
struct wire_event {
    uint64_t time;
    uint64_t value; // Of a counter, or a span's duration.
    uint64_t stack; // Its identity, or 0.
};

// The arguments of a call as the source spells them. `count` is 0 if there is no source.
struct source_call {
    uint32_t count;
    char arguments[8][120];
};

// Where a kernel's parameters lie among its arguments' bytes.
struct parameter_layout {
    bool known;
    uint32_t count;
    struct parameter_place {
        uint32_t offset, size;
    } places[1024];
};

struct fault_site {
    bool readable;
    bool knows_block, knows_thread, knows_warp;
    bool touches_stack; // The instruction reads or writes local memory.
    bool in_callee;     // It is in a function that the kernel called.
    uint32_t exception; // As numbered in cudadebugger.h.
    uint32_t block[3], thread[3];
    uint32_t line;     // 0 without line information.
    uint32_t ptx_line; // Known in place of `offset`, where an instrumented kernel recorded the access.
    uint64_t offset;
    uint64_t grid; // Its number in its context, or 0 if that is not known.
    char path[1024];
    char function[256];
    char kernel[4096]; // Mangled, and cut short if need be.
};
