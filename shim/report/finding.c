#include "report/finding.h"

#include "base/lock.h"
#include "common/layout.h"
#include "common/options.h"
#include "report/publication.h"

#include <stdatomic.h>

enum { MOST_SUPPRESSED = 8192 };

static const struct {
    const char *name;
    enum severity severity;
} rules[] = {
#define RULE(identifier, name, severity) {name, SEVERITY_##severity},
#include "common/rules.def"
#undef RULE
};

static const char *const severities[] = {"error", "warning"};

static struct sighting {
    enum rule rule;
    bool suppressed;
    const struct stack *site;
    const char *kernel;
    uint64_t device_line;
    size_t repeats;
    struct sighting *next_in_bucket;
} shown[MOST_KEPT], muted[MOST_SUPPRESSED], *buckets[1024];
static size_t shown_count, muted_count;
static atomic_size_t counted[COUNT_OF(severities)], counted_before_test[COUNT_OF(severities)];
static atomic_size_t suppressed_count;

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
    finding->kernel = NULL;
    finding->device_line = 0;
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
    else if (site->ptx_line)
        text_add(&body, "  --> %s, line %u of its PTX", site->function, site->ptx_line);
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
    if (site->line)
        text_add(&body, MARK_OPEN "%c%u\t%s\t%s" MARK_CLOSE, MARK_QUOTE_LINE, site->line, site->function,
                 site->path);
}

static struct text start_remark(struct finding *finding, const char *label) {
    struct text body = body_of(finding);
    text_add(&body, MARK_OPEN "%c%s" MARK_CLOSE, MARK_LABEL, label);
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
    size_t label_length = body.length;
    ADD_FORMATTED(&body, format);
    publication_add_note(body.data + label_length);
    text_add(&body, "\n");
    output_report(body.data);
}

static struct sighting **bucket_of(enum rule rule, const struct stack *site) {
    return &buckets[hash_word(rule, (uintptr_t)site) % COUNT_OF(buckets)];
}

// One site can launch many kernels, and a suppression for one of them must not hide the others.
static bool count_repeat(enum rule rule, const struct stack *site, const char *kernel, uint64_t device_line) {
    for (struct sighting *sighting = *bucket_of(rule, site); sighting; sighting = sighting->next_in_bucket) {
        if (sighting->rule != rule || sighting->site != site) continue;
        // A canary that was found changed has no line, and is no news once a line has been named.
        if (device_line && sighting->device_line != device_line) continue;
        if (sighting->suppressed && sighting->kernel && sighting->kernel != kernel) continue;
        sighting->repeats++;
        return true;
    }
    return false;
}

bool finding_counted_as_repeat(enum rule rule, const struct stack *site) {
    HOLD(LOCK_REPORT);
    return count_repeat(rule, site, NULL, 0);
}

static void remember(struct sighting *slot, const struct finding *finding, bool suppressed) {
    struct sighting **bucket = bucket_of(finding->rule, finding->site);
    *slot = (struct sighting){finding->rule,        suppressed, finding->site, finding->kernel,
                              finding->device_line, 0,          *bucket};
    *bucket = slot;
}

// A full buffer may have cut the last line short, in the middle of a mark.
static const char *whole_body_of(const struct finding *finding) {
    static char lines[sizeof finding->body + sizeof(struct place)];
    memcpy(lines, finding->body, strlen(finding->body) + 1);
    char *last_break = strrchr(lines, '\n');
    if (strlen(lines) == sizeof finding->body - 1) *(last_break ? last_break + 1 : lines) = '\0';
    struct text text = {lines, sizeof lines, strlen(lines)};
    if (finding->site) text_add(&text, "%s", output_mark(MARK_CALLERS, finding->site).text);
    return lines;
}

static void show(const struct finding_text *finding, const struct suppression_result *result) {
    static char storage[sizeof(struct finding) + sizeof(struct place) + sizeof *result + 256];
    struct text text = text_in(storage, sizeof storage);
    layout_add_headline(&text, finding->severity, finding->rule);
    text_add(&text, "%s\n%s", finding->title, finding->body);
    if (*result->suppression)
        text_add(&text, MARK_OPEN "%c" SUPPRESSION_LABEL MARK_CLOSE "%s\n", MARK_LABEL, result->suppression);
    output_report(text.data);
}

bool finding_print(const struct finding *finding) {
    HOLD(LOCK_REPORT);
    if (count_repeat(finding->rule, finding->site, finding->kernel, finding->device_line)) return false;
    struct place site = finding->site ? output_mark(MARK_PLACE, finding->site) : (struct place){""};
    struct finding_text text = {severities[finding->severity],
                                rule_name(finding->rule),
                                finding->kernel ? finding->kernel : "",
                                site.text,
                                finding->title,
                                whole_body_of(finding)};
    struct suppression_result result = publication_submit(&text);
    if (result.suppressed) {
        suppressed_count++;
        if (muted_count < MOST_SUPPRESSED) remember(&muted[muted_count++], finding, true);
        return false;
    }
    counted[finding->severity]++;
    if (shown_count == MOST_KEPT) return false;
    remember(&shown[shown_count++], finding, false);
    if (shown_count == MOST_PRINTED + 1)
        output_line("findings after the first %d are counted, but not printed", MOST_PRINTED);
    if (shown_count <= MOST_PRINTED) show(&text, &result);
    return shown_count <= MOST_PRINTED;
}

size_t findings_counted(enum severity severity) { return counted[severity] - counted_before_test[severity]; }

size_t findings_in_all(enum severity severity) { return counted[severity]; }

size_t findings_suppressed(void) { return suppressed_count; }

int findings_status(int status) {
    return (status & 0xff) == 0 && findings_fail_run(counted[SEVERITY_ERROR], counted[SEVERITY_WARNING])
               ? (int)options.exitcode
               : status;
}

void findings_print_repeats(void) {
    HOLD(LOCK_REPORT);
    for (size_t i = 0; i < smaller(shown_count, MOST_PRINTED); i++)
        if (shown[i].repeats)
            output_log("%s at %s happened %zu more time%s", rule_name(shown[i].rule), PLACE(shown[i].site),
                       shown[i].repeats, plural(shown[i].repeats, "s"));
}

static void forget_sightings(void) {
    if (shown_count || muted_count) memset(buckets, 0, sizeof buckets);
    shown_count = muted_count = 0;
}

void findings_start_over(void) {
    HOLD(LOCK_REPORT);
    forget_sightings();
    for (size_t i = 0; i < COUNT_OF(counted); i++) counted_before_test[i] = counted[i];
}

void findings_forget(void) {
    forget_sightings();
    suppressed_count = 0;
    for (size_t i = 0; i < COUNT_OF(counted); i++) counted[i] = counted_before_test[i] = 0;
}
