#include "tool/helper/serve.h"

#include "common/options.h"
#include "tool/base/console.h"
#include "tool/binary/dump.h"
#include "tool/binary/source.h"
#include "tool/formats/entry.h"
#include "tool/formats/marks.h"
#include "tool/formats/trace.h"
#include "tool/helper/parameters.h"
#include "tool/helper/publish.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

static int copy_file = -1;
static int recording = -1;

static struct text expanded(const char *marked) {
    static char storage[WIRE_LIMIT];
    struct text text = text_in(storage, sizeof storage);
    wire_expand(marked, &text, marks_expand);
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
    console_write(&text);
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
    char *moved = source_moved(site.path);
    struct text source_path = text_in(site.path, sizeof site.path);
    text_add(&source_path, "%s", moved);
    free(moved);
    wire_send(HELPER_SOCKET, WIRE_DUMP, &site, sizeof site);
}

static void answer_layout(char *question) {
    static struct parameter_layout layout;
    unsigned sm = (unsigned)strtoul(strsep(&question, " "), NULL, 10);
    const char *path = strsep(&question, " ");
    int file = question ? open(path, O_RDONLY | O_CLOEXEC) : -1;
    off_t size = file >= 0 ? lseek(file, 0, SEEK_END) : 0;
    void *image = size > 0 ? mmap(NULL, (size_t)size, PROT_READ, MAP_PRIVATE, file, 0) : MAP_FAILED;
    layout.known = false;
    if (image != MAP_FAILED) {
        parameters_read(image, (size_t)size, sm, question, &layout);
        munmap(image, (size_t)size);
    }
    if (file >= 0) close(file);
    wire_send(HELPER_SOCKET, WIRE_LAYOUT, &layout, sizeof layout);
}

static void answer_prepare(void) {
    bool usable[FILE_KIND_COUNT];
    publish_prepare(usable);
    wire_send(HELPER_SOCKET, WIRE_PREPARE, usable, sizeof usable);
}

static void answer_finding(char *rest) {
    struct finding_text finding = {0};
    const char **const lines[] = {&finding.severity, &finding.rule, &finding.kernel, &finding.site,
                                  &finding.title};
    FOR_EACH_ITEM (line, lines) {
        **line = strsep(&rest, "\n");
    }
    finding.body = rest;
    if (!rest) exit(EXIT_FAILURE);
    json_t *entry = entry_of_finding(&finding);
    struct suppression_result result = publish_finding(entry);
    json_decref(entry);
    wire_send(HELPER_SOCKET, WIRE_FINDING, &result, sizeof result);
}

// A length that differs means that the library is from another build.
static void copy_exactly(void *into, size_t size, const char *payload, size_t length) {
    if (length != size) exit(EXIT_FAILURE);
    memcpy(into, payload, size);
}

static void answer_summary(const char *payload, size_t length) {
    struct totals totals;
    copy_exactly(&totals, sizeof totals, payload, smaller(length, sizeof totals));
    publish_list_unused();
    publish_summary(&totals, expanded(payload + sizeof totals).data);
    wire_send(HELPER_SOCKET, WIRE_SUMMARY, "", 0);
}

static void handle(enum wire_kind kind, char *payload, size_t length) {
    switch (kind) {
    case WIRE_OPTIONS:
        copy_exactly(&options, sizeof options, payload, length);
        source_set_map(options.source_map);
        break;
    case WIRE_JOB: copy_exactly(&job, sizeof job, payload, length); break;
    case WIRE_LOG_FILE: console_use_log(dup(STDERR_FILENO)); break;
    case WIRE_PREPARE: answer_prepare(); break;
    case WIRE_START:
        publish_start();
        wire_send(HELPER_SOCKET, kind, "", 0);
        break;
    case WIRE_FINDING: answer_finding(payload); break;
    case WIRE_NOTE: publish_note(expanded(payload).data); break;
    case WIRE_SUMMARY: answer_summary(payload, length); break;
    case WIRE_TIMELINE: trace_add_batch(payload, length); break;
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
    case WIRE_LAYOUT: answer_layout(payload); break;
    }
}

int serve_library(pid_t program) {
    static char payload[WIRE_LIMIT + 1];
    int nowhere = dup(STDERR_FILENO);
    frames_attach(program);
    struct wire_header header;
    for (int output; wire_receive_header(HELPER_SOCKET, &header, &output);) {
        if (header.length > WIRE_LIMIT || !wire_receive(HELPER_SOCKET, payload, header.length, -1))
            return EXIT_FAILURE;
        payload[header.length] = '\0';
        if (output >= 0) {
            dup2(output, STDERR_FILENO);
            close(output);
        }
        handle((enum wire_kind)header.kind, payload, header.length);
        dup2(nowhere, STDERR_FILENO); // The program's pipe must close when the program closes it.
    }
    return EXIT_SUCCESS;
}
