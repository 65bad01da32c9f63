#include "inputs.h"

#include "tool/base/files.h"
#include "unit.h"

#include <ctype.h>
#include <fcntl.h>
#include <limits.h>

#include <sys/mman.h>
#include <unistd.h>

#define LARGEST_FENCED (64 * KIB)

size_t random_below(size_t limit) {
    static uint64_t state = 1;
    static uint64_t drawn;
    state = hash_word(state, ++drawn * 0x2545f4914f6cdd1dU);
    return (state >> 16) % limit;
}

void add_random_pieces(struct text *text, const char *const *pieces, size_t count, size_t most) {
    for (size_t left = random_below(most + 1); left > 0; left--)
        text_add(text, "%s", pieces[random_below(count)]);
}

void corrupt(void *bytes, size_t size) {
    for (size_t left = 1 + random_below(4); left > 0; left--) {
        size_t at = random_below(size);
        int values[] = {0, 0xff, 0x7f, (int)random_below(256)};
        size_t lengths[] = {1, 1, 4, 8};
        memset((char *)bytes + at, RANDOM_ITEM(values), smaller(RANDOM_ITEM(lengths), size - at));
    }
}

void *fenced(const void *bytes, size_t size) {
    static char *fence;
    if (!fence) {
        char *pages = mmap(NULL, LARGEST_FENCED + HOST_PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        REQUIRE(pages != MAP_FAILED && mprotect(pages, LARGEST_FENCED, PROT_READ | PROT_WRITE) == 0);
        fence = pages + LARGEST_FENCED;
    }
    REQUIRE(size <= LARGEST_FENCED);
    return memcpy(fence - size, bytes, size);
}

const char *fenced_string(const char *text) { return fenced(text, strlen(text) + 1); }

bool has_control_characters(const char *text) {
    while (*text && !iscntrl((unsigned char)*text)) text++;
    return *text != '\0';
}

int file_holding(const void *bytes, size_t size) {
    int file = memfd_create("input", MFD_CLOEXEC);
    REQUIRE(file >= 0 && write_fully(file, bytes, size));
    return file;
}

char *built_file(const char *name, const char *kind, size_t *size) {
    TEXT(path, PATH_MAX);
    path.length = (size_t)readlink("/proc/self/exe", path.data, path.capacity / 2);
    path.data[path.length] = '\0';
    path.length = (size_t)(base_name(path.data) - path.data);
    text_add(&path, "%s.%s", name, kind);
    int file = open(path.data, O_RDONLY | O_CLOEXEC);
    char *bytes = file_read_all(file, size);
    ck_assert_msg(bytes, "%s is missing", path.data);
    close(file);
    return bytes;
}
