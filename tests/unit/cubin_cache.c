#include "tool/helper/cubin_cache.h"

#include "unit.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

static char folder[] = "/tmp/cudaguard-cache-XXXXXX";

static void store(int cache, const char *key, time_t used) {
    int entry = cache_open_entry(cache, key, true);
    cache_write(entry, key, "cubin", 5);
    futimens(entry, (struct timespec[]){{used}, {used}});
    close(entry);
}

static bool holds(int cache, const char *entry_key, const char *key) {
    size_t size = 0;
    int entry = cache_open_entry(cache, entry_key, false);
    char *cubin = cache_read(entry, key, &size);
    bool found = cubin && size == 5 && memcmp(cubin, "cubin", size) == 0;
    free(cubin);
    close(entry);
    return found;
}

TEST(the_entries_used_longest_ago_go_first_and_other_files_stay) {
    int cache = cache_open(mkdtemp(folder));
    store(cache, "old but used", 100);
    store(cache, "old", 200);
    store(cache, "new", 300);
    close(openat(cache, "notes", O_CREAT | O_WRONLY | O_CLOEXEC, S_IRUSR));
    ck_assert(holds(cache, "old but used", "old but used"));
    ck_assert(!holds(cache, "new", "another key with the same hash"));

    cache_trim(cache, 2 * HOST_PAGE);
    ck_assert(holds(cache, "old but used", "old but used") && holds(cache, "new", "new") &&
              !holds(cache, "old", "old"));
    cache_trim(cache, 0);
    ck_assert_int_eq(unlinkat(cache, "notes", 0), 0);
    ck_assert_int_eq(rmdir(folder), 0);
}
