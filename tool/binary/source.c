#include "tool/binary/source.h"

#include "tool/base/files.h"
#include "tool/base/tokens.h"
#include <ctype.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

enum { LONGEST_QUOTE = 200, LONGEST_STATEMENT = 4096 };

static const char *moves = "";

void source_set_map(const char *pairs) { moves = pairs; }

// Without the spaces around it, or a last slash.
static const char *bare_folder(char *folder) {
    folder += strspn(folder, " \t");
    for (size_t length = strlen(folder); length && strchr(" \t/", folder[length - 1]);)
        folder[--length] = '\0';
    return folder;
}

char *source_moved(const char *path) {
    TEXT(pairs, PATH_MAX);
    TEXT(moved, 2 * PATH_MAX);
    text_add(&pairs, "%s", moves);
    for (char *rest = pairs.data; rest && *path && !moved.length;) {
        char *new = strsep(&rest, "|");
        const char *old = bare_folder(strsep(&new, "="));
        if (new &&starts_with(path, old) && (path[strlen(old)] == '/' || !path[strlen(old)]))
            text_add(&moved, "%s%s", bare_folder(new), path + strlen(old));
    }
    return strdup(moved.length ? moved.data : path);
}

static FILE *open_source(const char *path) {
    struct stat status;
    const char *why;
    int file = file_open_regular(path, &status, &why);
    if (file < 0) return NULL;
    FILE *stream = (size_t)status.st_size <= LARGEST_SOURCE ? fdopen(file, "r") : NULL;
    if (!stream) close(file);
    return stream;
}

char *source_read(const char *path, int first, int count) {
    FILE *file = open_source(path);
    if (!file) return NULL;
    TEXT(lines, LONGEST_STATEMENT);
    char *line = NULL;
    size_t capacity = 0;
    for (long number = 1; number < (long)first + count && getline(&line, &capacity, file) > 0; number++)
        if (number >= first) text_add(&lines, "%s", line);
    free(line);
    (void)fclose(file);
    return lines.length ? strdup(lines.data) : NULL;
}

char *source_of_place(const char *place, int *line) {
    for (const char *colon = place; (colon = strchr(colon, ':')); colon++) {
        char *end;
        *line = (int)strtol(colon + 1, &end, 10);
        if (*line > 0 && (!*end || starts_with(end, " from ")))
            return strndup(place, (size_t)(colon - place));
    }
    return NULL;
}

void source_add_path(struct text *out, const char *path) {
    char real[PATH_MAX];
    char here[PATH_MAX];
    if (realpath(path, real)) path = real;
    if (getcwd(here, sizeof here) && starts_with(path, here) && path[strlen(here)] == '/')
        path += strlen(here) + 1;
    text_add_untrusted(out, path, strlen(path));
}

void source_add_quote(struct text *out, const char *path, int line) {
    char *text = source_read(path, line, 1);
    if (!text) return;
    size_t length = strcspn(text, "\r\n");
    size_t shown = smaller(length, LONGEST_QUOTE);
    for (char *tab = text; (tab = strchr(tab, '\t'));) *tab = ' ';
    TEXT(number, 16);
    text_add(&number, "%2d", line);
    text_add(out, "%*s |\n%s | ", (int)number.length, "", number.data);
    text_add_untrusted(out, text, shown);
    text_add(out, "%s\n%*s |\n", shown < length ? "..." : "", (int)number.length, "");
    free(text);
}

bool source_is_library(const char *path) {
    static const char *const parts[] = {"/usr/include/",   "/usr/lib/gcc/",    "/include/c++/",
                                        "/include/crt/",   "/include/cccl/",   "/include/cub/",
                                        "/include/cuda/",  "/include/thrust/", "/include/cuda_",
                                        "/include/sm_",    "/include/device_", "/include/cooperative_groups",
                                        "-linux/include/", "/bin/../include/", "/tmpxft_",
                                        ".cudafe1.stub.c", "/cudaguard.h"};
    FOR_EACH_ITEM (part, parts) {
        if (strstr(path, *part)) return true;
    }
    return false;
}

