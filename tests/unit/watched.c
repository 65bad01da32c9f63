// Which accesses the checks for races watch, in small kernels of PTX.
#include "tool/ptx/watched.h"

#include "common/text.h"
#include "unit.h"

// Each body ends with a store of %r1 to s[%r0] and one to g[0]. %r2 is free, and so is %p0.
#define KERNEL                                                                                               \
    ".version 8.0\n.target sm_90\n.address_size 64\n.shared .align 4 .b8 s[1024];\n"                         \
    ".visible .entry k(.param .u64 g) {\n.reg .b32 %%r<5>; .reg .b64 %%g, %%h; .reg .pred %%p0;\n"           \
    "ld.param.u64 %%g, [g]; mov.u32 %%r0, %%tid.x; mov.u32 %%r3, s; mad.lo.u32 %%r0, %%r0, 4, %%r3;\n"       \
    "%s\nst.shared.u32 [%%r0], %%r1; st.global.u32 [%%g], %%r1; ret;\n}\n"

static struct watches watches_in(const char *body, size_t *count) {
    static struct pool pool;
    static struct kernel kernel;
    static struct ptx_module *module;
    const char *text = pool_format(&pool, KERNEL, body);
    module = ptx_module_open(text, strlen(text));
    ck_assert_pstr_eq(kernel_read(&kernel, &pool, module, "k"), NULL);
    *count = kernel.statement_count;
    return choose_watches(find_origins(&kernel));
}

#define POLL "L: ld.volatile.global.u32 %r2, [%g+4]; setp.eq.u32 %p0, %r2, 0; @%p0 bra L;"
#define TICKET "atom.global.add.u32 %r2, [%g+4], 1; setp.lt.u32 %p0, %r2, 9; @%p0 ret;"
#define GRID_SYNC                                                                                            \
    "mov.u32 %r4, %envreg2; cvt.u64.u32 %h, %r4; barrier.sync 0; @%p0 bra M; L: ld.acquire.gpu.u32 %r2, "    \
    "[%h]; setp.eq.u32 %p0, %r2, 0; @%p0 bra L; M: barrier.sync 0;"

static const struct acquire {
    const char *body;
    bool follows_flag_in_block;
    enum race_scope in_global;
} acquires[] = {
    {"bar.sync 0;", false, RACE_NO_SCOPE},
    {"membar.gl;", false, RACE_NO_SCOPE},
    {"atom.global.add.u32 %r2, [%g+4], 1;", false, RACE_NO_SCOPE},
    {"atom.shared.add.u32 %r2, [s], 4; st.shared.u32 [%r2], 1;", false, RACE_NO_SCOPE},
    {"atom.shared.add.u32 %r2, [s], 4; st.shared.u32 [%r2], 1; membar.cta;", true, RACE_GRID_SCOPE},
    {TICKET, true, RACE_BLOCK_SCOPE},
    {"membar.gl;" TICKET, true, RACE_BLOCK_SCOPE},
    {TICKET "membar.gl;", true, RACE_GRID_SCOPE},
    {TICKET "bar.sync 0;", false, RACE_GRID_SCOPE},
    {POLL "membar.cta;", true, RACE_BLOCK_SCOPE},
    {"L: ld.global.u32 %r2, [%g+4]; membar.gl; setp.eq.u32 %p0, %r2, 0; @%p0 bra L;", true, RACE_GRID_SCOPE},
    {"ld.acquire.gpu.u32 %r2, [%g+4];", true, RACE_GRID_SCOPE},
    {"ld.acquire.cta.u32 %r2, [%g+4];", true, RACE_BLOCK_SCOPE},
    {"ld.acquire.gpu.u32 %r2, [%g+4]; @%p0 bar.sync 0;", true, RACE_GRID_SCOPE},
    {"@%p0 bra M;" POLL "membar.gl; ret; M:", false, RACE_NO_SCOPE},
    {"@%p0 bra M;" POLL "membar.gl; barrier.sync 0; ret; M: barrier.sync 0;", false, RACE_GRID_SCOPE},
    // The clock counts one of these kinds, and a second is treated as a flag.
    {"bar.sync 1, 64;", false, RACE_NO_SCOPE},
    {"mbarrier.try_wait.parity.shared.b64 %p0, [s], 0;", false, RACE_NO_SCOPE},
    {"barrier.cluster.wait;", false, RACE_NO_SCOPE},
    {GRID_SYNC, false, RACE_NO_SCOPE},
    {"barrier.cluster.wait; bar.sync 1, 64;", true, RACE_GRID_SCOPE},
    {GRID_SYNC "barrier.cluster.wait;", true, RACE_GRID_SCOPE},
};

