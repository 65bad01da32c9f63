#include "tool/helper/instrument.h"

#include "common/wire.h"
#include "tool/binary/cubin_build.h"
#include "tool/binary/sections.h"
#include "tool/helper/compiler.h"
#include "tool/helper/copy_reply.h"
#include "tool/helper/copy_text.h"
#include "tool/helper/cubin_cache.h"

#include <fcntl.h>
#include <libiberty/libiberty.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

enum { MOST_THREADS = 8, MOST_MODULES_AHEAD = 32, NICENESS_AHEAD = 5 };
#define LARGEST_MODULE_AHEAD (16 * MIB)
// More PTX than this takes most of a second, which is too much for a kernel that may never be launched.
#define LARGEST_UNASKED (512 * KIB)

// More than this takes over five seconds, so the library is told to ask for fewer checks.
#define LARGEST_WITH_MORE_CHECKS (1250 * KIB)

static struct copy_request request;
static int cache = -1;
static atomic_bool cache_grew;

// One module's kernels, which several threads take in turn.
struct work {
    struct module_ptx source;
    struct ptx_module *parsed;
    struct ptx_lines *lines;
    char options[256];
    struct task {
        char *kernel;
        unsigned max_registers;
        bool is_named;
    } * tasks;
    size_t task_count;
    atomic_size_t next_task;
};

static void set_unchecked(struct copy_reply *reply, enum unchecked_reason reason, const char *lead,
                          const char *detail) {
    reply->unchecked = reason;
    struct text text = text_in(reply->detail, sizeof reply->detail);
    text_add(&text, "%s", lead);
    text_add_untrusted(&text, detail, strcspn(detail, "\n"));
}

// Gives no bytes if the cubin is not in the cache and `may_compile` is false.
static struct compilation compile_through_cache(const char *ptx, const char *options, bool may_compile) {
    char *key = xasprintf("CUDA %u %s\n%s", request.driver_cuda, options, ptx);
    int entry = cache_open_entry(cache, key, may_compile);
    struct compilation result = {COMPILER_SUCCEEDED};
    result.bytes = cache_read(entry, key, &result.size);
    if (!result.bytes && may_compile) {
        result = compiler_run(ptx, options, request.library_path);
        if (result.status == COMPILER_SUCCEEDED) cache_write(entry, key, result.bytes, result.size);
        cache_grew = true;
    }
    if (entry >= 0) close(entry);
    free(key);
    return result;
}

static void make_copy(const struct work *work, const struct task *task) {
    struct ptx_rewrite rewrite = ptx_rewrite(
        work->parsed, task->kernel,
        (struct ptx_options){.checks = request.variant.checks, .max_registers = task->max_registers});
    struct copy_reply reply = {0};
    struct compilation result = {0};
    bool is_too_long = rewrite.length > LARGEST_WITH_MORE_CHECKS && (request.variant.checks & ~FEWEST_CHECKS);
    if (rewrite.text && !is_too_long) {
        char *ptx = copy_text_finish(rewrite.text, work->lines, request.driver_cuda);
        result =
            compile_through_cache(ptx, work->options, task->is_named || rewrite.length <= LARGEST_UNASKED);
        free(ptx);
    }
    if (!rewrite.text)
        set_unchecked(&reply, UNCHECKED_REFUSED, "", rewrite.reason);
    else if (is_too_long)
        set_unchecked(&reply, UNCHECKED_REFUSED, "", "it is too long");
    else if (result.status == COMPILER_FAILED)
        set_unchecked(&reply, UNCHECKED_REFUSED,
                      "the driver could not compile it with checks: ", result.bytes);
    else if (result.status == COMPILER_MISSING)
        set_unchecked(&reply, UNCHECKED_NO_COMPILER, "", result.bytes);
    else
        reply.cubin_bytes = result.size;
    if (request.image_bytes && (reply.unchecked || result.bytes))
        copy_reply_send(HELPER_SOCKET, reply, task->kernel, &rewrite, work->lines, result.bytes);
    free(result.bytes);
    ptx_rewrite_release(&rewrite);
}

static void *take_tasks(void *state) {
    struct work *work = state;
    for (size_t i; (i = work->next_task++) < work->task_count;) make_copy(work, &work->tasks[i]);
    return NULL;
}

static void run_tasks(struct work *work) {
    cpu_set_t processors;
    size_t most =
        sched_getaffinity(0, sizeof processors, &processors) == 0 ? (size_t)CPU_COUNT(&processors) : 1;
    most = smaller(smaller(most, MOST_THREADS), work->task_count);
    pthread_t threads[MOST_THREADS];
    size_t started = 0;
    while (started + 1 < most && pthread_create(&threads[started], NULL, take_tasks, work) == 0) started++;
    take_tasks(work);
    while (started) pthread_join(threads[--started], NULL);
}

// A kernel that fits a block of any size must go on fitting. For the others the library asks again, with a
// limit, if the copy turns out too large for its launch.
static void add_task(struct work *work, char *kernel, bool is_named) {
    unsigned limit = request.variant.max_registers;
    unsigned used = cubin_registers(work->source.cubin, kernel);
    if (!limit && used && request.variant.checks != NO_CHECKS) limit = ptx_register_limit(used);
    work->tasks = XRESIZEVEC(struct task, work->tasks, work->task_count + 1);
    work->tasks[work->task_count++] = (struct task){kernel, limit, is_named};
}

