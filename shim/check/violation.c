#include "check/violation.h"

#include "check/device_place.h"
#include "check/explain.h"

// One record, with what its words are made from.
struct access_view {
    const struct line_violations *line;
    const struct found_violation *found;
    const struct violation *record;
    const struct ptx_site *site;
    uint32_t size;                // Of the access.
    const struct copy_root *root; // NULL if the pointer came from memory or from malloc.
    int64_t offset;               // From the start of the bounds.
    uint64_t bytes;               // Within the bounds.
};

static struct access_view view_of(const struct line_violations *line, size_t index) {
    const struct violation *record = &line->found[index].record;
    const struct ptx_site *site = &line->copy->sites[record->site].access;
    uint32_t size = site->size || record->kind > VIOLATION_MISALIGNED ? site->size : (uint32_t)record->detail;
    const struct copy_root *root = copy_root_of(line->copy, record->origin);
    uint64_t bytes = record->size;
    if (record->kind == VIOLATION_UNWRITTEN && record->origin == ORIGIN_NONE && site->root) {
        root = copy_root_of(line->copy, site->root - 1);
        bytes = root ? root->root.size : 0;
    }
    return (struct access_view){
        line, &line->found[index], record, site, size, root, (int64_t)(record->address - record->start),
        bytes};
}

static bool has_root(const struct access_view *view, enum root_kind kind) {
    return view->root && view->root->root.kind == kind;
}

static const char *verb(const struct access_view *view) {
    if (view->site->action == SITE_READ) return "reads";
    return view->site->action == SITE_ATOMIC ? "updates" : "writes";
}

static const struct parameter *parameter_of(const struct access_view *view) {
    const struct kernel *kernel = view->line->node->kernel;
    const struct copy_root *root = view->root;
    if (!root || root->root.kind != ROOT_PARAMETER || root->root.parameter >= kernel->parameter_count)
        return NULL;
    return &kernel->parameters[root->root.parameter];
}

// " through argument 2", or "" where the memory's name says it all.
static struct phrase pointer_phrase(const struct access_view *view) {
    struct phrase phrase;
    struct text text = text_in(phrase.text, sizeof phrase.text);
    const struct parameter *parameter = parameter_of(view);
    if (parameter && parameter->size > sizeof(void *))
        text_add(&text, " through the member at byte %u of argument %u", view->root->root.offset,
                 view->root->root.parameter + 1);
    else if (parameter)
        text_add(&text, " through argument %u", view->root->root.parameter + 1);
    else if (view->record->origin & ORIGIN_BLOCK)
        text_add(&text, " through a pointer that it loaded");
    return phrase;
}

// A variable in a function is called "function(parameters)::name".
static const char *variable_name(const struct access_view *view) {
    const char *name = copy_string(view->line->copy, view->root->readable_name);
    return strrchr(name, ':') ? strrchr(name, ':') + 1 : name;
}

static struct phrase memory_phrase(const struct access_view *view) {
    struct phrase phrase;
    struct text text = text_in(phrase.text, sizeof phrase.text);
    if (view->found->block.number)
        text_add(&text, "#%lu", view->found->block.number);
    else if (view->record->origin & ORIGIN_HEAP)
        text_add(&text, "a block of the device heap");
    else if (has_root(view, ROOT_SHARED))
        text_add(&text, "the shared variable %s", variable_name(view));
    else if (has_root(view, ROOT_DYNAMIC_SHARED))
        text_add(&text, "dynamic shared memory");
    else if (has_root(view, ROOT_LOCAL))
        text_add(&text, "its function's local arrays");
    else if (has_root(view, ROOT_VARIABLE) || has_root(view, ROOT_PRIVATE_VARIABLE))
        text_add(&text, "the variable %s", variable_name(view));
    else
        text_add(&text, view->site->space == SITE_SHARED ? "shared memory" : "its block");
    return phrase;
}

// The argument's type says it, or else the access does if the memory divides evenly by it. 0 if neither.
static size_t element_size(const struct access_view *view) {
    const struct parameter *parameter = parameter_of(view);
    size_t typed = parameter && parameter->type.class == PARAMETER_POINTER ? parameter->type.element_size : 0;
    size_t size = typed ? typed : view->size;
    bool is_one_array = !has_root(view, ROOT_LOCAL) && view->bytes;
    return is_one_array && size && view->bytes % size == 0 && view->offset % (int64_t)size == 0 ? size : 0;
}

