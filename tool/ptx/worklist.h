// Statements that an analysis has yet to visit. None is in the list twice.
#pragma once

#include "tool/ptx/kernel.h"

struct worklist {
    const struct statement **statements;
    bool *is_listed;
    size_t count;
};

struct worklist worklist_empty(const struct kernel *kernel);
// Holds every statement, to be taken in order.
struct worklist worklist_full(const struct kernel *kernel);

void worklist_add(struct worklist *list, const struct statement *statement);
void worklist_add_all(struct worklist *list, const struct reference *references);
// NULL once it is empty.
const struct statement *worklist_take(struct worklist *list);