static void list_tasks(struct work *work, const char *named, size_t most_others) {
    if (named) add_task(work, xstrdup(named), true);
    size_t length;
    for (const char *line = work->source.text; *line && most_others; line = ptx_next_line(line)) {
        const char *name = ptx_line_function(line, true, &length);
        for (size_t i = 0; name && i < work->task_count; i++)
            if (strncmp(work->tasks[i].kernel, name, length) == 0 && !work->tasks[i].kernel[length])
                name = NULL;
        if (!name) continue;
        add_task(work, xstrndup(name, length), false);
        most_others--;
    }
}

// From a line such as ".target sm_90a" or ".target sm_90, debug".
static void choose_options(struct work *work) {
    const char *target = NULL;
    for (const char *line = work->source.text; *line && !target; line = ptx_next_line(line))
        target = ptx_line_directive(line, ".target");
    if (!target) target = "";
    const char *suffix = target + strspn(target, " \tsm_0123456789");
    struct text options = text_in(work->options, sizeof work->options);
    text_add(&options, "--gpu-name=sm_%u%.1s --generate-line-info", request.variant.sm,
             *suffix == 'a' || *suffix == 'f' ? suffix : "");
    if (work->source.cubin_runs) cubin_add_options(&options, work->source.cubin);
    if (memmem(target, strcspn(target, "\n"), "debug", strlen("debug"))) text_add(&options, " --opt-level=0");
}

// Returns how many kernels it dealt with.
static size_t serve_image(const char *image, size_t size, const char *named, size_t most_others) {
    struct work work = {0};
    module_ptx_open(&work.source, image, size, request.variant.sm);
    if (work.source.text && !work.source.damaged) {
        work.parsed = ptx_module_open(work.source.text, work.source.length);
        work.lines = ptx_lines_open(&work.source);
        choose_options(&work);
        list_tasks(&work, named, most_others);
        run_tasks(&work);
        ptx_lines_close(work.lines);
        ptx_module_close(work.parsed);
    } else if (named) {
        struct copy_reply reply = {work.source.damaged ? UNCHECKED_DAMAGED : UNCHECKED_NO_PTX};
        copy_reply_send(HELPER_SOCKET, reply, named, &(struct ptx_rewrite){0}, NULL, NULL);
    }
    for (size_t i = 0; i < work.task_count; i++) free(work.tasks[i].kernel);
    free(work.tasks);
    module_ptx_close(&work.source);
    return work.task_count;
}

// The linker puts the program's own modules before those of its static libraries.
static void compile_ahead(const char *path) {
    setpriority(PRIO_PROCESS, 0, NICENESS_AHEAD);
    elf_version(EV_CURRENT);
    int file = open(path, O_RDONLY | O_CLOEXEC);
    Elf *elf = elf_begin(file, ELF_C_READ_MMAP, NULL);
    const Elf_Data *data = section_named(elf, ".nv_fatbin");
    struct fatbin_reader section = {data ? data->d_buf : NULL, data ? data->d_size : 0, false};
    struct fatbin_reader container;
    size_t left = request.most_others;
    for (size_t i = 0; i < MOST_MODULES_AHEAD && left && fatbin_next_container(&section, &container); i++)
        if (container.left <= LARGEST_MODULE_AHEAD)
            left -= serve_image(container.next - sizeof(struct fatbin_header),
                                container.left + sizeof(struct fatbin_header), NULL, left);
    elf_end(elf);
    if (file >= 0) close(file);
}

// The library says no more after its request, so a read ends only when the program does.
static void *end_with_program(void *unused) {
    wire_receive(HELPER_SOCKET, &(char){0}, 1, -1);
    _exit(EXIT_SUCCESS);
    return unused;
}

static char *receive(size_t size) {
    char *bytes = size <= MAX_IMAGE_BYTES ? xcalloc(1, size + 1) : NULL;
    if (!bytes || !wire_receive(HELPER_SOCKET, bytes, size, -1)) exit(EXIT_FAILURE);
    return bytes;
}

int instrument_module(void) {
    (void)signal(SIGCHLD, SIG_DFL); // The program may have ignored it, and we wait for our compilers.
    if (!wire_receive(HELPER_SOCKET, &request, sizeof request, -1)) return EXIT_FAILURE;
    request.cache_folder[sizeof request.cache_folder - 1] =
        request.library_path[sizeof request.library_path - 1] = '\0';
    char *name = receive(request.name_bytes);
    char *image = receive(request.image_bytes);
    pthread_create(&(pthread_t){0}, NULL, end_with_program, NULL);
    cache = cache_open(request.cache_folder);
    if (request.image_bytes)
        serve_image(image, request.image_bytes, name, request.most_others);
    else if (cache >= 0)
        compile_ahead(name);
    if (cache_grew) cache_trim(cache, CACHE_LIMIT);
    free(image);
    free(name);
    return EXIT_SUCCESS;
}
