#include "tool/ptx/names.h"

struct names names_for(struct pool *pool, size_t expected_count) {
    return (struct names){pool, POOL_NEW(pool, struct binding *, expected_count + 1), expected_count + 1};
}

static struct binding **bucket_of(const struct names *names, const struct scope *scope, struct slice name) {
    uint64_t hash = hash_word(0, (uintptr_t)scope);
    for (size_t i = 0; i < name.length; i++) hash = hash_word(hash, (unsigned char)name.at[i]);
    return &names->buckets[hash % names->bucket_count];
}

struct binding *names_bind(struct names *names, const struct scope *scope, struct slice name) {
    struct binding **bucket = bucket_of(names, scope, name);
    struct binding *binding = POOL_NEW(names->pool, struct binding, 1);
    *binding = (struct binding){*bucket, name, scope};
    *bucket = binding;
    return binding;
}

struct binding *names_find(const struct names *names, const struct scope *scope, struct slice name,
                           bool is_range) {
    struct binding *binding = *bucket_of(names, scope, name);
    while (binding && (binding->scope != scope || (binding->count > 0) != is_range ||
                       slice_compare(binding->name, name) != 0))
        binding = binding->next;
    return binding;
}
