#include "tool/ptx/rewrite.h"

#include "inputs.h"
#include "tool/ptx/scanner.h"
#include "unit.h"

#define HEADER ".version 8.0\n.target sm_90\n.address_size 64\n"

enum { EVERY_CHECK = ~0U >> 1 & ~(unsigned)CHECK_NARROWLY };

static struct ptx_rewrite rewrite_with(struct ptx_options options, const char *text, size_t length) {
    struct ptx_module *module = ptx_module_open(text, length);
    struct ptx_rewrite rewrite = ptx_rewrite(module, "k", options);
    ptx_module_close(module);
    return rewrite;
}

static struct ptx_rewrite rewrite_text(const char *text, size_t length) {
    return rewrite_with((struct ptx_options){.checks = EVERY_CHECK}, text, length);
}

// The kernel has three 64-bit parameters in %a, %b and %c, and a struct `s`.
static void add_kernel(struct text *text, const char *declarations, const char *body) {
    text_add(
        text,
        HEADER
        "%s\n.visible .entry k(.param .u64 a, .param .u64 b, .param .u64 c, .param .align 8 .b8 s[24]) {\n"
        ".reg .b64 %%a, %%b, %%c, %%d<9>; .reg .b32 %%r<9>; .reg .f32 %%f<9>; .reg .pred %%p;\n"
        "ld.param.u64 %%a, [a]; ld.param.u64 %%b, [b]; ld.param.u64 %%c, [c];\n"
        "%s\nret;\n}\n",
        declarations, body);
}

static struct ptx_rewrite rewrite_kernel(const char *declarations, const char *body) {
    TEXT(text, 4096);
    add_kernel(&text, declarations, body);
    return rewrite_text(fenced(text.data, text.length), text.length);
}

// How often `wanted` stands in the copy.
static int count_in_copy(struct ptx_options options, const char *declarations, const char *body,
                         const char *wanted) {
    TEXT(text, 4096);
    add_kernel(&text, declarations, body);
    struct ptx_rewrite rewrite = rewrite_with(options, text.data, text.length);
    ck_assert_msg(rewrite.text, "%s", rewrite.reason);
    int count = 0;
    for (const char *at = rewrite.text; (at = strstr(at, wanted)); at++) count++;
    ptx_rewrite_release(&rewrite);
    return count;
}

static const struct ptx_options only_bounds = {CHECK_BOUNDS};

static void add_uses(struct text *text, unsigned uses) {
    for (unsigned i = 0; i < 4; i++)
        if (uses & 1U << i) text_add(text, "%c", "rwae"[i]);
}

#define COPY_FUNCTION                                                                                        \
    ".func (.param .b64 r) f(.param .b64 x) { .reg .b64 %x; ld.param.b64 %x, [x]; st.param.b64 [r], %x; "    \
    "ret; }"
#define CALL_IT                                                                                              \
    "{ .param .b64 x; st.param.b64 [x], %b; .param .b64 r; call (r), f, (x); ld.param.b64 %d1, [r]; }"

