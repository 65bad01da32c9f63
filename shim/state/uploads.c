#include "state/uploads.h"

#include "base/host_memory.h"

#include <stdatomic.h>

enum { MOST_HASHED = 1024 };

// By a hash of the variable's bytes. One that is pushed out counts as changed when it comes back.
static _Atomic uint64_t contents[4096];

bool upload_repeats(struct range variable, uintptr_t source) {
    uint64_t words[MOST_HASHED / sizeof(uint64_t)] = {0};
    size_t size = smaller(variable.size, sizeof words);
    if (!host_read(words, source, size)) return true;
    uint64_t place = hash_word(hash_word(0, variable.start), variable.size);
    uint64_t hash = place;
    for (size_t i = 0; i * sizeof *words < size; i++) hash = hash_word(hash, words[i]);
    return atomic_exchange(&contents[place % COUNT_OF(contents)], hash) == hash;
}
