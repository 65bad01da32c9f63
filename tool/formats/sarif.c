#include "tool/formats/sarif.h"

#include "tool/formats/report_file.h"

#include <ctype.h>
#include <stdlib.h>
#include <unistd.h>

#define SCHEMA "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"
#define ROOT "SRCROOT"

static void add_uri(struct text *uri, const char *path) {
    if (*path == '/') text_add(uri, "file://");
    for (const unsigned char *byte = (const unsigned char *)path; *byte; byte++)
        text_add(uri, isalnum(*byte) || strchr("/-._~", *byte) ? "%c" : "%%%02X", *byte);
}

// Brackets would make a link of "[i](0)", and braces a placeholder.
static json_t *message_of(const char *words) {
    char *escaped = calloc(2, strlen(words) + 1);
    if (!escaped) abort();
    for (char *next = escaped; *words; *next++ = *words++) {
        if (*words == '{' || *words == '}') *next++ = *words;
        if (*words == '[' || *words == ']') *next++ = '\\';
    }
    json_t *message = json_pack("{ss}", "text", escaped);
    free(escaped);
    return message;
}

static json_t *failed_invocation(const char *why) {
    return json_pack("{sb s[{ss so}]}", "executionSuccessful", false, "toolExecutionNotifications", "level",
                     "warning", "message", message_of(why));
}

static json_t *new_log(void) {
    char here[PATH_MAX] = "";
    TEXT(root, 4 * PATH_MAX);
    add_uri(&root, getcwd(here, sizeof here) ? here : "/");
    if (root.data[root.length - 1] != '/') text_add(&root, "/");
    // Until a process starts, this is all that the file says, so that it cannot pass for a clean run.
    json_t *placeholder =
        failed_invocation("No process that writes this file used CUDA. Ranks write files of their own.");
    return json_pack("{ss ss s[{s{s{ss ss s[]}} s{s{ss}} s[o] s[]}]}", "$schema", SCHEMA, "version", "2.1.0",
                     "runs", "tool", "driver", "name", "cudaguard", "version", CUDAGUARD_VERSION, "rules",
                     "originalUriBaseIds", ROOT, "uri", root.data, "invocations", placeholder, "results");
}

static json_t *location_of(const json_t *run, const json_t *place) {
    const char *root = member_text(json_object_get(json_object_get(run, "originalUriBaseIds"), ROOT), "uri");
    const char *function = member_text(place, "function");
    json_t *location = json_object();
    TEXT(uri, 4 * PATH_MAX);
    add_uri(&uri, member_text(place, "file"));
    bool under_root = starts_with(uri.data, root);
    json_int_t line = member_number(place, "line");
    if (uri.length)
        json_object_set_new(location, "physicalLocation",
                            json_pack("{s{ss ss*} so*}", "artifactLocation", "uri",
                                      uri.data + (under_root ? strlen(root) : 0), "uriBaseId",
                                      under_root ? ROOT : NULL, "region",
                                      line > 0 ? json_pack("{sI}", "startLine", line) : NULL));
    if (*function || !uri.length)
        json_object_set_new(location, "logicalLocations",
                            json_pack("[{ss ss}]", "fullyQualifiedName",
                                      *function ? function : member_text(place, "library"), "kind",
                                      *function ? "function" : "module"));
    return location;
}

static void declare_rule(json_t *run, const char *name) {
    json_t *rules = json_object_get(json_object_get(json_object_get(run, "tool"), "driver"), "rules");
    size_t index;
    const json_t *rule;
    json_array_foreach(rules, index, rule) {
        if (member_is(rule, "id", name)) return;
    }
    json_array_append_new(rules, json_pack("{ss}", "id", name));
}

static json_t *result_message(const json_t *finding) {
    static const char *const remarks[][2] = {{"help", "help"}, {"notes", "note"}};
    json_t *words = json_string(member_text(finding, "title"));
    FOR_EACH_ITEM (kind, remarks) {
        size_t index;
        const json_t *remark;
        json_array_foreach(json_object_get(finding, (*kind)[0]), index, remark) {
            if (!json_is_string(remark)) continue;
            json_t *longer =
                json_sprintf("%s\n%s: %s", json_string_value(words), (*kind)[1], json_string_value(remark));
            json_decref(words);
            words = longer;
        }
    }
    json_t *message = message_of(json_string_value(words));
    json_decref(words);
    return message;
}