// Each root is "parameter+offset:uses" or "name:uses", and "?" stands for pointers from no root.
static const struct {
    const char *declarations, *body, *roots;
} uses[] = {
    {"", "ld.global.u32 %r1, [%a+4]; st.global.u32 [%b], %r1;", "0+0:r 1+0:w"},
    {"", "red.global.add.u32 [%a], 1; ld.volatile.u32 %r1, [%b];", "0+0:a 1+0:a"},
    {"", "cvta.to.global.u64 %d1, %a; add.s64 %d2, %c, %d1; st.global.u8 [%d2], 0;", "0+0:w"},
    {"", "shl.b64 %d1, %c, 2; add.s64 %d2, %d1, %b; st.u32 [%d2], 0;", "1+0:w"},
    {"", "add.s64 %d2, %c, %b; st.u8 [%d2], 0;", "1+0:w 2+0:w"},
    {"", "ld.u8 %r1, [%b+1]; add.s64 %d2, %c, %b; st.u8 [%d2], 0;", "1+0:rw"},
    {"", "selp.b64 %d1, %a, %c, %p; ld.u32 %r1, [%d1];", "0+0:r 2+0:r"},
    {"", "and.b64 %d1, %a, -16; ld.u32 %r1, [%d1];", "0+0:r"},
    {"", "and.b64 %d1, %a, 15; add.s64 %d2, %b, %d1; ld.u8 %r1, [%d2];", "1+0:r"},
    {"", "mov.b64 %d1, s; ld.param.v2.u64 {%d2, %d3}, [%d1+8]; st.u32 [%d3], 0;", "3+16:w"},
    {"", "ld.u64 %d1, [%a]; st.u32 [%d1], 0;", "0+0:r ?:w"},
    {"", "st.u64 [%a], %b;", "0+0:w 1+0:e"},
    // A difference of pointers may lead anywhere.
    {"", "sub.s64 %d1, %b, %a; add.s64 %d2, %a, %d1; ld.u8 %r1, [%d2];", "0+0:r 1+0:r ?:r"},
    {"", "cvta.to.global.u64 %d3, %a; sub.s64 %d1, %b, %a; add.s64 %d2, %d3, %d1; ld.u8 %r1, [%d2];",
     "0+0:r 1+0:r ?:r"},
    {"", "ld.u64 %d3, [%a]; sub.s64 %d1, %b, %d3; add.s64 %d2, %a, %d1; ld.u8 %r1, [%d2];",
     "0+0:r 1+0:r ?:r"},
    {"", "sub.s64 %d1, %b, %c; ld.u8 %r1, [%d1];", "1+0:r 2+0:r ?:r"},
    // One of two strides does not.
    {"", "ld.u8 %r1, [%a]; sub.s64 %d1, %b, %c; add.s64 %d2, %a, %d1; st.u8 [%d2], 0;", "0+0:rw"},
    {"", "xor.b64 %d1, %a, %b; ld.u8 %r1, [%d1];", "0+0:r 1+0:r ?:r"},
    {".global .u32 g[4]; .global .u32 unused;", "ld.global.u32 %r1, [g+4];", "g:r"},
    {".shared .b8 t[64];", "mov.u32 %r1, t; cp.async.ca.shared.global [%r1], [%c], 16, %r2;", "2+0:r t:w"},
    {COPY_FUNCTION, CALL_IT " st.u32 [%d1], 0;", "1+0:w"},
    {"", "{ .reg .b64 %a; mov.b64 %a, %b; st.u32 [%a], 0; } ld.u32 %r1, [%a]; // st.u32 [%c], 0;",
     "0+0:r 1+0:w"},
};

TEST_EACH(each_root_has_the_uses_that_reach_it, uses) {
    struct ptx_rewrite rewrite = rewrite_kernel(uses[run].declarations, uses[run].body);
    ck_assert_msg(rewrite.text, "%s", rewrite.reason);
    TEXT(found, 200);
    for (const struct ptx_root *root = rewrite.roots; root < rewrite.roots + rewrite.root_count; root++) {
        if (root->name)
            text_add(&found, " %s:", root->name);
        else
            text_add(&found, " %u+%u:", root->parameter, root->offset);
        add_uses(&found, root->uses);
    }
    if (rewrite.facts.other_uses) text_add(&found, " ?:");
    add_uses(&found, rewrite.facts.other_uses);
    ck_assert_str_eq(found.data + 1, uses[run].roots);
    ptx_rewrite_release(&rewrite);
}

#define UNTIL_SET "setp.eq.u32 %p, %r1, 0; @%p bra again;"

