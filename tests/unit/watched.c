// Which accesses the checks for races watch, in small kernels of PTX.
#include "tool/ptx/watched.h"

#include "unit.h"

// Each body ends with a store of %r1 to s[%r0] and one to g[0]. %r2 is free, and so is %p0.
#define KERNEL                                                                                               \
    ".version 8.0\n.target sm_90\n.address_size 64\n.shared .align 4 .b8 s[1024];\n"                         \
    ".visible .entry k(.param .u64 g) {\n.reg .b32 %%r<4>; .reg .b64 %%g; .reg .pred %%p0;\n"                \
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

static const struct order {
    const char *body;
    bool watches_shared, watches_global;
} orders[] = {
    {"bar.sync 0;", true, true},
    {"membar.gl;", true, true},
    {"atom.global.add.u32 %r2, [%g+4], 1;", true, true},
    {"atom.shared.add.u32 %r2, [s], 4; st.shared.u32 [%r2], 1;", true, true},
    {"atom.shared.add.u32 %r2, [s], 4; st.shared.u32 [%r2], 1; membar.cta;", false, false},
    {"atom.global.add.u32 %r2, [%g+4], 1; setp.lt.u32 %p0, %r2, 9; @%p0 ret;", false, false},
    {"L: ld.volatile.shared.u32 %r2, [s]; setp.eq.u32 %p0, %r2, 0; @%p0 bra L;", false, false},
    {"L: ld.global.u32 %r2, [%g+4]; membar.gl; setp.eq.u32 %p0, %r2, 0; @%p0 bra L;", false, false},
    {"ld.acquire.gpu.u32 %r2, [%g+4];", false, false},
    {"ld.acquire.gpu.u32 %r2, [%g+4]; bar.sync 0;", true, false},
    {"ld.acquire.gpu.u32 %r2, [%g+4]; @%p0 bar.sync 0;", false, false},
    {"@%p0 bra L; bar.sync 1, 64; ret; L:", true, true},
    {"@%p0 bra L; bar.sync 1, 64; L:", false, false},
    {"mbarrier.try_wait.parity.shared.b64 %p0, [s], 0;", false, false},
    {"barrier.cluster.wait;", false, false},
};

TEST_EACH(accesses_after_unfollowed_order_are_left_alone, orders) {
    size_t count;
    struct watches watches = watches_in(orders[run].body, &count);
    ck_assert_int_eq(watches.by_statement[count - 3].in_shared, orders[run].watches_shared);
    ck_assert_int_eq(watches.by_statement[count - 2].in_global, orders[run].watches_global);
    ck_assert_int_eq(watches.has_unwatched_accesses, !orders[run].watches_global);
}

enum { FIRST_OF_BODY = 4 };

static const struct read {
    const char *body;
    bool is_watched;
} reads[] = {
    {"ld.shared.u32 %r2, [%r0]; add.u32 %r1, %r2, 1;", true},
    {"ld.shared.u32 %r2, [%r0]; or.b32 %r1, %r2, 1;", false},
    {"ld.shared.u32 %r2, [%r0+4]; or.b32 %r1, %r2, 1;", true},
    {"ld.shared.u32 %r2, [%r0]; setp.ne.u32 %p0, %r2, 0; @%p0 ret;", false},
    {"ld.shared.u32 %r2, [%r0]; setp.ne.u32 %p0, %r2, 0; @%p0 ret; bar.sync 0;", true},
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
