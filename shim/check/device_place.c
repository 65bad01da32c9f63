#include "check/device_place.h"

#include "check/explain.h"

#include <stdio.h>

struct grouped grouped(int64_t number) {
    char digits[24];
    int count = snprintf(digits, sizeof digits, "%lu", number < 0 ? -(uint64_t)number : (uint64_t)number);
    struct grouped result;
    struct text text = text_in(result.text, sizeof result.text);
    if (number < 0) text_add(&text, "-");
    for (int i = 0; i < count; i++) text_add(&text, "%s%c", i && (count - i) % 3 == 0 ? "," : "", digits[i]);
    return result;
}

static struct phrase place_phrase(const struct kernel_copy *copy, const struct copy_place *place) {
    struct phrase phrase;
    struct text text = text_in(phrase.text, sizeof phrase.text);
    text_add(&text, MARK_OPEN "%c%.560s" MARK_CLOSE ":%u", MARK_DISPLAY_PATH, copy_string(copy, place->path),
             place->line);
    return phrase;
}

struct phrase site_phrase(const struct kernel_copy *copy, uint32_t site) {
    if (copy->sites[site].place) return place_phrase(copy, &copy->places[copy->sites[site].place]);
    struct phrase phrase;
    (void)snprintf(phrase.text, sizeof phrase.text, "line %u of the PTX", copy->sites[site].access.ptx_line);
    return phrase;
}

void note_callers(struct finding *finding, const struct kernel_copy *copy, uint32_t site, const char *words) {
    const struct copy_place *place = copy->sites[site].place ? &copy->places[copy->sites[site].place] : NULL;
    while (place && place->caller) {
        place = &copy->places[place->caller];
        finding_note(finding, "%s %s in %s", words, place_phrase(copy, place).text,
                     copy_string(copy, place->function));
    }
}

struct fault_site site_of_violation(const struct line_violations *line) {
    const struct kernel_copy *copy = line->copy;
    const struct violation *record = &line->found->record;
    const struct copy_site *known = &copy->sites[record->site];
    const struct copy_place *place = known->place ? &copy->places[known->place] : NULL;
    struct fault_site site = {.knows_block = !line->lacks_thread,
                              .knows_thread = !line->lacks_thread,
                              .line = place ? place->line : 0,
                              .ptx_line = known->access.ptx_line};
    memcpy(site.block, record->block, sizeof site.block);
    memcpy(site.thread, record->thread, sizeof site.thread);
    struct text path = text_in(site.path, sizeof site.path);
    struct text function = text_in(site.function, sizeof site.function);
    if (place) text_add(&path, "%s", copy_string(copy, place->path));
    text_add(&function, "%s", place ? copy_string(copy, place->function) : line->node->kernel->name);
    return site;
}

static void quote(struct finding *finding, const struct line_violations *line) {
    struct fault_site site = site_of_violation(line);
    finding_quote_device(finding, &site);
    note_callers(finding, line->copy, line->found->record.site, "called from");
}

void start_inside_kernel(struct finding *finding, enum rule rule, const struct line_violations *line) {
    finding_start(finding, rule, line->launch->stack, "%s", launch_title(line->launch).text);
    if (line->node != line->launch) finding_extend_title(finding, ", in %s,", launch_title(line->node).text);
    finding->device_line = copy_line_identity(line->copy, &line->found->record);
    name_kernel(finding, line->node);
    quote(finding, line);
}

void note_launch(struct finding *finding, const struct line_violations *line) {
    const struct launch *node = line->node;
    finding_note(finding, "%s at %s as %s with %s",
                 node == line->launch ? "launched" : "it was put in the graph", PLACE(node->stack),
                 launch_configuration(node).text, launch_arguments(node).text);
    if (node != line->launch) finding_note(finding, "launched at %s", PLACE(line->launch->stack));
    uint32_t place = line->copy->sites[line->found->record.site].place;
    if (!place && !launch_is_prebuilt(node))
        finding_note(finding, "build with -lineinfo to see the device line");
    // CuPy compiles from a file of its own, which it names by a hash and then deletes.
    if (place && strstr(copy_string(line->copy, line->copy->places[place].path), ".cubin.cu"))
        finding_note(finding, "the .cubin.cu file is the text that CuPy compiled; for a RawKernel, count the "
                              "lines of its source string");
}