static const struct {
    const char *body;
    struct ptx_facts facts;
} facts[] = {
    {"again: ld.global.u32 %r1, [%a];" UNTIL_SET, {0}},
    {"again: ld.volatile.global.u32 %r1, [%a];" UNTIL_SET, {.may_wait_on_memory = true, .has_atomics = true}},
    {"again: atom.cas.b32 %r1, [%a], 0, 1;" UNTIL_SET, {.may_wait_on_memory = true, .has_atomics = true}},
    {"again: ld.acquire.gpu.u32 %r2, [%a]; st.shared.u32 [%r3], %r2; ld.shared.u32 %r1, [%r3];" UNTIL_SET,
     {.may_wait_on_memory = true, .has_atomics = true}},
    {"again: atom.global.add.u32 %r2, [%a], 1;" UNTIL_SET, {.has_atomics = true}},
    {"atom.global.add.u32 %r1, [%a], 1; again: add.s32 %r1, %r1, 1;" UNTIL_SET, {.has_atomics = true}},
    {"again: ld.volatile.shared.u32 %r1, [%r2]; membar.cta;" UNTIL_SET, {0}},
    {"fence.sc.gpu;", {.has_fences = true}},
    {"griddepcontrol.launch_dependents;", {.launches_dependents = true}},
    {"griddepcontrol.wait;", {.first_wait_line = 8}},
    {"again: griddepcontrol.wait;" UNTIL_SET, {.first_wait_line = 1}},
    {"sust.b.1d.b32.trap [%a, {%r1}], {%r2};", {.has_unseen_accesses = true}},
};

TEST_EACH(facts_say_what_the_kernel_may_do, facts) {
    struct ptx_rewrite rewrite = rewrite_kernel("", facts[run].body);
    const struct ptx_facts *expected = &facts[run].facts;
    ck_assert(rewrite.facts.known);
    ck_assert_int_eq(rewrite.facts.may_wait_on_memory, expected->may_wait_on_memory);
    ck_assert_int_eq(rewrite.facts.has_atomics, expected->has_atomics);
    ck_assert_int_eq(rewrite.facts.has_fences, expected->has_fences);
    ck_assert_int_eq(rewrite.facts.launches_dependents, expected->launches_dependents);
    ck_assert_int_eq(rewrite.facts.first_wait_line, expected->first_wait_line);
    ck_assert_int_eq(rewrite.facts.has_unseen_accesses, expected->has_unseen_accesses);
    ptx_rewrite_release(&rewrite);
}

static const struct {
    const char *declarations, *body, *reason;
    bool has_facts;
} refusals[] = {
    {"", "call %a, (), prototype;", "it calls a function through a pointer", true},
    {".func f() { ret; }", "mov.u64 %d1, f;", "it takes the address of a function", true},
    {".extern .func elsewhere();", "call elsewhere;", "it calls elsewhere, whose PTX is not there", true},
    {".func g(); .func f() { call g; } .func g() { call f; }", "call f;", "it is recursive", true},
    {".global .texref t;", "mov.u64 %d1, t;", "it uses a texture or surface reference", true},
    {"", "ld.u32 %r1, [%a;", "its PTX is not understood at line 8"},
    {"nonsense", "", "its PTX is not understood at line 4"},
};

TEST_EACH(a_kernel_that_cannot_be_copied_is_refused_with_a_reason, refusals) {
    struct ptx_rewrite rewrite = rewrite_kernel(refusals[run].declarations, refusals[run].body);
    ck_assert_ptr_null(rewrite.text);
    ck_assert_str_eq(rewrite.reason, refusals[run].reason);
    ck_assert_int_eq(rewrite.facts.known, refusals[run].has_facts);
    ptx_rewrite_release(&rewrite);
}

TEST(text_past_the_limit_is_refused_unread) {
    struct ptx_rewrite rewrite = rewrite_text(fenced("", 0), (size_t)PTX_MAX_BYTES + 1);
    ck_assert_str_eq(rewrite.reason, "its PTX is too long");
    ptx_rewrite_release(&rewrite);
}

TEST(a_site_gives_its_line_size_and_direction) {
    struct ptx_rewrite rewrite = rewrite_kernel("", "/* two\nlines */ st.global.v2.f32 [%b], {%f1, %f2};");
    const struct ptx_site *site = rewrite.sites;
    ck_assert_uint_gt(rewrite.site_count, 0);
    ck_assert(site->ptx_line == 9 && site->size == 8 && site->action == SITE_WRITE &&
              site->space == SITE_GLOBAL);
    ck_assert_uint_eq(rewrite.roots[site->root - 1].parameter, 1);
    ptx_rewrite_release(&rewrite);
}

