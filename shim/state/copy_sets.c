#include "state/copy_sets.h"

#include "base/lock.h"
#include "base/thread.h"
#include "common/environment.h"
#include "common/options.h"
#include "common/wire.h"
#include "real/driver.h"
#include "report/helper.h"

#include <stdatomic.h>
#include <stdlib.h>

enum { MOST_WORKERS = 12, MOST_OTHERS = 31, MOST_AHEAD = 16 };

struct request_in_progress {
    struct copy_set *set; // NULL when compiling ahead.
    bool has_thread;
    struct request_in_progress *next;
    struct copy_request message;
    char name[];
};

// Under LOCK_COPIES.
static struct copy_set *sets;
static struct copy_set *volatile retired; // A request may still name one, so they are kept.
static struct request_in_progress *requests;
static atomic_bool any_to_load;

struct copy_set *copy_set_of(struct module *module, struct context *context, CUmodule original) {
    HOLD(LOCK_COPIES);
    struct copy_set *set = sets;
    while (set && (set->module != module || set->context != context)) set = set->next;
    if (!set && (set = malloc(sizeof *set))) {
        *set = (struct copy_set){module, context, original, .next = sets};
        sets = set;
    }
    return set;
}

static bool same_variant(struct copy_variant a, struct copy_variant b) {
    return memcmp(&a, &b, sizeof a) == 0;
}

static struct kernel_copy *find(const struct copy_set *set, const char *kernel, struct copy_variant variant) {
    struct kernel_copy *copy = set->copies;
    while (copy && !(same_variant(copy->variant, variant) && strcmp(copy->strings, kernel) == 0))
        copy = copy->next;
    return copy;
}

struct kernel_copy *copy_set_find(struct copy_set *set, const char *kernel, struct copy_variant variant) {
    HOLD(LOCK_COPIES);
    return copy_hold(find(set, kernel, variant));
}

static bool is_obsolete(const struct copy_set *set) { return set->module->unloaded || set->context->ended; }

static void add_copy(struct copy_set *set, struct kernel_copy *copy) {
    HOLD(LOCK_COPIES);
    if (!copy || is_obsolete(set) || find(set, copy->strings, copy->variant)) {
        copy_release(copy);
        return;
    }
    copy->next = set->copies;
    set->copies = copy;
    if (copy->reply.cubin_bytes) any_to_load = true;
}

static bool send_request(int socket, struct request_in_progress *request) {
    struct module *module = request->set ? request->set->module : NULL;
    if (module && !module_hold_image(module)) return false;
    size_t part_count = module ? module->part_count : 0;
    for (size_t i = 0; i < part_count; i++) request->message.image_bytes += module->parts[i].size;
    bool sent = write_fully(socket, &request->message, sizeof request->message) &&
                write_fully(socket, request->name, request->message.name_bytes);
    for (size_t i = 0; sent && i < part_count; i++)
        sent = write_fully(socket, (void *)module->parts[i].start, module->parts[i].size);
    if (module) module_release_image(module);
    return sent;
}

static struct request_in_progress *claim_request(void) {
    HOLD(LOCK_COPIES);
    struct request_in_progress *request = requests;
    while (request->has_thread) request = request->next;
    request->has_thread = true;
    return request;
}

static void end_request(struct request_in_progress *request) {
    if (request->set) add_copy(request->set, copy_missing(request->name, request->message.variant));
    HOLD(LOCK_COPIES);
    struct request_in_progress **link = &requests;
    while (*link != request) link = &(*link)->next;
    *link = request->next;
    if (request->set) request->set->requests--;
    free(request);
}

static void *serve_request(void *unused) {
    struct request_in_progress *request = claim_request();
    struct helper worker = helper_start(INSTRUMENT_COMMAND);
    if (worker.socket >= 0 && send_request(worker.socket, request))
        for (struct kernel_copy *copy; (copy = copy_receive(worker.socket, request->message.variant));)
            request->set ? add_copy(request->set, copy) : copy_release(copy);
    helper_stop(&worker);
    end_request(request);
    return unused;
}

static struct request_in_progress *new_request(struct copy_set *set, const char *name,
                                               struct copy_variant variant, uint32_t most_others) {
    struct request_in_progress *request = calloc(1, sizeof *request + strlen(name) + 1);
    if (!request) return NULL;
    int version = 0;
    driver.cuDriverGetVersion(&version);
    struct copy_request *message = &request->message;
    *message = (struct copy_request){variant, (uint32_t)(version / 1000 * 100 + version % 1000 / 10),
                                     most_others, strlen(name)};
    request->set = set;
    memcpy(request->name, name, message->name_bytes);
    struct text folder = text_in(message->cache_folder, sizeof message->cache_folder);
    options_add_cache_folder(&folder, "kernels");
    struct text library_path = text_in(message->library_path, sizeof message->library_path);
    text_add(&library_path, "%s", variable_text("LD_LIBRARY_PATH"));
    return request;
}

static bool enlist(struct request_in_progress *request) {
    HOLD(LOCK_COPIES);
    size_t count = 0;
    for (const struct request_in_progress *other = requests; other; other = other->next)
        if (++count == MOST_WORKERS ||
            (other->set == request->set && same_variant(other->message.variant, request->message.variant) &&
             other->message.most_others >= request->message.most_others &&
             strcmp(other->name, request->name) == 0))
            return false;
    request->next = requests;
    requests = request;
    if (request->set) request->set->requests++;
    return true;
}

static bool start(struct request_in_progress *request) {
    if (!request || !enlist(request)) {
        free(request);
        return false;
    }
    if (!thread_start(serve_request)) end_request(claim_request());
    return true;
}

bool copy_set_request(struct copy_set *set, const char *kernel, struct copy_variant variant,
                      bool with_others) {
    if (!start(new_request(set, kernel, variant, with_others ? MOST_OTHERS : 0))) return false;
    if (with_others) set->all_requested = true;
    return true;
}

void copies_compile_ahead(const char *path, struct copy_variant variant) {
    start(new_request(NULL, path, variant, MOST_AHEAD));
}

bool copies_may_await_loading(void) { return any_to_load; }

struct kernel_copy *copies_next_to_load(const struct context *context, CUmodule *original) {
    HOLD(LOCK_COPIES);
    bool any_elsewhere = false;
    for (struct copy_set *set = sets; set; set = set->next) {
        for (struct kernel_copy *copy = set->copies; copy && !is_obsolete(set); copy = copy->next) {
            if (copy->loaded || !copy->reply.cubin_bytes) continue;
            *original = set->original;
            if (set->context == context) return copy_hold(copy);
            any_elsewhere = true;
        }
    }
    any_to_load = any_elsewhere;
    return NULL;
}

struct kernel_copy *copies_take_obsolete(struct context **context) {
    HOLD(LOCK_COPIES);
    for (struct copy_set **link = &sets, *set; (set = *link);) {
        if (!is_obsolete(set)) {
            link = &set->next;
            continue;
        }
        struct kernel_copy *copies = set->copies;
        *link = set->next;
        set->copies = NULL;
        set->next = retired;
        retired = set;
        *context = set->context;
        if (copies) return copies;
    }
    return NULL;
}