// Just past the opening bracket of a call that starts at `name`, or NULL.
static const char *arguments_of(const char *text, const char *name, size_t length) {
    if (name > text && is_name_letter(name[-1])) return NULL;
    const char *next = name + length + strspn(name + length, " \t");
    if (*next == '<') next += strcspn(next, "(\n");
    return *next == '(' ? next + 1 : NULL;
}

static void add_token(struct text *argument, const char *start, const char *end) {
    bool blank = isspace((unsigned char)*start) || (*start == '/' && end - start > 1);
    if (!blank)
        text_add_untrusted(argument, start, (size_t)(end - start));
    else if (argument->length && argument->data[argument->length - 1] != ' ')
        text_add(argument, " ");
}

static uint32_t split_arguments(const char *at, struct source_call *call) {
    uint32_t count = 0;
    int depth = 0;
    struct text argument = text_in(call->arguments[0], sizeof call->arguments[0]);
    for (const char *next; *at; at = next) {
        // In halves, a control of two bytes would not be seen.
        next = *at == '\xc2' && (at[1] & 0xc0) == 0x80 ? at + 2 : skip_token(at);
        if (depth > 0 || (*at != ',' && *at != ')')) {
            depth += (strchr("([{", *at) != NULL) - (strchr(")]}", *at) != NULL);
            add_token(&argument, at, next);
            continue;
        }
        if (argument.length && argument.data[argument.length - 1] == ' ')
            argument.data[argument.length - 1] = '\0';
        if (++count == COUNT_OF(call->arguments) || *at == ')') return count;
        argument = text_in(call->arguments[count], sizeof call->arguments[count]);
    }
    return 0;
}

void source_split_call(const char *text, const char *callee, struct source_call *call) {
    const char *arguments = NULL;
    call->count = 0;
    for (const char *at = text; *at && *at != '\n'; at = skip_token(at)) {
        const char *found = starts_with(at, callee) ? arguments_of(text, at, strlen(callee)) : NULL;
        if (found && arguments) return;
        if (found) arguments = found;
    }
    if (arguments) call->count = split_arguments(arguments, call);
}

// Adds each function that is marked with `keyword` and whose name `wanted` holds.
static void add_definitions(struct text *out, const char *text, const char *keyword, const char *wanted) {
    for (const char *start = text; (start = strstr(start, keyword)); start++) {
        const char *body = start + strcspn(start, "{;");
        bool named = false;
        for (const char *open = start; (open = memchr(open + 1, '(', (size_t)(body - open)));) {
            const char *name = open;
            while (name > start && is_name_letter(name[-1])) name--;
            for (const char *use = wanted;
                 name < open && (use = memmem(use, strlen(use), name, (size_t)(open - name))); use++)
                named |= (use == wanted || !is_name_letter(use[-1])) && !is_name_letter(use[open - name]);
        }
        if (!named || *body != '{') continue;
        const char *end = skip_token(body);
        for (int depth = 1; *end && depth > 0; end = skip_token(end)) depth += (*end == '{') - (*end == '}');
        text_add_bytes(out, start, (size_t)(end - start));
    }
}

static const char *without_comments(char *text) {
    for (char *at = text, *next; *at; at = next) {
        next = (char *)skip_token(at);
        if (starts_with(at, "//") || starts_with(at, "/*")) memset(at, ' ', (size_t)(next - at));
    }
    return text;
}

char *source_read_kernel(const char *path, const char *name) {
    FILE *file = open_source(path);
    char *text = NULL;
    size_t capacity = 0;
    TEXT(kernel, 64 * KIB);
    if (file && getdelim(&text, &capacity, '\0', file) > 0)
        add_definitions(&kernel, without_comments(text), "__global__", name);
    char *body = text && kernel.length ? strdup(kernel.data) : NULL;
    if (body) add_definitions(&kernel, text, "__device__", body);
    if (file) (void)fclose(file);
    free(text);
    free(body);
    return kernel.length ? strdup(kernel.data) : NULL;
}
