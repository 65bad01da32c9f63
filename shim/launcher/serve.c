#include "launcher/serve.h"

#include "launcher/dump.h"
#include "launcher/frames.h"
#include "launcher/source.h"
#include "report/wire.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static int copy_file = -1;
static int recording = -1;

// The program's pipes and sockets must close when it closes them.
static void close_inherited_files(void) {
    DIR *files = opendir("/proc/self/fd");
    if (!files) return;
    for (const struct dirent *entry; (entry = readdir(files));) {
        int file = (int)strtol(entry->d_name, NULL, 10);
        if (file != HELPER_SOCKET && file != STDERR_FILENO && file != dirfd(files)) close(file);
    }
    closedir(files);
}

static void add_place(struct text *out, const struct frame *frame) {
    if (frame->path) {
        source_add_path(out, frame->path);
        text_add(out, ":%d", frame->line);
        return;
    }
    if (frame->function) text_add(out, "%s+0x%lx in ", frame->function, frame->offset);
    text_add_untrusted(out, frame->module, strlen(frame->module));
    if (!frame->function) text_add(out, "+0x%lx", frame->offset);
}

static void add_quote(struct text *out, const struct frame *frame) {
    text_add(out, "  --> ");
    add_place(out, frame);
    if (frame->path && frame->function) text_add(out, " in %s", frame->function);
    text_add(out, "%s\n", frame->path ? "" : " (build with -g to see the line)");
    if (frame->path) source_add_quote(out, frame->path, frame->line);
}

static void expand(enum mark kind, const char *payload, size_t length, struct text *out) {
    char *text = strndup(payload, length);
    if (!text) return;
    char *path;
    switch (kind) {
    case MARK_PLACE: add_place(out, frames_users(text)); break;
    case MARK_QUOTE: add_quote(out, frames_users(text)); break;
    case MARK_DISPLAY_PATH: source_add_path(out, text); break;
    case MARK_QUOTE_LINE: {
        int line = (int)strtol(text, &path, 10);
        if (*path) source_add_quote(out, path + 1, line);
    }
    }
    free(text);
}

static struct text expanded(const char *marked) {
    static char storage[WIRE_LIMIT];
    struct text text = text_in(storage, sizeof storage);
    wire_expand(marked, &text, expand);
    return text;
}

static void reopen(int *file, const char *path) {
    if (*file >= 0) close(*file);
    *file = *path ? open(path, O_WRONLY | O_APPEND | O_NOFOLLOW | O_CLOEXEC) : -1;
}

static void record(const char *marked) {
    struct text line = expanded(marked);
    if (recording < 0 || write_fully(recording, line.data, line.length)) return;
    perror("cudaguard: the recording ends here");
    reopen(&recording, "");
}

static void print(const char *marked) {
    struct text text = expanded(marked);
    // One write, so that the lines of several processes do not interleave.
    write_fully(STDERR_FILENO, text.data, text.length);
    if (copy_file >= 0) write_fully(copy_file, text.data, text.length);
}

static void answer_source(char *question) {
    struct source_call call = {0};
    const char *callee = strsep(&question, " ");
    const struct frame *frame = question ? frames_native(question) : NULL;
    char *text = frame && frame->path ? source_read(frame->path, frame->line, SOURCE_STATEMENT_LINES) : NULL;
    if (text && *callee) source_split_call(text, callee, &call);
    if (text && !*callee) {
        struct text line = text_in(call.arguments[call.count++], sizeof call.arguments[0]);
        const char *code = text + strspn(text, " \t");
        text_add_untrusted(&line, code, strcspn(code, "\r\n"));
    }
    free(text);
    wire_send(HELPER_SOCKET, WIRE_SOURCE, &call, sizeof call);
}

static void answer_dump(const char *path) {
    static struct fault_site site;
    int file = open(path, O_RDONLY | O_CLOEXEC);
    dump_read(file, &site);
    if (file >= 0) close(file);
    wire_send(HELPER_SOCKET, WIRE_DUMP, &site, sizeof site);
}

static void handle(enum wire_kind kind, char *payload) {
    switch (kind) {
    case WIRE_LOG: print(payload); break;
    case WIRE_REPORT:
        print(payload);
        wire_send(HELPER_SOCKET, kind, "", 0);
        break;
    case WIRE_COPY_TO: reopen(&copy_file, payload); break;
    case WIRE_RECORD_TO: reopen(&recording, payload); break;
    case WIRE_RECORD: record(payload); break;
    case WIRE_SOURCE: answer_source(payload); break;
    case WIRE_DUMP: answer_dump(payload); break;
    }
}

int serve_library(pid_t program) {
    static char payload[WIRE_LIMIT + 1];
    close_inherited_files();
    frames_attach(program);
    for (struct wire_header header; wire_receive(HELPER_SOCKET, &header, sizeof header, -1);) {
        if (header.length > WIRE_LIMIT || !wire_receive(HELPER_SOCKET, payload, header.length, -1))
            return EXIT_FAILURE;
        payload[header.length] = '\0';
        handle((enum wire_kind)header.kind, payload);
    }
    return EXIT_SUCCESS;
}