TEST(each_object_in_a_frame_reaches_to_the_next) {
    struct ptx_rewrite rewrite = rewrite_kernel(
        "", ".local .b8 __local_depot0[100]; mov.u64 %d1, __local_depot0; cvta.local.u64 %d2, %d1;"
            "add.u64 %d3, %d2, 64; add.u64 %d4, %d1, 0; add.s64 %d5, %d4, 8; add.u64 %d6, %d1, 64; "
            "st.local.u8 [%d5+55], 0; st.local.u8 [%d5+56], 0;");
    ck_assert(rewrite.root_count == 3 && rewrite.roots[1].size == 36 && rewrite.roots[2].size == 64);
    ck_assert(rewrite.site_count == 1 && rewrite.sites[0].root == 3);
    ptx_rewrite_release(&rewrite);
}

#define WMMA(form, rest) "wmma.load." form " {%r1}, [t" rest ";"

// The array has 512 bytes. An access that surely fits needs no check, and so has no site.
static const struct {
    const char *body;
    bool fits;
} tiles[] = {
    {WMMA("a.sync.aligned.row.m16n16k16.shared.f16", "]"), true},
    {WMMA("a.sync.aligned.row.m16n16k16.shared.f16", "+2]"), false},
    {WMMA("a.sync.aligned.row.m8n32k16.shared.s8", "+48], 64"), true},
    {WMMA("a.sync.aligned.col.m8n32k16.shared.s8", "], 64"), false},
    {WMMA("b.sync.aligned.row.m32n8k16.shared.s8", "+24], 32"), true},
    {WMMA("b.sync.aligned.row.m32n8k16.shared.s8", "+25], 32"), false},
    {WMMA("b.sync.aligned.col.m16n16k8.shared.tf32", "]"), true},
    {WMMA("c.sync.aligned.row.m16n16k8.shared.f32", "]"), false},
    {"mov.b32 %r2, 8;" WMMA("c.sync.aligned.row.m8n8k4.shared.f64", "], %r2"), true},
    {"mov.b32 %r2, %tid.y;" WMMA("c.sync.aligned.row.m8n8k4.shared.f64", "], %r2"), false},
};

TEST_EACH(a_tile_reaches_to_the_end_of_its_last_line, tiles) {
    struct ptx_rewrite rewrite = rewrite_kernel(".shared .b8 t[512];", tiles[run].body);
    ck_assert_msg(rewrite.text, "%s", rewrite.reason);
    ck_assert_int_eq(rewrite.site_count == 0, tiles[run].fits);
    ptx_rewrite_release(&rewrite);
}

#define READ_A "ld.global.u32 %r1, [%a];"
#define READ_B "ld.global.u32 %r2, [%b];"

static const struct {
    const char *body;
    int regions;
} regions[] = {
    {READ_A READ_B, 1},
    {"@%p bra x;" READ_A "x: @!%p bra y;" READ_B "y:", 1},
    {"@%p bra x;" READ_A "bra.uni y; x:" READ_B "y:" READ_A, 1},
    {READ_A "bar.sync 0;" READ_B, 2},
    {READ_A "x:" READ_B "@%p bra x;", 2},
    {READ_A "setp.eq.u32 %p, %r1, 0; @%p bra x;" READ_B "x:", 2},
    {READ_A "@%p bra x; ld.param.u32 %r3, [%c]; mad.wide.u32 %b, %r3, 4, %b;" READ_B "x:", 2},
    {"@%p bra x;" READ_A "add.s64 %b, %b, 4; x:" READ_B, 2},
};

TEST_EACH(a_region_ends_where_an_address_or_a_condition_is_not_known_ahead, regions) {
    TEXT(loop, 1024);
    text_add(&loop, "again: %s @%%p bra again;", regions[run].body);
    // Each slow version ends by going back, and only those do so in this way.
    ck_assert_int_eq(count_in_copy(only_bounds, "", loop.data, ";\n\tbra $cg"), regions[run].regions);
}

