// For exits, signals, threads and children.
#include "scenario.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

static void make_mistake(void) { cuMemFree(block + 16); }

static void crash(void) {
    *(volatile char *)mmap(NULL, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) = 1;
}

#define ENDING(name, ending)                                                                                 \
    SCENARIO(name) {                                                                                         \
        make_mistake();                                                                                      \
        ending;                                                                                              \
    }

ENDING(exit_3, exit(3))
ENDING(exit_at_once, _exit(0))
ENDING(exit_by_crash, crash())
ENDING(exit_by_abort, abort())
ENDING(exit_by_termination, (void)raise(SIGTERM))

static sigjmp_buf recovery;

static void recover(int number) { siglongjmp(recovery, number); }

SCENARIO(own_crash_handler) {
    struct sigaction before;
    sigaction(SIGSEGV, &(struct sigaction){.sa_handler = recover}, &before);
    if (before.sa_handler == SIG_DFL) puts("was default");
    if (sigsetjmp(recovery, 1) == 0) crash();
    if (signal(SIGSEGV, SIG_DFL) == recover) puts("was ours");
}

static volatile sig_atomic_t interruptions;

static void count_interruption(int number) { interruptions += number == SIGINT; }

SCENARIO(own_one_shot_handler) {
    sigaction(SIGINT, &(struct sigaction){.sa_handler = count_interruption, .sa_flags = (int)SA_RESETHAND},
              NULL);
    (void)raise(SIGINT);
    printf("handled %d\n", interruptions);
    (void)raise(SIGINT);
}

SCENARIO(ignored_signal) {
    (void)signal(SIGTERM, SIG_IGN);
    (void)raise(SIGTERM);
}

enum { THREADS = 4, ROUNDS = 50 };

static void *work(void *total) {
    use_primary_context();
    for (int round = 0; round < ROUNDS; round++) {
        CUdeviceptr values;
        int last = 0;
        cuMemAlloc(&values, BYTES);
        FILL(values, 1, COUNT);
        cuMemcpyDtoH(&last, values + BYTES - sizeof last, sizeof last);
        cuMemFree(values);
        *(int *)total += last;
    }
    if (faulty) make_mistake();
    return NULL;
}

SCENARIO(threads) {
    pthread_t workers[THREADS];
    for (int i = 0; i < THREADS; i++) pthread_create(&workers[i], NULL, work, &host[i]);
    for (int i = 0; i < THREADS; i++) {
        pthread_join(workers[i], NULL);
        printf("%d\n", host[i]);
    }
}

static void run_child(void (*body)(void)) {
    pid_t child = fork();
    if (child == 0) {
        if (body) body();
        exit(EXIT_SUCCESS);
    }
    int status = 0;
    waitpid(child, &status, 0);
    printf("child %d ended with %d\n", child, WEXITSTATUS(status));
}

static void use_parents_context(void) { cuMemAlloc(&block, BYTES); }

static void start_afresh(void) { execl("/proc/self/exe", "scenarios", "free_twice", "faulty", NULL); }

ENDING(idle_child, run_child(NULL))

SCENARIO(failing_child) { run_child(use_parents_context); }

SCENARIO(executed_child) { run_child(start_afresh); }

static void announce_child(int number) {
    (void)number;
    static const char news[] = "SIGCHLD\n";
    if (write(STDOUT_FILENO, news, sizeof news - 1) < 0) _exit(EXIT_FAILURE);
}

SCENARIO(waits_for_any_child) {
    (void)signal(SIGCHLD, announce_child);
    make_mistake();
    if (waitpid(-1, NULL, WNOHANG | __WALL) < 0 && errno == ECHILD) puts("no children");
}

static void reap_all_children(void) {
    int count = 0;
    while (wait(NULL) > 0) count++;
    printf("reaped %d\n", count);
}

SCENARIO(reaps_its_children) {
    prctl(PR_SET_CHILD_SUBREAPER, faulty);
    (void)signal(SIGCHLD, announce_child);
    make_mistake();
    reap_all_children();
}

SCENARIO(subreaper_above_the_work) {
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    if (fork() == 0) start_afresh();
    reap_all_children();
}

// It lives until its input ends.
SCENARIO(daemon_closes_its_pipe) {
    prctl(PR_SET_CHILD_SUBREAPER, faulty);
    make_mistake();
    dup2(open("/dev/null", O_WRONLY), STDERR_FILENO);
    (void)getchar();
}

SCENARIO(moves_its_output_to_a_log) {
    const char *log = getenv("OWN_FILE");
    if (log && freopen(log, "w", stderr)) make_mistake();
}

SCENARIO(silences_its_output_for_a_while) {
    int saved = dup(STDERR_FILENO);
    dup2(open("/dev/null", O_WRONLY), STDERR_FILENO);
    make_mistake();
    dup2(saved, STDERR_FILENO);
}
