#include "tool/helper/copy_reply.h"

#include "tool/binary/frames.h"
#include "tool/binary/source.h"

#include <libiberty/hashtab.h>
#include <libiberty/libiberty.h>
#include <pthread.h>
#include <stdlib.h>

enum { MOST_FRAMES = 6 };

// The strings of a reply. Each is kept once.
struct strings {
    char *bytes;
    size_t size;
    htab_t known;
};

struct known_string {
    const char *text; // As it was before `convert`.
    char *(*convert)(const char *text);
    uint32_t offset;
};

static hashval_t hash_known(const void *entry) {
    return htab_hash_string(((const struct known_string *)entry)->text);
}

static int equal_known(const void *left, const void *right) {
    const struct known_string *a = left;
    const struct known_string *b = right;
    return a->convert == b->convert && strcmp(a->text, b->text) == 0;
}

static uint32_t add_string(struct strings *strings, const char *text, char *(*convert)(const char *text)) {
    struct known_string wanted = {text, convert, (uint32_t)strings->size};
    struct known_string **slot = (struct known_string **)htab_find_slot(strings->known, &wanted, INSERT);
    if (*slot) return (*slot)->offset;
    *slot = xmemdup(&wanted, sizeof wanted, sizeof wanted);
    char *converted = convert(text);
    size_t size = strlen(converted) + 1;
    strings->bytes = xrealloc(strings->bytes, strings->size + size);
    memcpy(strings->bytes + strings->size, converted, size);
    strings->size += size;
    free(converted);
    return wanted.offset;
}

static char *printable_path(const char *path) {
    TEXT(printable, PATH_MAX);
    text_add_untrusted(&printable, path, strlen(path));
    return xstrdup(printable.data);
}

// Adds the site's frames to `places`, and returns the index of the innermost.
static uint32_t add_places(struct copy_place *places, uint64_t *count, struct strings *strings,
                           const struct ptx_lines *lines, uint32_t ptx_line) {
    struct source_frame frames[MOST_FRAMES];
    uint32_t caller = 0;
    for (size_t i = ptx_lines_frames(lines, ptx_line, frames, MOST_FRAMES); i-- > 0;
         caller = (uint32_t)(*count)++)
        places[*count] = (struct copy_place){add_string(strings, frames[i].path, printable_path),
                                             add_string(strings, frames[i].function, readable_name),
                                             frames[i].line, caller};
    return caller;
}

void copy_reply_send(int socket, struct copy_reply reply, const char *kernel,
                     const struct ptx_rewrite *rewrite, const struct ptx_lines *lines, const char *cubin) {
    struct strings strings = {.known = htab_create(64, hash_known, equal_known, free)};
    add_string(&strings, kernel, xstrdup);
    reply.facts = rewrite->facts;
    reply.looks_up_blocks = rewrite->looks_up_blocks;
    reply.parameter_count = rewrite->parameter_count;
    reply.root_count = rewrite->root_count;
    reply.given_root_count = rewrite->given_root_count;
    reply.site_count = reply.cubin_bytes ? rewrite->site_count : 0;
    reply.place_count = 1;

    struct copy_root *roots = XCNEWVEC(struct copy_root, reply.root_count);
    for (size_t i = 0; i < reply.root_count; i++) {
        const char *name = rewrite->roots[i].name ? rewrite->roots[i].name : "";
        roots[i] = (struct copy_root){rewrite->roots[i], add_string(&strings, name, xstrdup),
                                      add_string(&strings, name, readable_name)};
        roots[i].root.name = NULL;
    }
    struct copy_site *sites = XCNEWVEC(struct copy_site, reply.site_count);
    struct copy_place *places = XCNEWVEC(struct copy_place, 1 + MOST_FRAMES * reply.site_count);
    for (size_t i = 0; i < reply.site_count; i++)
        sites[i] = (struct copy_site){rewrite->sites[i], add_places(places, &reply.place_count, &strings,
                                                                    lines, rewrite->sites[i].ptx_line)};
    reply.string_bytes = strings.size;

    const struct {
        const void *bytes;
        size_t size;
    } parts[] = {{&reply, sizeof reply},
                 {roots, reply.root_count * sizeof *roots},
                 {sites, reply.site_count * sizeof *sites},
                 {places, reply.place_count * sizeof *places},
                 {strings.bytes, strings.size},
                 {cubin, reply.cubin_bytes}};
    static pthread_mutex_t sending = PTHREAD_MUTEX_INITIALIZER;
    pthread_mutex_lock(&sending);
    FOR_EACH_ITEM (part, parts) {
        write_fully(socket, part->bytes, part->size);
    }
    pthread_mutex_unlock(&sending);
    free(places);
    free(sites);
    free(roots);
    free(strings.bytes);
    htab_delete(strings.known);
}
