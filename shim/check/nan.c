#include "check/nan.h"

#include "check/device_place.h"
#include "check/explain.h"

void explain_nan(struct line_violations line, const struct nan_record *record, const struct allocation *block,
                 struct finding *finding) {
    struct violation *store = &line.found->record;
    *store = (struct violation){.site = record->site, .origin = ORIGIN_NONE};
    memcpy(store->block, record->block, sizeof store->block);
    memcpy(store->thread, record->thread, sizeof store->thread);
    start_inside_kernel(finding, RULE_NOT_FINITE, &line);
    finding_extend_title(finding, " makes NaN from finite numbers, and stores it in element %s of #%lu",
                         grouped((int64_t)((record->address - block->range.start) / record->size)).text,
                         block->number);
    finding_help(finding, NAN_ADVICE);
    note_launch(finding, &line);
}

void note_nan_download(struct finding *finding, struct call *call, const struct allocation *source) {
    finding_note(finding, "NaN reached the host in the copy from #%lu at %s", source->number,
                 PLACE(call_stack(call)));
}
