#include "guard/padding_traps.h"

#include <stdatomic.h>
#include <sys/mman.h>

static _Atomic uintptr_t pages[32];
static atomic_int taken_slots;

static struct caught_write {
    _Atomic uintptr_t address;
    const struct stack *_Atomic writer;
} caught[COUNT_OF(pages)];
static atomic_size_t caught_count;

static void open_page(uintptr_t page) { mprotect((void *)page, HOST_PAGE, PROT_READ | PROT_WRITE); }

void padding_traps_set(struct range padding) {
    uintptr_t page = round_up(padding.start, HOST_PAGE);
    if (page + HOST_PAGE > range_end(padding)) return;
    FOR_EACH_ITEM (slot, pages) {
        if (!atomic_compare_exchange_strong(slot, &(uintptr_t){0}, page)) continue;
        taken_slots++;
        mprotect((void *)page, HOST_PAGE, PROT_READ);
        if (*slot != page) open_page(page); // Another thread has lifted it meanwhile.
        return;
    }
}

void padding_traps_lift(struct range range) {
    for (size_t i = 0; taken_slots && i < COUNT_OF(pages); i++) {
        uintptr_t page = pages[i];
        if (!page || !ranges_overlap(range, (struct range){page, HOST_PAGE}) ||
            !atomic_compare_exchange_strong(&pages[i], &page, 0))
            continue;
        open_page(page);
        taken_slots--;
    }
}

bool padding_traps_hold(uintptr_t address) {
    FOR_EACH_ITEM (slot, pages) {
        if (*slot && *slot == round_down(address, HOST_PAGE)) return true;
    }
    return false;
}

// The slot stays taken, since other threads may have faulted on the same page.
void padding_traps_spring(uintptr_t address, const struct stack *writer) {
    struct caught_write *write = &caught[caught_count++ % COUNT_OF(caught)];
    write->writer = writer;
    write->address = address;
    open_page(round_down(address, HOST_PAGE));
}

const struct stack *padding_traps_writer(struct range padding) {
    FOR_EACH_ITEM (write, caught) {
        if (!range_holds(padding, write->address)) continue;
        write->address = 0;
        return write->writer;
    }
    return NULL;
}