static const struct {
    const char *body;
    bool may_end_thread;
} runaways[] = {
    {READ_A "@%p bra again;"},
    {READ_A "@%p bra out; bra again; out:"},
    {"bar.sync 0; @%p bra again;"},
    {"wgmma.fence.sync.aligned;" READ_A "@%p bra again;"},
    {READ_A "bar.sync 0; @%p bra again;", true},
    {"@%p bra out;" READ_A "bra again; out:", true},
};

TEST_EACH(a_runaway_loop_ends_its_thread_only_if_it_cannot_just_be_left, runaways) {
    TEXT(loop, 1024);
    text_add(&loop, "again: %s", runaways[run].body);
    // The end of the kernel goes there too.
    ck_assert_int_eq(count_in_copy(only_bounds, "", loop.data, "bra $cg_give_up"),
                     1 + runaways[run].may_end_thread);
}

#define READ_ELEMENT "mad.wide.s32 %d1, %r3, 4, %a; ld.global.u32 %r1, [%d1];"
#define COUNT_UP "add.s32 %r3, %r3, 1; setp.lt.s32 %p, %r3, %r4;"
#define REPEAT COUNT_UP "@%p bra again;"

static const struct {
    const char *body;
    bool is_counted, has_exact_footprint;
} loops[] = {
    {READ_ELEMENT REPEAT, true, true},
    {READ_A "add.s64 %a, %a, %d2;" REPEAT, true, true},
    {READ_ELEMENT COUNT_UP "@!%p bra out; bra again; out:", true, true},
    {READ_ELEMENT "add.s32 %r3, %r3, %r5; setp.gt.s32 %p, %r4, %r3; @%p bra again;", true, true},
    // The access may not be made in every iteration.
    {"@%q bra x;" READ_ELEMENT "x:" REPEAT, true},
    {READ_ELEMENT "@%q bra out;" REPEAT "out:", true},
    // The address does not move evenly.
    {"mul.lo.s32 %r5, %r3, %r3; mad.wide.s32 %d1, %r5, 4, %a; ld.u32 %r1, [%d1];" REPEAT},
    {"mad.wide.s32 %d1, %r1, 4, %a; ld.u32 %r1, [%d1];" REPEAT},
    {READ_A "@%q add.s64 %a, %a, 4;" REPEAT},
    {READ_A "@%q bra x; add.s64 %a, %a, 4; x:" REPEAT},
    {READ_A "add.s64 %a, %a, %d2; add.s64 %d2, %d2, 4;" REPEAT},
    // The number of iterations is not known.
    {READ_ELEMENT "ld.global.u32 %r4, [%b];" REPEAT},
    {READ_ELEMENT "add.s32 %r3, %r3, %r5; setp.ne.s32 %p, %r3, %r4; @%p bra again;"},
    {READ_ELEMENT "@%q bra again;" REPEAT},
    {READ_ELEMENT "x:" REPEAT "@%q bra x;"},
    {READ_ELEMENT "bar.sync 0;" REPEAT},
};

TEST_EACH(a_loop_is_tested_as_a_whole_if_its_addresses_are_known_at_its_start, loops) {
    TEXT(loop, 1024);
    text_add(&loop, ".reg .pred %%q; again: %s", loops[run].body);
    ck_assert_int_eq(count_in_copy(only_bounds, "", loop.data, "vote.sync.any"), loops[run].is_counted);
    ck_assert_int_eq(count_in_copy((struct ptx_options){FEWEST_CHECKS}, "", loop.data, "vote.sync.any"),
                     loops[run].has_exact_footprint);
}

