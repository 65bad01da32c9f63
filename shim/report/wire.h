// What the library and the cudaguard program say to each other. The library keeps raw addresses;
// the program, started as a helper, turns them into names and lines.
#pragma once

#include "base/text.h"

#define HELPER_COMMAND "serve-library"

// A recording's first line. launcher/recording.h describes the rest.
#define RECORDING_MAGIC "cudaguard recording "
#define RECORDING_HEADER RECORDING_MAGIC "1"

// The helper's files. Its standard error is where reports go.
enum { HELPER_SOCKET = 0 };
enum { WIRE_LIMIT = 65536 };

enum wire_kind {
    WIRE_LOG,       // Marked-up text to print. No reply.
    WIRE_REPORT,    // Marked-up text to print. An empty reply says that it is out.
    WIRE_COPY_TO,   // A path that gets a copy of what is printed from now on, or "" to stop.
    WIRE_RECORD_TO, // The path of a recording that exists already.
    WIRE_RECORD,    // A marked-up line for it. No reply.
    WIRE_SOURCE,    // "callee frame,frame,...". The reply is a struct source_call.
    WIRE_DUMP,      // The path of a fault dump. The reply is a struct fault_site.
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
    MARK_QUOTE_LINE = 'l',  // "line path". Becomes the quoted source.
    MARK_DISPLAY_PATH = 'f' // A path. Becomes its shortest form.
};

// Frames may be followed by this sign and a line of Python: "identity line<tab>function<tab>path".
#define SCRIPT_SIGN "@"

typedef void mark_expander(enum mark kind, const char *payload, size_t length, struct text *out);

// Copies `marked` to `out`, with each mark replaced by what `expand` makes of it.
void wire_expand(const char *marked, struct text *out, mark_expander *expand);

bool wire_send(int socket, enum wire_kind kind, const void *payload, size_t length);

// False at the end of the stream, or if nothing arrives for `patience_ms` (-1 waits for ever).
bool wire_receive(int socket, void *into, size_t length, int patience_ms);

// The arguments of a call as the source spells them. `count` is 0 if there is no source.
struct source_call {
    uint32_t count;
    char arguments[8][120];
};

struct fault_site {
    bool readable;
    bool knows_block, knows_thread, knows_warp;
    bool touches_stack; // The instruction reads or writes local memory.
    bool in_callee;     // It is in a function that the kernel called.
    uint32_t exception; // As numbered in cudadebugger.h.
    uint32_t block[3], thread[3];
    uint32_t line; // 0 without line information.
    uint64_t offset;
    char path[1024];
    char function[256];
    char kernel[4096]; // Mangled, and cut short if need be.
};
