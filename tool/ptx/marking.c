#include "tool/ptx/marking.h"

#include "tool/ptx/body.h"
#include "tool/ptx/statement.h"

const char *marking_obstacle(const struct kernel *kernel) {
    if (kernel->function_count > 1) return "it calls a function";
    if (kernel->module->is_debug) return "it is built for debugging";
    for (size_t i = 0; i < kernel->variable_count; i++) {
        enum space space = kernel->variables[i]->declared.space;
        if (space != SPACE_SHARED && space != SPACE_LOCAL) return "it uses a variable of its module";
    }
    return NULL;
}

static void emit_marker(struct emitter *e) {
    const char *place = "0";
    for (const char *axis = "xyz"; *axis; axis++) {
        place = emit_value(e, TYPE_B32, "or.b32", "%s, %s",
                           emit_value(e, TYPE_B32, "mov.u32", "%%tid.%c", *axis), place);
        place = emit_value(e, TYPE_B32, "or.b32", "%s, %s",
                           emit_value(e, TYPE_B32, "mov.u32", "%%ctaid.%c", *axis), place);
    }
    const char *flag = emit_value(e, TYPE_B64, "ld.param.u64", "[%s]", LAUNCH_PARAMETER);
    emit(e, "@%s st.relaxed.sys.global.u32 [%s], 1", emit_value(e, TYPE_PRED, "setp.eq.u32", "%s, 0", place),
         flag);
}

void write_marking_body(struct emitter *e) {
    emit_marker(e);
    FOR_EACH_STATEMENT (statement, e->function) {
        if (statement->label) emit_label(e, label_name(e, statement->label));
        if (statement->kind != STATEMENT_INSTRUCTION) {
            write_punctuation(e, statement);
            continue;
        }
        emit_line(e, statement->line);
        emit_instruction(e, statement, NULL, NULL);
    }
}
