#include "base/python.h"

#include "base/arena.h"
#include "base/lock.h"
#include "common/text.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <sys/prctl.h>

// None of these allocates, or needs the GIL.
IF_LOADED const char PyCode_Type[];
IF_LOADED int Py_IsInitialized(void);
IF_LOADED const char *Py_GetVersion(void);
IF_LOADED const char *PyGILState_GetThisThreadState(void);
IF_LOADED int PyCode_Addr2Line(const void *code, int byte);
IF_LOADED long PyUnicode_GetLength(const void *string);
IF_LOADED uint32_t PyUnicode_ReadChar(const void *string, long index);

// Every function that walks frames wants the GIL, so we go by the offsets in CPython's headers.
static const struct layout {
    const char *version;
    int thread_frame;
    int c_frame_frame; // If the thread points to a C frame, which points to the frame. Otherwise -1.
    int previous, code, globals, instruction;
    int instruction_bytes; // If `instruction` is an int that counts these.
    int bytecode;          // If it is a pointer into the code object: where the first one is.
    int path, name, first_line;
} layouts[] = {
    {"3.8.", 24, -1, 24, 32, 48, 104, 1, 0, 104, 112, 40},
    {"3.9.", 24, -1, 24, 32, 48, 104, 1, 0, 104, 112, 40},
    {"3.10.", 24, -1, 24, 32, 48, 96, 2, 0, 104, 112, 40},
    {"3.11.", 56, 8, 48, 32, 8, 56, 0, 184, 112, 120, 72},
    {"3.12.", 56, 0, 8, 0, 24, 56, 0, 192, 112, 120, 68},
    {"3.13.", 72, -1, 8, 0, 24, 56, 0, 200, 112, 120, 68},
    {"3.14.", 72, -1, 8, 0, 24, 56, 0, 208, 112, 120, 68},
};
enum { OBJECT_TYPE = 8, REFERENCE_TAG = 3, DEEPEST_SEARCH = 256 };

static const struct layout *find_layout(void) {
    const char *version = Py_GetVersion();
    FOR_EACH_ITEM (layout, layouts) {
        if (starts_with(version, layout->version) && !strstr(version, "free-threading")) return layout;
    }
    return NULL;
}

static const struct layout *running_layout(void) {
    static const struct layout *_Atomic layout;
    static atomic_bool known;
    if (!PyGILState_GetThisThreadState || !Py_IsInitialized()) return NULL;
    if (!known) {
        layout = find_layout();
        known = true;
    }
    return layout;
}

static const char *pointer_at(const char *object, int offset) {
    return (const char *)load_word(object + offset);
}

enum author { BY_FRAMEWORK, BY_PACKAGE, BY_TEXT, BY_USER }; // The third ran by exec() or `python -c`.

static enum author author_of(const char *path) {
    static const char *const frameworks[] = {"-packages/torch/", "-packages/triton/", "-packages/cupy",
                                             "-packages/jax",    "-packages/numba",   "/torchinductor_"};
    FOR_EACH_ITEM (framework, frameworks) {
        if (strstr(path, *framework)) return BY_FRAMEWORK;
    }
    if (strstr(path, "-packages/")) return BY_PACKAGE;
    if (starts_with(path, "<string")) return BY_TEXT;
    bool generated = *path == '<' && !starts_with(path, "<stdin");
    return generated || strstr(path, "/lib/python3") ? BY_FRAMEWORK : BY_USER;
}

// Python's own encoder allocates.
static const char *kept_text(const char *string) {
    TEXT(bytes, 1024);
    for (long i = 0; i < PyUnicode_GetLength(string); i++) {
        uint32_t point = PyUnicode_ReadChar(string, i);
        int more = (point >= 0x80) + (point >= 0x800) + (point >= 0x10000);
        text_add_bytes(&bytes, &(char){(char)((more ? 0xff80U >> more : 0) | point >> 6 * more)}, 1);
        while (more-- > 0) text_add_bytes(&bytes, &(char){(char)(0x80 | (point >> 6 * more & 0x3f))}, 1);
    }
    TEXT(safe, 1024);
    text_add_untrusted(&safe, bytes.data, bytes.length);
    return arena_keep(safe.data);
}

// A code object's address can pass to another, so its names and first line are part of the key.
struct position {
    const char *code, *path, *name;
    int first_line, byte;
};

struct place_in_script {
    struct position position;
    const struct place_in_script *next_in_bucket;
    enum author author;
    bool is_installed;
    struct script_line line;
};

