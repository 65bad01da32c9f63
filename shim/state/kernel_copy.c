#include "state/kernel_copy.h"

#include "common/wire.h"

#include <stdlib.h>

struct kernel_copy *copy_hold(struct kernel_copy *copy) {
    if (copy) copy->holders++;
    return copy;
}

static void destroy(struct kernel_copy *copy) {
    void *parts[] = {(void *)copy->roots,   (void *)copy->sites, (void *)copy->places,
                     (void *)copy->strings, copy->cubin,         copy->variables};
    FOR_EACH_ITEM (part, parts) {
        free(*part);
    }
    free(copy);
}

void copy_release(struct kernel_copy *copy) {
    if (copy && --copy->holders == 0) destroy(copy);
}

static struct kernel_copy *new_copy(struct copy_variant variant) {
    struct kernel_copy *copy = malloc(sizeof *copy);
    if (copy) *copy = (struct kernel_copy){.holders = 1, .variant = variant};
    return copy;
}

// A NUL follows what is received.
static void *receive_array(int socket, size_t count, size_t item_size) {
    size_t size = saturating_multiply(count, item_size);
    void *items = size <= MAX_IMAGE_BYTES ? calloc(1, size + 1) : NULL;
    if (items && wire_receive(socket, items, size, -1)) return items;
    free(items);
    return NULL;
}

// The program beside the library could be from another build.
static bool is_consistent(const struct kernel_copy *copy) {
    const struct copy_reply *reply = &copy->reply;
    bool sound = reply->unchecked < UNCHECKED_REASON_COUNT && reply->given_root_count <= reply->root_count &&
                 !reply->unchecked == (reply->cubin_bytes != 0) &&
                 memchr(reply->detail, '\0', sizeof reply->detail);
    for (size_t i = 0; i < reply->root_count; i++)
        sound &= larger(copy->roots[i].symbol, copy->roots[i].readable_name) < reply->string_bytes;
    for (size_t i = 0; i < reply->site_count; i++) sound &= copy->sites[i].place < reply->place_count;
    for (size_t i = 1; i < reply->place_count; i++)
        sound &= larger(copy->places[i].path, copy->places[i].function) < reply->string_bytes &&
                 copy->places[i].caller < i;
    return sound;
}

struct kernel_copy *copy_receive(int socket, struct copy_variant variant) {
    struct kernel_copy *copy = new_copy(variant);
    if (!copy) return NULL;
    const struct copy_reply *reply = &copy->reply;
    if (wire_receive(socket, &copy->reply, sizeof copy->reply, -1) &&
        (copy->roots = receive_array(socket, reply->root_count, sizeof *copy->roots)) &&
        (copy->sites = receive_array(socket, reply->site_count, sizeof *copy->sites)) &&
        (copy->places = receive_array(socket, reply->place_count, sizeof *copy->places)) &&
        (copy->strings = receive_array(socket, reply->string_bytes, 1)) &&
        (copy->cubin = receive_array(socket, reply->cubin_bytes, 1)) && is_consistent(copy))
        return copy;
    destroy(copy);
    return NULL;
}

struct kernel_copy *copy_missing(const char *kernel, struct copy_variant variant) {
    char *name = strdup(kernel);
    struct kernel_copy *copy = name ? new_copy(variant) : NULL;
    if (!copy) {
        free(name);
        return NULL;
    }
    copy->reply.unchecked = UNCHECKED_NO_WORKER;
    copy->strings = name;
    return copy;
}

uint64_t copy_line_identity(const struct kernel_copy *copy, const struct violation *record) {
    const struct copy_site *known = &copy->sites[record->site];
    if (!known->place) return hash_word(UINT64_MAX, smaller(record->origin, ORIGIN_BLOCK));
    const struct copy_place *place = &copy->places[known->place];
    uint64_t hash = hash_word(0, place->line);
    for (const char *letter = copy_string(copy, place->path); *letter; letter++)
        hash = hash_word(hash, (uint8_t)*letter);
    return hash;
}
