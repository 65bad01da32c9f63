#include "fuzz.h"
#include "tool/ptx/rewrite.h"

void make_seeds(void) {
    add_text_seed(
        ".version 8.0 .target sm_90 .address_size 64\n"
        ".extern .func (.param .b64 r) malloc(.param .b64 n); .const .u32 c[4] = {1, 2}; .extern .shared .b8 "
        "d[];\n"
        ".func (.param .b64 r) f(.param .b64 x) { .reg .b64 x1; ld.param.b64 x1, [x]; st.param.b64 [r], x1; "
        "ret; }\n"
        ".entry k(.param .u64 a, .param .align 8 .b8 s[16]) .maxntid 64 {\n"
        ".reg .b64 d<9>; .reg .b32 r<9>; .reg .f32 f<9>; .reg .pred p, q; .local .b8 l[8]; .shared .b8 "
        "t[64];\n"
        "ld.param.u64 d1, [a]; ld.param.u64 d2, [s+8]; mov.u32 r1, %tid.x; mad.lo.s32 r2, r1, r1, 3;\n"
        "L: mul.wide.s32 d3, r2, 4; add.s64 d4, d1, d3; ld.global.v2.f32 {f1, f2}, [d4+-8]; mul.f32 f3, f1, "
        "f2;\n"
        "selp.b64 d5, d4, d2, p; @!p ld.u64 d6, [d5]; sub.f32 f4, f3, f1; atom.add.f32 f5, [d6], f4;\n"
        "@p bra A; ld.u32 r4, [d4]; bra.uni B; A: wmma.load.a.sync.aligned.row.m16n16k16.f16 {r5}, [d4], "
        "r2;\n"
        "B: setp.lt.u32 p, r1, 9; @!p bra C; st.u32 [d4+4], r4; C:\n"
        "D: mad.wide.s32 d3, r2, 4, d2; ld.u32 r4, [d3]; add.s32 r2, r2, 2; setp.lt.s32 q, r2, r1; @q bra "
        "D;\n"
        "mov.u32 r3, t; st.shared.f32 [r3], f5; bar.sync 0; cp.async.ca.shared.global [r3], [d4], 4, r1;\n"
        "{ .param .b64 x; st.param.b64 [x], d5; .param .b64 y; call (y), f, (x); ld.param.b64 d7, [y]; }\n"
        "cvta.local.u64 d8, l; ld.const.u32 r4, [c+4]; st.u32 [d7], r4; shfl.sync.up.b32 r5|p, r4, 1, 0, "
        "-1;\n"
        "ldmatrix.sync.aligned.m8n8.x4.shared.b16 {r5, r6, r7, r8}, [d]; setp.eq.u32 p, r5, 0; @p bra L; }");
}

static void try_checks(const uint8_t *bytes, size_t size, unsigned checks) {
    struct ptx_module *module = ptx_module_open((const char *)bytes, size);
    struct ptx_rewrite rewrite = ptx_rewrite(module, "k", (struct ptx_options){.checks = checks});
    ptx_module_close(module);
    DEMAND((rewrite.text != NULL) == (rewrite.reason[0] == '\0') && is_printable(rewrite.reason));
    DEMAND(rewrite.given_root_count <= rewrite.root_count);
    for (size_t i = 0; i < rewrite.site_count; i++) DEMAND(rewrite.sites[i].root <= rewrite.root_count);
    ptx_rewrite_release(&rewrite);
}

void try_input(const uint8_t *bytes, size_t size) {
    static const unsigned sets[] = {~(unsigned)CHECK_NARROWLY, ~0U, FEWEST_CHECKS, NO_CHECKS};
    FOR_EACH_ITEM (checks, sets) try_checks(bytes, size, *checks);
}
