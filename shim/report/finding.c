#include "report/finding.h"

#include "base/lock.h"

#include <stdatomic.h>

enum { MOST_PRINTED = 100, MOST_REMEMBERED = 1024 };

static const struct {
    const char *name;
    enum severity severity;
} rules[] = {
#define RULE(identifier, name, severity) {name, SEVERITY_##severity},
#include "report/rules.def"
#undef RULE
};

static const struct {
    const char *name, *color;
} severities[] = {{"error", "\033[1;31m"}, {"warning", "\033[1;33m"}};

static struct sighting {
    enum rule rule;
    const struct stack *site;
    size_t repeats;
} sightings[MOST_REMEMBERED];
static size_t sighting_count;
static atomic_size_t counted[COUNT_OF(severities)];

const char *rule_name(enum rule rule) { return rules[rule].name; }

static struct text title_of(struct finding *finding) {
    return (struct text){finding->title, sizeof finding->title, strlen(finding->title)};
}

static struct text body_of(struct finding *finding) {
    return (struct text){finding->body, sizeof finding->body, strlen(finding->body)};
}

#define ADD_FORMATTED(text, format)                                                                          \
    do {                                                                                                     \
        va_list arguments;                                                                                   \
        va_start(arguments, format);                                                                         \
        text_add_list(text, format, arguments);                                                              \
        va_end(arguments);                                                                                   \
    } while (0)

void finding_start(struct finding *finding, enum rule rule, const struct stack *site, const char *format,
                   ...) {
    finding->rule = rule;
    finding->severity = rules[rule].severity;
    finding->site = site;
    finding->body[0] = '\0';
    struct text title = text_in(finding->title, sizeof finding->title);
    ADD_FORMATTED(&title, format);
}

void finding_extend_title(struct finding *finding, const char *format, ...) {
    struct text title = title_of(finding);
    ADD_FORMATTED(&title, format);
}

void finding_quote(struct finding *finding, const struct stack *stack) {
    struct text body = body_of(finding);
    text_add(&body, "%s", output_mark(MARK_QUOTE, stack).text);
}

void finding_quote_device(struct finding *finding, const struct fault_site *site) {
    struct text body = body_of(finding);
    if (site->line)
        text_add(&body, "  --> " MARK_OPEN "%c%s" MARK_CLOSE ":%u in %s", MARK_DISPLAY_PATH, site->path,
                 site->line, site->function);
    else
        text_add(&body, "  --> %s+0x%lx", site->function, site->offset);
    if (site->knows_block)
        text_add(&body, ", block (%u,%u,%u)", site->block[0], site->block[1], site->block[2]);
    if (site->knows_thread)
        text_add(&body, ", thread (%u,%u,%u)", site->thread[0], site->thread[1], site->thread[2]);
    else if (site->knows_warp)
        text_add(&body, ", the warp that starts at thread (%u,%u,%u)", site->thread[0], site->thread[1],
                 site->thread[2]);
    text_add(&body, "\n");
    if (site->line) text_add(&body, MARK_OPEN "%c%u %s" MARK_CLOSE, MARK_QUOTE_LINE, site->line, site->path);
}

static struct text start_remark(struct finding *finding, const char *label) {
    struct text body = body_of(finding);
    text_add(&body, output_has_color() ? "   = \033[1m%s\033[0m: " : "   = %s: ", label);
    return body;
}

void finding_help(struct finding *finding, const char *format, ...) {
    struct text body = start_remark(finding, "help");
    ADD_FORMATTED(&body, format);
    text_add(&body, "\n");
}

void finding_note(struct finding *finding, const char *format, ...) {
    struct text body = start_remark(finding, "note");
    ADD_FORMATTED(&body, format);
    text_add(&body, "\n");
}

void finding_postscript(const char *format, ...) {
    struct finding scrap;
    scrap.body[0] = '\0';
    struct text body = start_remark(&scrap, "note");
    ADD_FORMATTED(&body, format);
    text_add(&body, "\n");
    output_report(body.data);
}

static bool count_repeat(enum rule rule, const struct stack *site) {
    for (size_t i = 0; i < sighting_count; i++) {
        if (sightings[i].rule != rule || sightings[i].site != site) continue;
        sightings[i].repeats++;
        return true;
    }
    return false;
}

bool finding_counted_as_repeat(enum rule rule, const struct stack *site) {
    HOLD(LOCK_REPORT);
    return count_repeat(rule, site);
}

// A full buffer may have cut the line short, in the middle of a mark.
static void drop_last_line(struct text *text) {
    text->length = (size_t)(strrchr(text->data, '\n') - text->data);
    text_add(text, "\n");
}

bool finding_print(const struct finding *finding) {
    HOLD(LOCK_REPORT);
    if (count_repeat(finding->rule, finding->site)) return false;
    counted[finding->severity]++;
    if (sighting_count == MOST_REMEMBERED) return false;
    sightings[sighting_count++] = (struct sighting){finding->rule, finding->site, 0};
    if (sighting_count == MOST_PRINTED + 1)
        output_line("findings after the first %d are counted, but not printed", MOST_PRINTED);
    if (sighting_count > MOST_PRINTED) return false;

    static char storage[sizeof *finding + 128];
    struct text text = text_in(storage, sizeof storage);
    bool color = output_has_color();
    text_add(&text, "%s: %s%s[%s]%s: %s\n%s", output_prefix(),
             color ? severities[finding->severity].color : "", severities[finding->severity].name,
             rule_name(finding->rule), color ? "\033[0m" : "", finding->title, finding->body);
    if (strlen(finding->body) == sizeof finding->body - 1) drop_last_line(&text);
    output_report(text.data);
    return true;
}

size_t findings_counted(enum severity severity) { return counted[severity]; }

void findings_print_repeats(void) {
    HOLD(LOCK_REPORT);
    for (size_t i = 0; i < smaller(sighting_count, MOST_PRINTED); i++)
        if (sightings[i].repeats)
            output_log("%s at %s happened %zu more time%s", rule_name(sightings[i].rule),
                       PLACE(sightings[i].site), sightings[i].repeats, plural(sightings[i].repeats, "s"));
}

void findings_forget(void) {
    sighting_count = 0;
    FOR_EACH_ITEM (count, counted) {
        *count = 0;
    }
}