TEST_EACH(what_an_access_may_have_acquired, acquires) {
    size_t count;
    struct watches watches = watches_in(acquires[run].body, &count);
    unsigned acquired = watches.flag_order[count - 2].acquired;
    ck_assert_int_eq((acquired & LEARNED_SINCE_BARRIER) != 0, acquires[run].follows_flag_in_block);
    ck_assert_int_eq(!!(acquired & LEARNED) + !!(acquired & ACQUIRED), acquires[run].in_global);
    ck_assert(watches.has_unwatched_accesses || acquires[run].in_global == RACE_NO_SCOPE);
}

enum { FIRST_OF_BODY = 4 };

#define WRITE "st.global.u32 [%g+8], %r0;"
#define SIGNAL "st.volatile.global.u32 [%g+4], 1;"

static const struct release {
    const char *body;
    enum race_scope scope;
} releases[] = {
    {WRITE, RACE_NO_SCOPE},
    {WRITE "membar.gl;", RACE_NO_SCOPE},
    {WRITE SIGNAL, RACE_BLOCK_SCOPE},
    {WRITE "membar.cta;" SIGNAL, RACE_BLOCK_SCOPE},
    {WRITE "membar.gl; atom.global.cta.exch.b32 %r2, [%g+4], 1;", RACE_BLOCK_SCOPE},
    {WRITE TICKET "membar.gl;", RACE_BLOCK_SCOPE},
    {WRITE "membar.gl;" SIGNAL, RACE_GRID_SCOPE},
    {WRITE "bar.sync 0; @%p0 bra M; membar.gl;" SIGNAL "M:", RACE_GRID_SCOPE},
    {WRITE "bar.warp.sync -1; ret; bar.warp.sync -1; membar.gl;" SIGNAL, RACE_GRID_SCOPE},
    {WRITE "st.release.gpu.u32 [%g+4], 1;", RACE_GRID_SCOPE},
    {WRITE "@%p0 bra M; membar.gl; st.global.u32 [%g+4], 1; ret; M:" POLL, RACE_GRID_SCOPE},
};

TEST_EACH(what_may_release_an_access, releases) {
    size_t count;
    ck_assert_int_eq(watches_in(releases[run].body, &count).flag_order[FIRST_OF_BODY].released,
                     releases[run].scope);
}

TEST(both_ends_of_a_long_run_are_watched) {
    enum { READS = 100 };
    TEXT(body, 8192);
    for (int i = 0; i < READS; i++)
        text_add(&body, "ld.shared.u32 %%r2, [%%r0+%d]; add.u32 %%r1, %%r1, %%r2;", 4 * i);
    size_t count;
    const struct watch *first = &watches_in(body.data, &count).by_statement[FIRST_OF_BODY];
    ck_assert(first->in_shared && !first[READS].in_shared && first[2 * READS - 2].in_shared);
}