// Each leaves an index in %r1, for an array of 256 words.
static const struct {
    const char *body;
    bool fits;
} indices[] = {
    {"and.b32 %r1, %r2, 255;", true},
    {"and.b32 %r1, %r2, 256;"},
    {"and.b32 %r1, %r2, -256;"},
    {"shr.u32 %r1, %r2, 24;", true},
    {"shr.s32 %r1, %r2, 24;"},
    {"shr.u32 %r1, %r2, 23;"},
    {"rem.u32 %r1, %r2, 256;", true},
    {"rem.s32 %r1, %r2, 256;"},
    {"min.u32 %r1, %r2, 255;", true},
    {"min.s32 %r1, %r2, 255;"},
    {"ld.param.u8 %r1, [s];", true},
    {"ld.param.s8 %r1, [s];"},
    {"mov.u32 %r2, %tid.x; shr.u32 %r1, %r2, 2;", true},
    {"mov.u32 %r1, %tid.x;"},
    {"mov.u32 %r2, %laneid; mad.lo.s32 %r1, %r2, 8, 7;", true},
    {"mov.u32 %r2, %laneid; mad.lo.s32 %r1, %r2, 8, 8;"},
    {"mov.u32 %r2, %laneid; sub.s32 %r1, 31, %r2;", true},
    {"mov.u32 %r2, %laneid; sub.s32 %r1, 30, %r2;"},
    {"mov.u32 %r2, %laneid; xor.b32 %r1, %r2, 224;", true},
    {"mov.u32 %r1, 3; @%p mov.u32 %r1, 255;", true},
    {"mov.u32 %r1, 3; @%p mov.u32 %r1, 256;"},
    {"mov.u32 %r1, 0; again: add.s32 %r1, %r1, 1; @%p bra again;"},
};

TEST_EACH(an_index_that_surely_fits_needs_no_test, indices) {
    TEXT(body, 1024);
    text_add(&body,
             "%s mov.u32 %%r3, t; shl.b32 %%r4, %%r1, 2; add.s32 %%r5, %%r3, %%r4; st.shared.u32 [%%r5], 0;",
             indices[run].body);
    ck_assert_int_eq(count_in_copy(only_bounds, ".shared .align 4 .b8 t[1024];", body.data, "st.shared"),
                     indices[run].fits ? 1 : 2);
}

TEST(a_limit_on_the_threads_of_a_block_bounds_their_numbers) {
    for (int width = 8; width <= 9; width++) {
        TEXT(text, 1024);
        text_add(&text,
                 HEADER ".entry k() .maxntid %d, 4, 1 { .reg .b32 %%r<4>; .shared .b8 t[32]; mov.u32 %%r1, t;"
                        "mov.u32 %%r2, %%tid.y; add.s32 %%r3, %%r1, %%r2; st.shared.u8 [%%r3], 0; }",
                 width);
        struct ptx_rewrite rewrite = rewrite_with(only_bounds, text.data, text.length);
        ck_assert(rewrite.text && rewrite.site_count == (width == 9));
        ptx_rewrite_release(&rewrite);
    }
}

#define ADDRESS "mad.wide.s32 %d1, %r3, 12345, %a;"

static const struct {
    const char *body;
    bool sinks;
} addresses[] = {
    {ADDRESS "bar.sync 0; ld.u8 %r1, [%d1];", true},
    {ADDRESS "add.s64 %d2, %d1, 4; bar.sync 0; ld.u8 %r1, [%d2];", true},
    {ADDRESS "bar.sync 0; mov.u32 %r3, 0; ld.u8 %r1, [%d1];"},
    {ADDRESS "bar.sync 0; @%p bra x; ld.u8 %r1, [%d1]; x: ld.u8 %r2, [%d1];"},
    {"x: ld.u8 %r2, [%d1];" ADDRESS "bar.sync 0; ld.u8 %r1, [%d1]; @%p bra x;"},
};

TEST_EACH(an_address_is_computed_at_its_use_if_that_gives_the_same, addresses) {
    TEXT(text, 4096);
    add_kernel(&text, "", addresses[run].body);
    struct ptx_rewrite rewrite = rewrite_with(only_bounds, text.data, text.length);
    const char *address = strstr(rewrite.text, "12345");
    ck_assert_ptr_nonnull(address);
    ck_assert_int_eq(address > strstr(rewrite.text, "bar.sync"), addresses[run].sinks);
    ptx_rewrite_release(&rewrite);
}

TEST(shared_variables_keep_their_order) {
    struct ptx_rewrite rewrite =
        rewrite_kernel(".shared .b8 first[11];",
                       ".shared .b8 second[22]; st.shared.u8 [second], 0; st.shared.u8 [first], 0;");
    ck_assert(strstr(rewrite.text, "[11];") && strstr(rewrite.text, "[11];") < strstr(rewrite.text, "[22];"));
    ptx_rewrite_release(&rewrite);
}

