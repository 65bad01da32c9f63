// Ways to end that run no exit handler, and failures at the very end.
#include "stand_in/endings.h"
#include "scenario.h"

#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

// The kernel is given another block, so only the last sweep looks at this one.
static void overrun_unseen(void) {
    CUdeviceptr other;
    cuMemAlloc(&other, BYTES);
    POKE(other, (long)(block - other) / (long)sizeof(int) + (faulty ? COUNT : 0));
}

#define ENDING(name, ending)                                                                                 \
    SCENARIO(name) {                                                                                         \
        overrun_unseen();                                                                                    \
        ending;                                                                                              \
    }

static char *const true_command[] = {"true", NULL};

static void say_goodbye(void) { puts("goodbye"); }

static void exit_at_signal(int number) { _exit(number != SIGUSR1); }

ENDING(ends_by_underscore_exit, _exit(0))
ENDING(ends_by_quick_exit, (void)at_quick_exit(say_goodbye); quick_exit(0))
ENDING(ends_in_a_signal_handler, (void)signal(SIGUSR1, exit_at_signal); (void)raise(SIGUSR1))
ENDING(ends_by_execl, execl("/bin/sh", "sh", "-c", "test $0$1 = ab", "a", "b", NULL))
ENDING(ends_by_execle,
       execle("/bin/sh", "sh", "-c", "test $ONLY = this", NULL, (char *[]){"ONLY=this", NULL}))
ENDING(ends_by_execlp, execlp("true", "true", NULL))
ENDING(ends_by_execv, execv("/bin/true", true_command))
ENDING(ends_by_execve, execve("/bin/true", true_command, environ))
ENDING(ends_by_execvp, execvp("true", true_command))
ENDING(ends_by_execvpe, execvpe("true", true_command, environ))
ENDING(ends_by_fexecve, fexecve(open("/bin/true", O_RDONLY), true_command, environ))
ENDING(ends_by_two_execs, execlp("env", "env", "sh", "-c", "/bin/true && /bin/echo child passed", NULL))
ENDING(ends_by_exec_that_fails_later, execlp("sh", "sh", "-c", "exit 3", NULL))
ENDING(ends_by_exec_of_cuda_program, execl("/proc/self/exe", "scenarios", "free_twice", NULL))

SCENARIO(goes_on_after_exec) {
    execlp("no such program", "", NULL);
    execl("/no/such/program", "", NULL);
    if (getenv("LATE_FAILURE")) fexecve(open("/dev/null", O_RDONLY), true_command, environ);
    overrun_unseen();
}

SCENARIO(stopped_during_a_dump) {
    int *flag = pinned_ints(1);
    LAUNCH(WAIT_KERNEL, 1, 1, &flag); // stuck
    if (faulty) stand_in_begin_dump();
    (void)raise(SIGTERM);
}

// The driver gives the error first, and begins its dump only after the fault has been reported.
SCENARIO(dump_begins_late) {
    POKE(block, 1L << 40);
    cuCtxSynchronize();
    if (getenv("RESET")) {
        cuDevicePrimaryCtxReset(0);
        use_primary_context();
        cuMemAlloc(&block, BYTES);
        POKE(block, 0);
    }
    stand_in_begin_dump();
    printf("%d\n", cuCtxSynchronize());
}

static void *buffer;

// $REACTION is what the program does about the failure.
__attribute__((destructor)) static void free_buffer(void) {
    if (!buffer) return;
    stand_in_shut_down();
    if (cuMemFreeHost(buffer) == CUDA_SUCCESS) return; // too late
    const char *reaction = getenv("REACTION");
    if (reaction && strcmp(reaction, "abort") == 0) abort();
    if (reaction && strcmp(reaction, "exit") == 0) _exit(1);
}

SCENARIO(frees_in_a_destructor) {
    buffer = pinned_ints(1);
    if (faulty) exit(3);
}

static void limit_address_space(size_t spare) {
    char pages[64] = "";
    int file = open("/proc/self/statm", O_RDONLY);
    if (read(file, pages, sizeof pages - 1) <= 0) abort();
    setrlimit(RLIMIT_AS,
              &(struct rlimit){strtoul(pages, NULL, 10) * (size_t)getpagesize() + spare, RLIM_INFINITY});
}

SCENARIO(runs_out_of_address_space) {
    CUfunction poke = kernel(POKE_KERNEL);
    limit_address_space(1 << 20);
    cuLaunchKernel(poke, 1, 1, 1, 1, 1, 1, 0, NULL, (void *[]){&block, &(long){0}}, NULL);
}
