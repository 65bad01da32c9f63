#include "base/big_stack.h"

#include "base/common.h"

#include <sys/mman.h>
#include <ucontext.h>

#define STACK_BYTES (32 * MIB)

// makecontext() passes only ints.
static PER_THREAD struct {
    void (*work)(void *state);
    void *state;
} job;

static void run_job(void) { job.work(job.state); }

bool run_on_big_stack(void (*work)(void *state), void *state) {
    ucontext_t *contexts = mmap(NULL, STACK_BYTES, PROT_READ | PROT_WRITE,
                                MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK, -1, 0);
    if (contexts == MAP_FAILED) return false;
    ucontext_t *caller = &contexts[0];
    ucontext_t *worker = &contexts[1];
    job.work = work;
    job.state = state;
    getcontext(worker);
    worker->uc_stack = (stack_t){.ss_sp = contexts + 2, .ss_size = STACK_BYTES - 2 * sizeof *contexts};
    worker->uc_link = caller;
    makecontext(worker, run_job, 0);
    swapcontext(caller, worker);
    munmap(contexts, STACK_BYTES);
    return true;
}
