#include "probes/stored_nans.h"

#include "base/host_memory.h"
#include "base/lock.h"
#include "check/nan.h"
#include "common/options.h"
#include "report/verdict.h"

#include <math.h>
#include <stdatomic.h>

enum { MOST_MAKERS = 8, MOST_PLACES = 64 };

// All under LOCK_NANS. A maker is a finding about a line that made NaN, waiting for that to reach the host.
static struct finding makers[MOST_MAKERS];
static size_t maker_count;
static struct place_of_nan {
    struct range bytes;
    uint64_t allocation;
    const struct finding *maker;
} places[MOST_PLACES]; // A new one pushes the oldest out.
static atomic_size_t places_added;

static const struct finding *keep_maker(const struct finding *finding) {
    HOLD(LOCK_NANS);
    for (const struct finding *maker = makers; maker < makers + maker_count; maker++)
        if (maker->site == finding->site && maker->device_line == finding->device_line) return maker;
    if (maker_count == MOST_MAKERS) return NULL;
    makers[maker_count] = *finding;
    return &makers[maker_count++];
}

// The earliest maker of the NaN in any block that the launch was given.
static const struct finding *maker_among_inputs(const struct launch *launch) {
    const struct finding *earliest = NULL;
    HOLD(LOCK_NANS);
    FOR_EACH_ITEM (place, places)
        for (size_t i = 0; place->maker && i < launch->reference_count; i++)
            if (launch->references[i].allocation == place->allocation &&
                (!earliest || place->maker < earliest))
                earliest = place->maker;
    return earliest;
}

static void add_place(struct place_of_nan added) {
    HOLD(LOCK_NANS);
    FOR_EACH_ITEM (place, places)
        if (place->allocation == added.allocation && place->bytes.start == added.bytes.start &&
            place->maker == added.maker)
            return;
    places[places_added++ % MOST_PLACES] = added;
}

void nans_note_run(const struct checked_run *run, const struct launch *launch) {
    const struct nan_record *records = ((const struct violation_log *)run->log->host)->nans;
    // values=1 says more. After an error, NaN is likely to come of a read that was left out.
    if (options.values || findings_counted(SEVERITY_ERROR)) return;
    for (size_t i = 0; i < 2 * NAN_RECORDS; i++) {
        const struct nan_record *record = &records[i];
        struct allocation block;
        if (!__atomic_load_n(&record->size, __ATOMIC_ACQUIRE) ||
            record->site >= run->copy->reply.site_count || !allocations_find(record->address, &block))
            continue;
        bool is_made = i < NAN_RECORDS;
        struct finding finding;
        if (is_made)
            explain_nan((struct line_violations){launch, run->launch, run->copy}, record, &block, &finding);
        const struct finding *maker = is_made ? keep_maker(&finding) : maker_among_inputs(run->launch);
        if (maker) add_place((struct place_of_nan){{record->address, record->size}, block.number, maker});
    }
}

static bool arrived_as_nan(const struct transfer *transfer, struct range bytes) {
    union {
        float single;
        double wide;
    } number;
    struct range source = transfer_extent(transfer, &transfer->from);
    return bytes.start >= source.start && range_end(bytes) <= range_end(source) &&
           bytes.size <= sizeof number &&
           host_read(&number, transfer->to.address + (bytes.start - source.start), bytes.size) &&
           (bytes.size == sizeof number ? isnan(number.wide) : isnan(number.single));
}

static struct place_of_nan place_at(size_t index) {
    HOLD(LOCK_NANS);
    return places[index];
}

void nans_check_download(struct call *call) {
    struct transfer transfer;
    struct allocation source;
    struct allocation target;
    if (!places_added || call->captured || !transfer_at(&call->request.transfer, 0, &transfer) ||
        !operand_is_address(&transfer.from) || !operand_is_address(&transfer.to) ||
        !transfer_is_dense(&transfer, &transfer.from) || !transfer_is_dense(&transfer, &transfer.to) ||
        !allocations_find(transfer.from.address, &source) ||
        (allocations_find(transfer.to.address, &target) && target.kind != MEMORY_PINNED))
        return;
    const struct finding *earliest = NULL;
    for (size_t i = 0; i < MOST_PLACES; i++) {
        struct place_of_nan place = place_at(i);
        if (place.maker && place.allocation == source.number && (!earliest || place.maker < earliest) &&
            arrived_as_nan(&transfer, place.bytes))
            earliest = place.maker;
    }
    if (!earliest) return;
    struct finding finding = *earliest;
    note_nan_download(&finding, call, &source);
    report(&finding);
}