// "reads element 1,000 of 1,000 through argument 2", or "reads 4 B through argument 2".
static struct phrase access_phrase(const struct access_view *view) {
    struct phrase phrase;
    struct text text = text_in(phrase.text, sizeof phrase.text);
    int64_t element = (int64_t)element_size(view);
    int64_t count = element ? view->size / element : 0;
    text_add(&text, "%s ", verb(view));
    if (count > 1)
        text_add(&text, "elements %s to %s", grouped(view->offset / element).text,
                 grouped(view->offset / element + count - 1).text);
    else if (element)
        text_add(&text, "element %s", grouped(view->offset / element).text);
    else
        text_add(&text, "%u B", view->size);
    if (element) text_add(&text, " of %s", grouped((int64_t)view->bytes / element).text);
    text_add(&text, "%s", pointer_phrase(view).text);
    return phrase;
}

// "4 B just past the end of #2"
static struct phrase distance_phrase(const struct access_view *view) {
    struct phrase phrase;
    struct text text = text_in(phrase.text, sizeof phrase.text);
    int64_t past = view->offset - (int64_t)view->bytes;
    if (element_size(view) && view->size) text_add(&text, "%u B, ", view->size);
    if (view->offset < 0)
        text_add(&text, "starting %s B before the start of", grouped(-view->offset).text);
    else if (past > 0)
        text_add(&text, "starting %s B past the end of", grouped(past).text);
    else if (past == 0)
        text_add(&text, "just past the end of");
    else
        text_add(&text, "reaching %s B past the end of", grouped(past + view->size).text);
    text_add(&text, " %s", memory_phrase(view).text);
    if (!view->found->block.number) text_add(&text, " (%s B)", grouped((int64_t)view->bytes).text);
    return phrase;
}

static struct phrase deed(const struct access_view *view) {
    struct phrase phrase;
    struct text text = text_in(phrase.text, sizeof phrase.text);
    const struct violation *record = view->record;
    switch (record->kind) {
    case VIOLATION_OUT_OF_BOUNDS:
        text_add(&text, "%s: %s", access_phrase(view).text, distance_phrase(view).text);
        break;
    case VIOLATION_FREED:
        text_add(&text, "%s %u B%s, at offset %s of %s, which has been freed", verb(view), view->size,
                 pointer_phrase(view).text, grouped(view->offset).text, memory_phrase(view).text);
        break;
    case VIOLATION_INDEX_OVERFLOW:
        text_add(&text, "%s%s with an index that overflowed 32 bits: at offset %s of %s, in place of %s",
                 verb(view), pointer_phrase(view).text, grouped(view->offset).text, memory_phrase(view).text,
                 grouped((int64_t)(record->detail - record->start)).text);
        break;
    case VIOLATION_UNWRITTEN:
        text_add(&text, "%s, in %s, and uses it, but nothing has written it", access_phrase(view).text,
                 memory_phrase(view).text);
        break;
    case VIOLATION_BAD_FREE:
        text_add(&text,
                 record->start ? "frees a block of the device heap (0x%lx) a second time"
                               : "frees 0x%lx, which malloc did not give it",
                 record->address);
        break;
    case VIOLATION_UNREACHABLE:
        if (record->origin & ORIGIN_HEAP) {
            text_add(&text, "%s %u B through the NULL that malloc gave it", verb(view), view->size);
            break;
        }
        // fall through
    default:
        text_add(&text, "%s %u B at 0x%lx%s", verb(view), view->size, record->address,
                 pointer_phrase(view).text);
        break;
    }
    return phrase;
}

bool violation_is_plain_fault(const struct violation *record) {
    return (record->kind == VIOLATION_UNREACHABLE && !(record->origin & ORIGIN_HEAP)) ||
           (record->kind == VIOLATION_MISALIGNED && record->flags & VIOLATION_MADE);
}

struct phrase violation_phrase(const struct line_violations *line) {
    struct access_view view = view_of(line, 0);
    const struct violation *record = view.record;
    struct phrase phrase;
    struct text text = text_in(phrase.text, sizeof phrase.text);
    text_add(&text, "thread (%u,%u,%u) of block (%u,%u,%u) %s, at %s", record->thread[0], record->thread[1],
             record->thread[2], record->block[0], record->block[1], record->block[2], deed(&view).text,
             site_phrase(line->copy, record->site).text);
    return phrase;
}

struct phrase violation_memory(const struct line_violations *line) {
    struct access_view view = view_of(line, 0);
    return memory_phrase(&view);
}

struct phrase violation_element(const struct line_violations *line) {
    struct access_view view = view_of(line, 0);
    struct phrase phrase;
    struct text text = text_in(phrase.text, sizeof phrase.text);
    int64_t element = (int64_t)element_size(&view);
    text_add(&text, "%s %s%s", element ? "element" : "byte",
             grouped(element ? view.offset / element : view.offset).text, pointer_phrase(&view).text);
    return phrase;
}