static bool is_same_position(const struct position *a, const struct position *b) {
    return a->code == b->code && a->byte == b->byte && a->path == b->path && a->name == b->name &&
           a->first_line == b->first_line;
}

__attribute__((noinline)) static const struct place_in_script *intern(const struct position *position) {
    static const struct place_in_script *_Atomic buckets[1 << 12];
    uint64_t hash = hash_word(hash_word(0, (uintptr_t)position->code), (uint64_t)position->byte);
    const struct place_in_script *_Atomic *bucket = &buckets[hash % COUNT_OF(buckets)];
    for (const struct place_in_script *known = *bucket; known; known = known->next_in_bucket)
        if (is_same_position(&known->position, position)) return known;

    struct place_in_script *place = arena_take(sizeof *place);
    if (!place) return NULL;
    place->position = *position;
    place->line = (struct script_line){PyCode_Addr2Line(position->code, position->byte),
                                       kept_text(position->path), kept_text(position->name)};
    place->author = author_of(place->line.path);
    place->is_installed = strstr(place->line.path, "-packages/") != NULL;
    HOLD(LOCK_STACKS);
    place->next_in_bucket = *bucket;
    *bucket = place;
    return place;
}

static const struct place_in_script *place_of(const struct layout *layout, const char *frame,
                                              const char *code) {
    uint64_t instruction = load_word(frame + layout->instruction);
    struct position position = {code, pointer_at(code, layout->path), pointer_at(code, layout->name),
                                (int)load_word(code + layout->first_line),
                                layout->bytecode ? (int)(instruction - (uintptr_t)code) - layout->bytecode
                                                 : (int)instruction * layout->instruction_bytes};
    // One line makes many calls.
    static PER_THREAD const struct place_in_script *latest;
    if (!latest || !is_same_position(&latest->position, &position)) latest = intern(&position);
    return latest;
}

// Most frames are in installed files. Their authors are kept, each added to a key that the frame alone gives,
// so that their code objects need not be read. Other code can get the address, but not with the same globals.
static _Atomic uintptr_t *installed_code_entry(const char *code) {
    static _Atomic uintptr_t entries[512];
    return &entries[hash_word(0, (uintptr_t)code) % COUNT_OF(entries)];
}

// Leaves out the frames whose author is known to come before `least`.
static const struct place_in_script *search_frames(const struct layout *layout, const char *frame,
                                                   enum author least) {
    const struct place_in_script *best = NULL;
    for (int depth = 0; frame && depth < DEEPEST_SEARCH && least <= BY_USER;
         depth++, frame = pointer_at(frame, layout->previous)) {
        const char *code = (const char *)(load_word(frame + layout->code) & ~(uint64_t)REFERENCE_TAG);
        uintptr_t key = (uintptr_t)code ^ load_word(frame + layout->globals) << 16;
        if (*installed_code_entry(code) - key < least) continue;
        if (!code || pointer_at(code, OBJECT_TYPE) != PyCode_Type) continue; // The way in from C.
        const struct place_in_script *place = place_of(layout, frame, code);
        if (place && place->is_installed)
            atomic_store_explicit(installed_code_entry(code), key + place->author, memory_order_relaxed);
        if (!place || place->author < least) continue;
        best = place;
        least = place->author + 1;
    }
    return best;
}

static const char *innermost_frame(const struct layout *layout) {
    const char *thread = PyGILState_GetThisThreadState();
    const char *frame = thread ? pointer_at(thread, layout->thread_frame) : NULL;
    return frame && layout->c_frame_frame >= 0 ? pointer_at(frame, layout->c_frame_frame) : frame;
}

bool python_runs_backward_pass(void) {
    static PER_THREAD enum { NOT_ASKED, DOES, DOES_NOT } answer;
    char name[16] = "";
    if (!answer) answer = prctl(PR_GET_NAME, name) == 0 && starts_with(name, "pt_autograd") ? DOES : DOES_NOT;
    return answer == DOES;
}

const struct script_line *python_line(void) {
    // PyTorch runs backward() on a thread with no frames, just after that line has made its first gradient.
    static const struct script_line *_Atomic latest;
    const struct layout *layout = running_layout();
    if (!layout) return NULL;
    const char *frame = innermost_frame(layout);
    const struct place_in_script *place = frame ? search_frames(layout, frame, BY_PACKAGE) : NULL;
    if (python_runs_backward_pass()) return place && place->author != BY_TEXT ? &place->line : latest;
    if (frame && !place) place = search_frames(layout, frame, BY_FRAMEWORK);
    if (place && latest != &place->line) atomic_store_explicit(&latest, &place->line, memory_order_release);
    return place ? &place->line : NULL;
}
