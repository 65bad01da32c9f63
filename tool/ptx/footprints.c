#include "tool/ptx/footprints.h"

#include "tool/ptx/pass.h"

enum { FIRST_WITH_REDUX = 80 };

static const struct side {
    enum root_use use;
    size_t offset;
} sides[] = {{USE_READ, offsetof(struct footprint, read)}, {USE_WRITE, offsetof(struct footprint, written)}};

static const char *first_of(struct emitter *e, const struct root *root, enum root_use use) {
    return FORMAT(e, "%%cg_first_%zu_%d", root->index, use);
}

static const char *end_of(struct emitter *e, const struct root *root, enum root_use use) {
    return FORMAT(e, "%%cg_end_%zu_%d", root->index, use);
}

static bool is_in_kernel(const struct emitter *e) { return e->function == e->kernel->functions[0]; }

bool has_footprint(const struct emitter *e, const struct access *access) {
    const struct root *root = provenance_of_access(e->origins, access).root;
    return (e->checks & CHECK_FOOTPRINTS) && !access->is_strong && !is_window(access->space) &&
           (!root || is_given(root));
}

void emit_footprint(struct emitter *e, const struct access *access, const char *origin, const char *offset,
                    const char *length, const char *happens) {
    const struct root *root = provenance_of_access(e->origins, access).root;
    if (!has_footprint(e, access)) return;
    if (!root || !is_in_kernel(e)) {
        CALL(e, happens, "cudaguard_touch", origin, offset, length, access->action == SITE_WRITE ? "1" : "0");
        return;
    }
    enum root_use use = access->action == SITE_WRITE ? USE_WRITE : USE_READ;
    const char *guard = happens ? FORMAT(e, "@%s ", happens) : "";
    const char *end = emit_value(e, TYPE_B32, "add.u32", "%s, %s", offset, length);
    emit(e, "%smin.u32 %s, %s, %s", guard, first_of(e, root, use), first_of(e, root, use), offset);
    emit(e, "%smax.u32 %s, %s, %s", guard, end_of(e, root, use), end_of(e, root, use), end);
}

static void enter(struct emitter *e, void *state) {
    (void)state;
    for (size_t i = 0; is_in_kernel(e) && i < e->origins->given_root_count; i++) {
        const struct root *root = e->origins->roots[i];
        FOR_EACH_ITEM (side, sides) {
            if (!(root->described.uses & side->use)) continue;
            const char *first = first_of(e, root, side->use);
            const char *end = end_of(e, root, side->use);
            if (!e->is_light) emit(e, ".reg .b32 %s, %s", first, end);
            emit(e, "mov.b32 %s, -1; mov.b32 %s, 0", first, end);
        }
    }
}

// A word of one stripe, and what the thread would raise it to.
struct update {
    size_t word;
    const char *value;
};

static struct update *list_updates(struct emitter *e, size_t *count) {
    struct update *updates = NULL;
    for (size_t i = 0; i < e->origins->given_root_count; i++) {
        const struct root *root = e->origins->roots[i];
        FOR_EACH_ITEM (side, sides) {
            if (!(root->described.uses & side->use)) continue;
            size_t word = (i * sizeof(struct footprint) + side->offset) / sizeof(uint32_t);
            const char *inverted_first =
                emit_value(e, TYPE_B32, "not.b32", "%s", first_of(e, root, side->use));
            *POOL_APPEND(e->pool, updates, *count) = (struct update){word, inverted_first};
            *POOL_APPEND(e->pool, updates, *count) = (struct update){word + 1, end_of(e, root, side->use)};
        }
    }
    return updates;
}

// The lanes that leave together pool their values, and then each raises a different word, in one instruction.
static void hand_over(struct emitter *e, struct update *updates, size_t count, const char *stripe) {
    const char *next = emit_value(e, TYPE_B32, "mov.b32", "0");
    const char *step = "1";
    if (e->kernel->module->architecture >= FIRST_WITH_REDUX) {
        const char *lanes = new_register(e, TYPE_B32);
        emit(e, "activemask.b32 %s", lanes);
        for (size_t i = 0; i < count; i++)
            updates[i].value =
                emit_value(e, TYPE_B32, "redux.sync.max.u32", "%s, %s", updates[i].value, lanes);
        const char *lower = emit_value(e, TYPE_B32, "and.b32", "%s, %s", lanes,
                                       emit_value(e, TYPE_B32, "mov.u32", "%%lanemask_lt"));
        emit(e, "popc.b32 %s, %s", next, lower);
        step = emit_value(e, TYPE_B32, "popc.b32", "%s", lanes);
    }
    const char *again = new_label(e);
    emit_label(e, again);
    emit(e, ".pragma \"nounroll\"");
    const char *value = "0";
    const char *word = "0";
    for (size_t i = 0; i < count; i++) {
        const char *is_mine = emit_value(e, TYPE_PRED, "setp.eq.u32", "%s, %zu", next, i);
        value = emit_value(e, TYPE_B32, "selp.b32", "%s, %s, %s", updates[i].value, value, is_mine);
        word = emit_value(e, TYPE_B32, "selp.b32", "%zu, %s, %s", updates[i].word, word, is_mine);
    }
    const char *address = emit_value(e, TYPE_B64, "mad.wide.u32", "%s, 4, %s", word, stripe);
    emit(e, "@%s red.global.max.u32 [%s], %s", emit_value(e, TYPE_PRED, "setp.ne.u32", "%s, 0", value),
         address, value);
    emit(e, "add.u32 %s, %s, %s", next, next, step);
    emit(e, "@%s bra %s", emit_value(e, TYPE_PRED, "setp.lt.u32", "%s, %zu", next, count), again);
}

static void leave(struct emitter *e, void *state, const struct statement *statement) {
    (void)state;
    (void)statement;
    size_t count = 0;
    struct update *updates = is_in_kernel(e) ? list_updates(e, &count) : NULL;
    if (count == 0) return;
    const char *done = new_label(e);
    const char *stripes = LAUNCH_FIELD(e, TYPE_B64, root_footprints);
    emit(e, "@%s bra %s", emit_value(e, TYPE_PRED, "setp.eq.u64", "%s, 0", stripes), done);
    const char *number = emit_value(e, TYPE_B32, "and.b32", "%s, %d",
                                    emit_value(e, TYPE_B32, "mov.u32", "%%smid"), FOOTPRINT_STRIPES - 1);
    size_t stripe_bytes = e->origins->given_root_count * sizeof(struct footprint);
    hand_over(e, updates, count,
              emit_value(e, TYPE_B64, "mad.wide.u32", "%s, %zu, %s", number, stripe_bytes, stripes));
    emit_label(e, done);
}

const struct pass footprints_pass = {CHECK_FOOTPRINTS, .enter = enter, .leave = leave};
