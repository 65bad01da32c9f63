#include "tool/formats/recording.h"

#include "common/wire.h"

#include <errno.h>
#include <stdlib.h>

static bool read_number(char **rest, int base, uint64_t *number) {
    char *word = strsep(rest, " ");
    char *end = word;
    if (word) *number = strtoull(word, &end, base);
    return end != word && !*end;
}

static bool read_real(char **rest, double *number) {
    char *word = strsep(rest, " ");
    char *end = word;
    if (word) *number = strtod(word, &end);
    return end != word && !*end;
}

static bool read_role(char **rest, char *role) {
    const char *word = strsep(rest, " ");
    if (word) *role = *word;
    return word && strlen(word) == 1 && strchr("rw?", *word);
}

static bool parse_buffer(char *rest, struct buffer *buffer) {
    bool parsed = read_number(&rest, 10, &buffer->argument) && read_role(&rest, &buffer->role) &&
                  read_number(&rest, 10, &buffer->allocation) && read_number(&rest, 10, &buffer->size) &&
                  read_number(&rest, 10, &buffer->format) && read_number(&rest, 10, &buffer->element_size) &&
                  read_number(&rest, 16, &buffer->before) &&
                  read_number(&rest, 10, &buffer->unwritten_before) &&
                  read_number(&rest, 16, &buffer->after) && read_number(&rest, 16, &buffer->bag) &&
                  read_number(&rest, 16, &buffer->head) && read_number(&rest, 10, &buffer->nans) &&
                  read_number(&rest, 10, &buffer->infinities) && read_real(&rest, &buffer->sum) &&
                  read_real(&rest, &buffer->magnitude);
    buffer->place = rest;
    return parsed && rest && buffer->format <= FORMAT_DOUBLE;
}

// The file may have been edited, and what it holds goes to a terminal.
static void disarm(char *line) {
    for (unsigned char *next = (unsigned char *)line; *next; next++)
        if ((*next < ' ' && *next != '\t') || *next == 0x7f ||
            (*next == 0xc2 && next[1] >= 0x80 && next[1] <= 0x9f))
            *next = '?';
}

bool step_parse(char *line, struct step *step) {
    static const char *const kinds[] = {"launch", "upload", "download", "copy"};
    disarm(line);
    const char *kind = strsep(&line, "\t");
    step->kind = 0;
    while (step->kind < COUNT_OF(kinds) && strcmp(kind, kinds[step->kind]) != 0) step->kind++;
    char *number = strsep(&line, "\t");
    step->name = strsep(&line, "\t");
    step->place = strsep(&line, "\t");
    step->configuration = strsep(&line, "\t");
    char *arguments = strsep(&line, "\t");
    char *hash = arguments ? strstr(arguments, " @") : NULL;
    step->argument_hash = hash ? strtoull(hash + 2, NULL, 16) : 0;
    if (hash) *hash = '\0';
    step->arguments = arguments;
    if (step->kind == COUNT_OF(kinds) || !step->arguments || !read_number(&number, 10, &step->number))
        return false;
    for (step->buffer_count = 0; line; step->buffer_count++)
        if (step->buffer_count == STEP_BUFFERS ||
            !parse_buffer(strsep(&line, "\t"), &step->buffers[step->buffer_count]))
            return false;
    return true;
}

PRINTF_LIKE(2) static void give_up(struct recording *recording, const char *format, ...) {
    struct text problem = text_in(recording->problem, sizeof recording->problem);
    va_list arguments;
    va_start(arguments, format);
    text_add_list(&problem, format, arguments);
    va_end(arguments);
    recording->ended = true;
}

// The next line that is whole and not blank, valid until the next call. NULL at the end.
static char *next_line(struct recording *recording) {
    static char line[LONGEST_STEP];
    while (!recording->ended && fgets(line, sizeof line, recording->file)) {
        size_t length = strlen(line);
        recording->line_number++;
        if (length == sizeof line - 1)
            give_up(recording, "line %zu is longer than %d bytes", recording->line_number, LONGEST_STEP - 2);
        recording->cut_short = !length || line[length - 1] != '\n';
        if (recording->cut_short) break;
        while (length > 0 && strchr("\r\n ", line[length - 1])) line[--length] = '\0';
        if (line[strspn(line, " \t")]) return line;
    }
    if (!recording->ended && ferror(recording->file)) give_up(recording, "%s", strerror(errno));
    if (!recording->ended && !feof(recording->file))
        give_up(recording, "line %zu is damaged", recording->line_number);
    recording->ended = true;
    return NULL;
}

struct recording *recording_open(const char *path) {
    struct recording *recording = calloc(1, sizeof *recording);
    if (!recording) abort();
    recording->path = path;
    recording->file = fopen(path, "re");
    if (!recording->file) give_up(recording, "%s", strerror(errno));
    const char *header = next_line(recording);
    if (header && starts_with(header, "\xef\xbb\xbf")) header += 3;
    if (header && starts_with(header, RECORDING_MAGIC) && strcmp(header, RECORDING_HEADER) != 0)
        give_up(recording, "its format version is %lu, which this cudaguard does not know",
                strtoul(header + strlen(RECORDING_MAGIC), NULL, 10));
    else if (header ? strcmp(header, RECORDING_HEADER) != 0 : !*recording->problem)
        give_up(recording, "it is not a cudaguard recording");
    return recording;
}

void recording_close(struct recording *recording) {
    if (recording->file) (void)fclose(recording->file);
    for (size_t i = 0; i < LOOKAHEAD; i++) free(recording->window[i].line);
    free(recording);
}

const struct step *recording_peek(struct recording *recording, size_t ahead) {
    for (const char *line; ahead < LOOKAHEAD && recording->count <= ahead && (line = next_line(recording));) {
        size_t slot = (recording->first + recording->count) % LOOKAHEAD;
        free(recording->window[slot].line);
        recording->window[slot].line = strdup(line);
        if (recording->window[slot].line &&
            step_parse(recording->window[slot].line, &recording->window[slot].step))
            recording->count++;
        else
            give_up(recording, "line %zu is damaged", recording->line_number);
    }
    return ahead < recording->count ? &recording->window[(recording->first + ahead) % LOOKAHEAD].step : NULL;
}

void recording_advance(struct recording *recording, size_t steps) {
    steps = smaller(steps, recording->count);
    recording->first = (recording->first + steps) % LOOKAHEAD;
    recording->count -= steps;
}
