#include "device/dump_progress.h"

#include "common/text.h"
#include "device/dump.h"

#include <sched.h>
#include <stdatomic.h>
#include <stdlib.h>

#define SHOW_PROGRESS "CUDA_COREDUMP_SHOW_PROGRESS"
// An SM with no warps takes microseconds.
#define SHORTEST_FULL_SM MILLISECOND

static atomic_flag locked = ATOMIC_FLAG_INIT;
static struct dump_progress progress;
static struct early_dump being_told;

static void lock(void) {
    while (atomic_flag_test_and_set(&locked)) sched_yield();
}

static const char *after(const char *line, const char *words) {
    const char *found = strstr(line, words);
    return found ? found + strlen(words) : NULL;
}

// As drivers 575 and 580 print it:
//   Detected an exception of type CUDBG_EXCEPTION_WARP_ILLEGAL_ADDRESS (14)
//     - PC 0x7f37f17acaf0
//     #0      0x7f37f17acb10  _Z5storePim
static void read_exception(const char *line) {
    const char *number = starts_with(line, "Detected an exception") ? after(line, " (") : NULL;
    const char *pc = after(line, "0x");
    if (number) being_told = (struct early_dump){EARLY_DUMP_MAGIC, (uint32_t)strtoul(number, NULL, 10)};
    if (!being_told.magic || !pc || being_told.pc_count == MOST_FAULT_PCS) return;
    // A failed assertion has no faulting instruction, and is given the one that its call returns to.
    uint64_t step_back = being_told.exception == ASSERT_EXCEPTION ? INSTRUCTION_BYTES : 0;
    if (starts_with(line, "- PC"))
        being_told.pcs[being_told.pc_count++] = strtoull(pc, NULL, 16) - step_back;
    else if (*line == '#' && (!being_told.pc_count || strtoul(line + 1, NULL, 10) > 0))
        being_told.pcs[being_told.pc_count++] = strtoull(pc, NULL, 16) - INSTRUCTION_BYTES;
}

static void read_line(const char *line) {
    uint64_t now = clock_now();
    lock();
    if (starts_with(line, "Starting")) {
        progress = (struct dump_progress){now, now};
        being_told = (struct early_dump){0};
        dump_announce(); // The library is loaded only for the first.
    } else if (starts_with(line, "SM ")) {
        progress.full_sms += now - progress.latest_at > SHORTEST_FULL_SM;
        if (!progress.fault.magic) progress.fault = being_told;
    } else {
        read_exception(line);
    }
    if (progress.began_at) progress.latest_at = now;
    atomic_flag_clear(&locked);
}

// The stream's lock keeps other threads out.
static ssize_t take_text(void *unused, const char *text, size_t size) {
    static char line[1024];
    static size_t length;
    (void)unused;
    for (const char *next = text; next < text + size; next++) {
        if (*next == '\n' || length < sizeof line - 2) line[length++] = *next;
        if (*next != '\n') continue;
        line[length] = '\0';
        length = 0;
        const char *message = after(line, "] coredump: ");
        if (message) read_line(message + strspn(message, " \t"));
        if (!message || getenv(SHOW_PROGRESS)) (void)fputs(line, stderr);
    }
    return (ssize_t)size;
}

char *dump_progress_getenv(const char *name) { return strcmp(name, SHOW_PROGRESS) == 0 ? "1" : getenv(name); }

FILE **dump_progress_stream(void) {
    static FILE *stream;
    if (!stream && (stream = fopencookie(NULL, "w", (cookie_io_functions_t){.write = take_text})))
        (void)setvbuf(stream, NULL, _IONBF, 0);
    return stream ? &stream : NULL;
}

struct dump_progress dump_progress(void) {
    lock();
    struct dump_progress now = progress;
    atomic_flag_clear(&locked);
    return now;
}

void dump_progress_forget(void) {
    lock();
    progress = (struct dump_progress){0};
    atomic_flag_clear(&locked);
}