TEST(units_keep_their_own_names_and_share_visible_ones) {
    TEXT(text, 4096);
    text_add(&text, HEADER ".shared .b8 own[16]; .visible .func f() { st.shared.u8 [own], 0; }\n");
    add_kernel(&text, ".shared .b8 own[32]; .extern .func f();", "st.shared.u8 [own], 0; call f;");
    struct ptx_rewrite rewrite = rewrite_text(text.data, text.length);
    ck_assert_msg(rewrite.text, "%s", rewrite.reason);
    ck_assert(rewrite.root_count == 2 && rewrite.roots[0].size == 32 && rewrite.roots[1].size == 16);
    ptx_rewrite_release(&rewrite);
}

static const struct {
    const char *body;
    bool is_fused;
} roundings[] = {
    {"mul.f32 %f3, %f1, %f2; ld.f32 %f4, [%a]; sub.f32 %f5, %f4, %f3;", true},
    {"mul.rn.f32 %f3, %f1, %f2; ld.f32 %f4, [%a]; sub.f32 %f5, %f4, %f3;", false},
    {"mul.f32 %f3, %f1, %f2; st.f32 [%a], %f3; sub.f32 %f5, %f4, %f3;", false},
    {"mul.f32 %f3, %f1, %f2; @%p ld.f32 %f4, [%a]; sub.f32 %f5, %f4, %f3;", false},
};

TEST_EACH(a_product_is_fused_across_a_check_where_ptxas_would_fuse_it, roundings) {
    struct ptx_rewrite rewrite = rewrite_kernel("", roundings[run].body);
    ck_assert_int_eq(strstr(rewrite.text, "fma.rn.f32") != NULL, roundings[run].is_fused);
    ptx_rewrite_release(&rewrite);
}

static const char *const pieces[] = {"ld.global", "::", ":",  ".reg", "%r1", "{",    "}", "\"",  "//",
                                     "/*",        "*/", "\n", " ",    ";",   "0x1f", "[", "\377"};

TEST(tokens_are_in_order_within_the_text_and_lines_are_counted) {
    for (int round = 0; round < ROUNDS; round++) {
        TEXT(text, 200);
        ADD_RANDOM_PIECES(&text, pieces, 20);
        const char *start = fenced(text.data, text.length);
        struct scanner scanner = scanner_for((struct slice){start, text.length}, 0);
        const char *end = start;
        for (struct slice token = scan(&scanner); token.length; token = scan(&scanner)) {
            REQUIRE(token.at >= end && token.at + token.length <= start + text.length &&
                    !memchr(token.at, '\n', token.length));
            end = token.at + token.length;
        }
        uint32_t lines = 0;
        for (size_t i = 0; i < text.length; i++) lines += text.data[i] == '\n';
        REQUIRE(scanner.line == lines && scanner.next == start + text.length);
    }
}

TEST(damaged_text_gives_a_copy_or_a_printable_reason) {
    int copies = 0;
    for (int round = 0; round < ROUNDS / 2; round++) {
        TEXT(text, 4096);
        size_t index = random_below(COUNT_OF(uses));
        add_kernel(&text, uses[index].declarations, round % 4 ? uses[index].body : RANDOM_ITEM(facts).body);
        // Moving a few characters keeps much of it readable.
        size_t length = 1 + random_below(6);
        memmove(text.data + random_below(text.length - length),
                text.data + random_below(text.length - length), length);
        if (round % 3 == 0) corrupt(text.data, text.length);
        if (round % 7 == 0) text.length = random_below(text.length);
        struct ptx_rewrite rewrite = rewrite_text(fenced(text.data, text.length), text.length);
        REQUIRE((rewrite.text != NULL) == (rewrite.reason[0] == '\0') &&
                !has_control_characters(rewrite.reason));
        copies += rewrite.text != NULL;
        ptx_rewrite_release(&rewrite);
    }
    ck_assert_int_gt(copies, ROUNDS / 40);
}