static json_t *properties_of(const json_t *entry) {
    static const char *const names[] = {"kernel", "rank", "ranks", "suppressed", "launches", "allocations"};
    json_t *properties = json_object();
    FOR_EACH_ITEM (name, names) {
        json_t *value = json_object_get(entry, *name);
        if (value && !json_is_null(value)) json_object_set(properties, *name, value);
    }
    return properties;
}

static void add_result(json_t *run, const json_t *finding) {
    json_t *first = json_array();
    json_t *others = json_array();
    size_t index;
    const json_t *place;
    json_array_foreach(json_object_get(finding, "places"), index, place) {
        json_t *location = location_of(run, place);
        if (index) json_object_set_new(location, "id", json_integer((json_int_t)index));
        json_array_append_new(index ? others : first, location);
    }
    declare_rule(run, member_text(finding, "rule"));
    json_array_append_new(json_object_get(run, "results"),
                          json_pack("{ss ss so so so so}", "ruleId", member_text(finding, "rule"), "level",
                                    member_is(finding, "severity", "error") ? "error" : "warning", "message",
                                    result_message(finding), "locations", first, "relatedLocations", others,
                                    "properties", properties_of(finding)));
}

static void start_invocation(json_t *invocations, const json_t *start) {
    if (!json_object_get(json_array_get(invocations, 0), "processId")) json_array_clear(invocations);
    json_array_append_new(invocations,
                          json_pack("{sb ss sI so}", "executionSuccessful", false, "machine",
                                    member_text(start, "host"), "processId", member_number(start, "pid"),
                                    "properties", properties_of(start)));
}

static void end_invocation(json_t *invocations, const json_t *summary) {
    for (size_t i = json_array_size(invocations); i-- > 0;) {
        json_t *invocation = json_array_get(invocations, i);
        if (member_number(invocation, "processId") != member_number(summary, "pid") ||
            !member_is(invocation, "machine", member_text(summary, "host")))
            continue;
        json_t *notifications = json_array();
        size_t index;
        const json_t *caveat;
        json_array_foreach(json_object_get(summary, "caveats"), index, caveat) {
            if (json_is_string(caveat))
                json_array_append_new(notifications, json_pack("{ss so}", "level", "note", "message",
                                                               message_of(json_string_value(caveat))));
        }
        json_object_update_new(invocation, json_pack("{sb so so}", "executionSuccessful",
                                                     !json_is_true(json_object_get(summary, "incomplete")),
                                                     "toolExecutionNotifications", notifications,
                                                     "properties", properties_of(summary)));
        return;
    }
}

void sarif_add(const json_t *entries) {
    int file = report_file_lock(FILE_SARIF);
    if (file < 0) return;
    FILE *stream = fdopen(file, "r");
    if (!stream) abort();
    json_t *log = json_loadf(stream, 0, NULL);
    if (!json_object_get(log, "runs")) {
        json_decref(log);
        log = new_log();
    }
    json_t *run = json_array_get(json_object_get(log, "runs"), 0);
    size_t index;
    const json_t *entry;
    json_array_foreach(entries, index, entry) {
        if (member_is(entry, "type", "start")) start_invocation(json_object_get(run, "invocations"), entry);
        if (member_is(entry, "type", "finding")) add_result(run, entry);
        if (member_is(entry, "type", "summary")) end_invocation(json_object_get(run, "invocations"), entry);
        if (member_is(entry, "type", "gap"))
            json_array_append_new(json_object_get(run, "invocations"),
                                  failed_invocation(member_text(entry, "text")));
    }
    char *text = json_dumps(log, JSON_INDENT(1));
    if (text) report_file_replace(FILE_SARIF, text);
    free(text);
    json_decref(log);
    (void)fclose(stream);
}