static const struct read {
    const char *body;
    bool is_watched;
} reads[] = {
    {"ld.shared.u32 %r2, [%r0]; add.u32 %r1, %r2, 1;", true},
    {"ld.shared.u32 %r2, [%r0]; or.b32 %r1, %r2, 1;", false},
    {"ld.shared.u32 %r2, [%r0+4]; or.b32 %r1, %r2, 1;", true},
    {"ld.shared.u32 %r2, [%r0]; setp.ne.u32 %p0, %r2, 0; @%p0 ret;", false},
    {"ld.shared.u32 %r2, [%r0]; setp.ne.u32 %p0, %r2, 0; @%p0 ret; st.shared.u32 [%r0+4], 0; bar.sync 0;",
     true},
    {"ld.global.u32 %r2, [%g+4]; add.u32 %r1, %r2, 1;", true},
    {"ld.global.u32 %r2, [%g+4]; min.u32 %r1, %r2, 1;", false},
    {"ld.shared.u32 %r2, [s+4]; selp.b32 %r1, %r2, 1, %p0;", false},
    {"ld.shared.v2.u32 {%r1, %r2}, [%r0];", false},
    {"ld.volatile.shared.u32 %r1, [%r0+4];", false},
};

TEST_EACH(reads_that_do_no_harm_are_left_alone, reads) {
    size_t count;
    const struct watch *watch = &watches_in(reads[run].body, &count).by_statement[FIRST_OF_BODY];
    ck_assert_int_eq(watch->in_shared || watch->in_global, reads[run].is_watched);
}

TEST_RUNS(a_copy_is_watched_unless_its_size_is_damaged, 2) {
    size_t count;
    const char *body =
        run ? "cp.async.ca.shared.global [%r0], [%g], x;" : "cp.async.ca.shared.global [%r0], [%g], 4;";
    ck_assert_int_eq(watches_in(body, &count).by_statement[FIRST_OF_BODY].in_shared, !run);
}

#define READ "L: ld.shared.u32 %r1, [%r0+4];"
#define ATOMIC "L: red.shared.add.u32 [%r0], 1;"

// After each body's label comes the access in question. The kernel's own store follows the body.
static const struct read between_barriers[] = {
    {READ "bar.sync 0;", false},
    {READ "@%p0 bar.sync 0;", true},
    {READ "bar.sync 1, 64;", true},
    {READ "bar.warp.sync -1;", true},
    {READ "@%p0 bra M; bar.sync 0; M:", true},
    {READ "bar.sync 0; st.shared.u32 [%r0], 1; @%p0 bra L; bar.sync 0;", true},
    {READ "bar.sync 0; st.shared.u32 [%r0], 1; bar.sync 0; @%p0 bra L; bar.sync 0;", false},
    {"L: ld.shared.u32 %r1, [s+4]; .shared .b32 t; st.shared.u32 [t], 1; bar.sync 0;", false},
    {"L: ld.shared.u32 %r1, [s+4]; st.shared.u32 [s], 1; bar.sync 0;", true},
    {READ "bar.sync 0; cp.async.ca.shared.global [%r0], [%g], 4;", true},
    {READ "bar.sync 0; mapa.shared::cluster.u32 %r2, %r0, 1;", true},
    {READ "red.shared.add.u32 [%r0], 1; bar.sync 0;", true},
    {ATOMIC "red.shared.add.u32 [%r0+4], 1; bar.sync 0;", false},
    {ATOMIC "ld.shared.u32 %r1, [%r0+4]; bar.sync 0;", true},
    {ATOMIC, true},
    // Threads that meet at two different barriers go on together.
    {"@%p0 bra M; barrier.sync 0;" READ "ret; M: barrier.sync 0;", true},
    {"@%p0 bra M; barrier.sync 0;" READ "ret; M: barrier.sync 0; barrier.sync 0;", false},
};

TEST_EACH(shared_memory_is_watched_where_something_may_change_it_meanwhile, between_barriers) {
    size_t count;
    const char *body = between_barriers[run].body;
    size_t index = FIRST_OF_BODY + 1;
    for (const char *letter = body; letter != strstr(body, "L:"); letter++) index += *letter == ';';
    ck_assert_int_eq(watches_in(body, &count).by_statement[index].in_shared,
                     between_barriers[run].is_watched);
}
