#include "tool/helper/cubin_cache.h"

#include "tool/base/files.h"

#include <dirent.h>
#include <fcntl.h>
#include <libiberty/libiberty.h>
#include <lzma.h>
#include <stdlib.h>
#include <sys/file.h>
#include <unistd.h>
#include <zstd.h>

#define ENTRY_ENDING ".cubin.zst"

int cache_open(const char *folder) {
    if (!*folder) return -1;
    char *path = concat(folder, "/", NULL);
    for (char *slash = path; (slash = strchr(slash + 1, '/')); *slash = '/') {
        *slash = '\0';
        mkdir(path, S_IRWXU);
    }
    free(path);
    int cache = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    struct stat status;
    if (cache < 0 ||
        (fstat(cache, &status) == 0 && status.st_uid == geteuid() && !(status.st_mode & (S_IWGRP | S_IWOTH))))
        return cache;
    close(cache);
    return -1;
}

int cache_open_entry(int cache, const char *key, bool may_write) {
    TEXT(name, 64);
    text_add(&name, "%016lx" ENTRY_ENDING, lzma_crc64((const uint8_t *)key, strlen(key), 0));
    int entry = openat(cache, name.data, (may_write ? O_RDWR | O_CREAT : O_RDONLY) | O_NOFOLLOW | O_CLOEXEC,
                       S_IRUSR | S_IWUSR);
    if (entry >= 0 && may_write) flock(entry, LOCK_EX); // Where locks do not work, the checksum still does.
    return entry;
}

// An entry is one Zstandard frame of the key, its NUL, and the cubin.
char *cache_read(int entry, const char *key, size_t *size) {
    size_t key_size = strlen(key) + 1;
    size_t packed_size;
    char *packed = file_read_all(entry, &packed_size);
    size_t whole = packed ? ZSTD_getFrameContentSize(packed, packed_size) : 0;
    char *bytes = whole > key_size && whole - key_size < CACHE_LIMIT ? malloc(whole) : NULL;
    bool sound = bytes && ZSTD_decompress(bytes, whole, packed, packed_size) == whole &&
                 memcmp(bytes, key, key_size) == 0;
    free(packed);
    if (!sound) {
        free(bytes);
        return NULL;
    }
    futimens(entry, NULL);
    *size = whole - key_size;
    return memmove(bytes, bytes + key_size, *size);
}

void cache_write(int entry, const char *key, const char *cubin, size_t size) {
    if (entry < 0) return;
    size_t key_size = strlen(key) + 1;
    char *bytes = xmemdup(key, key_size, key_size + size);
    memcpy(bytes + key_size, cubin, size);
    size_t capacity = ZSTD_compressBound(key_size + size);
    char *packed = xmalloc(capacity);
    ZSTD_CCtx *packer = ZSTD_createCCtx();
    if (packer && !ZSTD_isError(ZSTD_CCtx_setParameter(packer, ZSTD_c_checksumFlag, 1))) {
        size_t packed_size = ZSTD_compress2(packer, packed, capacity, bytes, key_size + size);
        if (!ZSTD_isError(packed_size) && ftruncate(entry, 0) == 0) write_fully(entry, packed, packed_size);
    }
    ZSTD_freeCCtx(packer);
    free(packed);
    free(bytes);
}

struct listed {
    char name[32];
    struct timespec used;
    size_t size;
};

static int compare_newest_first(const void *left, const void *right) {
    struct timespec a = ((const struct listed *)left)->used;
    struct timespec b = ((const struct listed *)right)->used;
    if (a.tv_sec != b.tv_sec) return a.tv_sec > b.tv_sec ? -1 : 1;
    return (a.tv_nsec < b.tv_nsec) - (a.tv_nsec > b.tv_nsec);
}

// The user may have named a folder that holds other files.
static bool is_entry(const char *name) {
    return strspn(name, "0123456789abcdef") == 16 && strcmp(name + 16, ENTRY_ENDING) == 0;
}

void cache_trim(int cache, size_t limit) {
    DIR *folder = fdopendir(openat(cache, ".", O_RDONLY | O_CLOEXEC));
    if (!folder) return;
    struct listed *entries = NULL;
    size_t count = 0;
    struct stat status;
    for (const struct dirent *found; (found = readdir(folder));) {
        if (!is_entry(found->d_name) || fstatat(cache, found->d_name, &status, AT_SYMLINK_NOFOLLOW) != 0)
            continue;
        entries = XRESIZEVEC(struct listed, entries, count + 1);
        entries[count] =
            (struct listed){.used = status.st_mtim, .size = round_up((size_t)status.st_size + 1, HOST_PAGE)};
        memcpy(entries[count++].name, found->d_name, strlen(found->d_name));
    }
    closedir(folder);
    if (count) qsort(entries, count, sizeof *entries, compare_newest_first);
    size_t total = 0;
    for (size_t i = 0; i < count; i++)
        if ((total += entries[i].size) > limit) unlinkat(cache, entries[i].name, 0);
    free(entries);
}
