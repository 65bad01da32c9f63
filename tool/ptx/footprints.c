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

void emit_footprint(struct emitter *e, const struct access *access, const char *origin, const char *offset,
                    const char *length, const char *happens) {
    const struct root *root = provenance_of_access(e->origins, access).root;
    if (!(e->checks & CHECK_FOOTPRINTS) || access->is_strong || is_window(access->space) ||
        (root && !is_given(root)))
        return;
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
            emit(e, ".reg .b32 %s, %s; mov.b32 %s, -1; mov.b32 %s, 0", first, end, first, end);
        }
    }
}

// The threads that leave together, of which one does the writing.
struct leavers {
    const char *lanes, *is_writer;
};

static void hand_over(struct emitter *e, struct leavers leavers, const char *value, const char *stripe,
                      size_t offset) {
    if (leavers.lanes) value = emit_value(e, TYPE_B32, "redux.sync.max.u32", "%s, %s", value, leavers.lanes);
    const char *writes = emit_value(e, TYPE_PRED, "setp.ne.and.u32", "%s, 0, %s", value, leavers.is_writer);
    emit(e, "@%s red.global.max.u32 [%s+%zu], %s", writes, stripe, offset, value);
}

static void leave(struct emitter *e, void *state, const struct statement *statement) {
    (void)state;
    (void)statement;
    size_t root_count = e->origins->given_root_count;
    if (!is_in_kernel(e) || root_count == 0) return;
    const char *stripes = LAUNCH_FIELD(e, TYPE_B64, root_footprints);
    struct leavers leavers = {NULL, emit_value(e, TYPE_PRED, "setp.ne.u64", "%s, 0", stripes)};
    if (e->kernel->module->architecture >= FIRST_WITH_REDUX) {
        leavers.lanes = new_register(e, TYPE_B32);
        emit(e, "activemask.b32 %s", leavers.lanes);
        const char *lower = emit_value(e, TYPE_B32, "mov.u32", "%%lanemask_lt");
        lower = emit_value(e, TYPE_B32, "and.b32", "%s, %s", lower, leavers.lanes);
        leavers.is_writer =
            emit_value(e, TYPE_PRED, "setp.eq.and.u32", "%s, 0, %s", lower, leavers.is_writer);
    }
    const char *number = emit_value(e, TYPE_B32, "mov.u32", "%%smid");
    number = emit_value(e, TYPE_B32, "rem.u32", "%s, %d", number, FOOTPRINT_STRIPES);
    const char *stripe = emit_value(e, TYPE_B64, "mad.wide.u32", "%s, %zu, %s", number,
                                    root_count * sizeof(struct footprint), stripes);
    for (size_t i = 0; i < root_count; i++) {
        const struct root *root = e->origins->roots[i];
        FOR_EACH_ITEM (side, sides) {
            if (!(root->described.uses & side->use)) continue;
            size_t extent = i * sizeof(struct footprint) + side->offset;
            const char *inverted = emit_value(e, TYPE_B32, "not.b32", "%s", first_of(e, root, side->use));
            hand_over(e, leavers, inverted, stripe, extent + offsetof(struct extent, inverted_first));
            hand_over(e, leavers, end_of(e, root, side->use), stripe, extent + offsetof(struct extent, end));
        }
    }
}

const struct pass footprints_pass = {CHECK_FOOTPRINTS, .enter = enter, .leave = leave};
