#include "tool/ptx/detour.h"

const char *emit_nonzero(struct emitter *e, const char *value) {
    return emit_value(e, TYPE_PRED, "setp.ne.u32", "%s, 0", value);
}

struct detour begin_detour(struct emitter *e, const struct statement *statement, const char *condition) {
    const char *start = new_label(e);
    const char *end = new_label(e);
    emit(e, "@%s bra %s", condition, start);
    emit_label(e, end);
    FILE *from = emit_to(e, e->cold);
    emit_label(e, start);
    emit_line(e, statement->line);
    const char *runs = emit_guard(e, statement);
    if (runs) emit(e, "@!%s bra %s", runs, end);
    return (struct detour){from, end};
}

void end_detour(struct emitter *e, const struct statement *statement, struct detour detour) {
    emit(e, "bra %s", detour.end);
    emit_to(e, detour.from);
    emit_line(e, statement->line);
}
