#include "real/library_copy.h"

#include "base/arena.h"
#include "real/loader.h"
#include "real/objects.h"

#include <dlfcn.h>
#include <stdatomic.h>

// cuFFTMp has cuFFT's names, and gives them another meaning. An MPI's file may be called libmpich, say.
static bool is_library(enum layer layer, const struct object *object) {
    const char *name = library_file_name(layer);
    const char *file = object ? base_name(object->path) : "";
    return starts_with(file, name) && (layer == LAYER_MPI || strchr("._-", file[strlen(name)]));
}

bool library_holds(enum layer layer, const void *function) {
    return is_library(layer, object_at((uintptr_t)function));
}

static struct library_copy *new_copy(enum layer layer, const char *path) {
    static const struct {
        enum layer layer;
        char name[40];
    } queries[QUERY_COUNT] = {
#define QUERY(library, name, ...) {LAYER_##library, #name},
#include "api/library_facts.def"
    };
    struct library_copy *copy = arena_take(sizeof *copy);
    void *handle = copy ? find_loaded(path) : NULL;
    if (!handle) return copy;
    for (size_t i = 0; i < QUERY_COUNT; i++)
        if (queries[i].layer == layer)
            copy->queries[i] = (query_function *)find_symbol(handle, queries[i].name);
    copy->is_open_mpi = layer == LAYER_MPI && find_symbol(handle, "ompi_mpi_comm_world");
    dlclose(handle);
    return copy;
}

struct library_copy *library_copy_of(enum layer layer, const void *function) {
    struct object *object = function ? object_at((uintptr_t)function) : NULL;
    if (!object) return NULL;
    if (object->library) return object->library;
    if (!is_library(layer, object)) return NULL;
    struct library_copy *none = NULL;
    atomic_compare_exchange_strong(&object->library, &none, new_copy(layer, object->path));
    return object->library;
}
