#include "state/symbols.h"

#include "base/lock.h"
#include "common/text.h"

#include <stdlib.h>

static struct range_map symbols;
static _Atomic size_t total_size;

size_t symbols_total_size(void) { return total_size; }

void symbols_add(struct range shadow, const char *name) {
    struct symbol *symbol = malloc(sizeof *symbol);
    if (!symbol) return;
    symbol->shadow = shadow;
    total_size += shadow.size;
    struct text text = text_in(symbol->name, sizeof symbol->name);
    text_add_untrusted(&text, name, strnlen(name, sizeof symbol->name));

    HOLD(LOCK_HANDLES);
    for (struct symbol *stale; (stale = range_map_find(&symbols, shadow)); free(stale))
        range_map_remove(&symbols, stale);
    if (!range_map_insert(&symbols, symbol)) free(symbol);
}

bool symbols_find(uintptr_t address, struct symbol *found) {
    HOLD(LOCK_HANDLES);
    const struct symbol *symbol = range_map_find(&symbols, range_at(address));
    if (symbol) *found = *symbol;
    return symbol != NULL;
}
