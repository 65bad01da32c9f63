#include "tool/ptx/worklist.h"

struct worklist worklist_empty(const struct kernel *kernel) {
    return (struct worklist){POOL_NEW(kernel->pool, const struct statement *, kernel->statement_count),
                             POOL_NEW(kernel->pool, bool, kernel->statement_count)};
}

struct worklist worklist_full(const struct kernel *kernel) {
    struct worklist list = worklist_empty(kernel);
    for (size_t i = kernel->function_count; i-- > 0;) {
        const struct function *function = kernel->functions[i];
        for (size_t j = function->statement_count; j-- > 0;) worklist_add(&list, &function->statements[j]);
    }
    return list;
}

void worklist_add(struct worklist *list, const struct statement *statement) {
    if (list->is_listed[statement->index]) return;
    list->is_listed[statement->index] = true;
    list->statements[list->count++] = statement;
}

void worklist_add_all(struct worklist *list, const struct reference *references) {
    for (; references; references = references->next) worklist_add(list, references->statement);
}

const struct statement *worklist_take(struct worklist *list) {
    if (list->count == 0) return NULL;
    const struct statement *statement = list->statements[--list->count];
    list->is_listed[statement->index] = false;
    return statement;
}