static enum rule rule_of(const struct access_view *view) {
    switch (view->record->kind) {
    case VIOLATION_FREED: return RULE_USE_AFTER_FREE;
    case VIOLATION_UNREACHABLE: return RULE_BAD_POINTER;
    case VIOLATION_MISALIGNED: return RULE_MISALIGNED_ACCESS;
    case VIOLATION_INDEX_OVERFLOW: return RULE_INDEX_OVERFLOW;
    case VIOLATION_UNWRITTEN: return RULE_UNINITIALIZED_READ;
    case VIOLATION_BAD_FREE: return view->record->start ? RULE_DOUBLE_FREE : RULE_BAD_FREE;
    default: break;
    }
    bool is_shared = has_root(view, ROOT_SHARED) || has_root(view, ROOT_DYNAMIC_SHARED) ||
                     view->site->space == SITE_SHARED;
    return is_shared ? RULE_SHARED_MEMORY : RULE_OUT_OF_BOUNDS;
}

static void advise_on_dynamic_shared(struct finding *finding, const struct access_view *view) {
    const struct launch *launch = view->line->node;
    size_t bytes = launch->shape.shared_bytes;
    if (!bytes)
        finding_help(finding,
                     "an extern __shared__ array needs its size at the launch: <<<grid, block, bytes>>>");
    else if (view->size > 1 &&
             (bytes == dim3_volume(launch->shape.block) || launch_has_integer(launch, bytes)))
        finding_help(finding,
                     "the launch gave %zu B of dynamic shared memory; that size is in bytes, not elements",
                     bytes);
}

static void advise_on_bounds(struct finding *finding, const struct access_view *view) {
    const struct launch *launch = view->line->node;
    const struct reference *reference =
        parameter_of(view) ? launch_reference(launch, view->root->root.parameter) : NULL;
    int64_t element = (int64_t)element_size(view);
    if (view->offset < 0) return;
    if (has_root(view, ROOT_DYNAMIC_SHARED)) advise_on_dynamic_shared(finding, view);
    // The advice is about thread indices, so it holds only if the element is this thread's own.
    uint64_t own = (uint64_t)view->record->block[0] * launch->shape.block.x + view->record->thread[0];
    // An access that was made may have ended the kernel before the other threads were counted.
    size_t strays = view->record->flags & VIOLATION_MADE ? 0 : view->found->threads;
    struct overrun overrun = {0, strays ? strays * larger(view->size, (size_t)element) : SIZE_MAX};
    if (reference && element &&
        (uint64_t)(view->record->address - reference->address) / (uint64_t)element == own)
        advise_on_overrun(finding, launch, reference, overrun);
}

static void advise(struct finding *finding, const struct access_view *view) {
    switch (view->record->kind) {
    case VIOLATION_OUT_OF_BOUNDS: advise_on_bounds(finding, view); break;
    case VIOLATION_FREED:
        if (view->record->origin & ORIGIN_BLOCK)
            finding_help(finding,
                         "a struct or a table on the device still points to it; free it after its last use");
        break;
    case VIOLATION_UNREACHABLE:
        finding_help(
            finding,
            "the device heap is full: test malloc's result, free what is done with, or raise the limit "
            "with cudaDeviceSetLimit(cudaLimitMallocHeapSize, bytes)");
        break;
    case VIOLATION_INDEX_OVERFLOW:
        finding_help(finding, "compute the index in 64 bits: cast to size_t before multiplying or adding");
        break;
    case VIOLATION_UNWRITTEN:
        finding_help(finding,
                     view->found->block.number
                         ? "write it first, or clear the block with cudaMemset; fresh memory is not zeroed"
                         : "write it first; shared memory starts with what an earlier kernel left there");
        break;
    default: break;
    }
}

static void note_outcome(struct finding *finding, const struct access_view *view) {
    uint32_t threads = view->found->threads;
    if (threads > 1) finding_note(finding, "%s threads did so", grouped(threads).text);
    if (view->record->kind == VIOLATION_OUT_OF_BOUNDS && view->found->lands_in)
        finding_note(finding, "the address is inside another block, #%lu", view->found->lands_in);
    if (view->record->flags & VIOLATION_MADE || view->record->kind == VIOLATION_UNWRITTEN) return;
    finding_note(finding, "cudaguard left it out%s, so the results may differ from a native run's",
                 view->site->action == SITE_READ ? " and gave zero" : "");
}

bool check_violations(const struct line_violations *line, struct finding *finding) {
    struct access_view view = view_of(line, 0);
    // After an error, an unwritten word is likely to be a store that was left out.
    if (view.record->kind == VIOLATION_UNWRITTEN && findings_counted(SEVERITY_ERROR)) return false;
    start_inside_kernel(finding, rule_of(&view), line);
    finding_extend_title(finding, " %s", deed(&view).text);
    advise(finding, &view);
    for (size_t i = 1; i < line->count; i++) {
        struct access_view other = view_of(line, i);
        finding_note(finding, "the same line %s", deed(&other).text);
    }
    note_outcome(finding, &view);
    if (view.found->block.number) note_allocation(finding, &view.found->block);
    note_launch(finding, line);
    return true;
}
