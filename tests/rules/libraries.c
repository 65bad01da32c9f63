// The rules about the libraries' calls, from the table's rows to the finding. The library's answers are
// invented.
#include "api/each.h"
#include "base/arena.h"
#include "check/library.h"
#include "facts.h"
#include "state/library_routines.h"

#include <library_types.h>

enum { HANDLE = 1, FLOATS = BYTES / sizeof(float), SIDE = 32, RANKS = 4, NCCL_FLOAT = 7 };
static const float one = 1;
static const float zero = 0;
static int pointer_mode = CUBLAS_POINTER_MODE_HOST;

static int give_stream(uintptr_t handle, uintptr_t *stream) { return (int)(*stream = handle - HANDLE); }
static int give_mode(uintptr_t handle, int *mode) { return *mode = pointer_mode, handle != HANDLE; }
static int give_ranks(uintptr_t handle, int *count) { return *count = RANKS, handle != HANDLE; }
static int give_rank(uintptr_t handle, int *rank) { return *rank = 1, handle != HANDLE; }

#define ANSWER(query, function) [QUERY_##query] = (query_function *)(void (*)(void))(function)
static const struct library_copy copy = {
    {ANSWER(cublasGetStream_v2, give_stream), ANSWER(cublasGetPointerMode_v2, give_mode),
     ANSWER(cusparseGetStream, give_stream), ANSWER(cusparseGetPointerMode, give_mode),
     ANSWER(ncclCommCount, give_ranks), ANSWER(ncclCommUserRank, give_rank)}};

static struct library_call *describe(const char *symbol, const int64_t *values, size_t count) {
    const struct library_function *function = library_function_named(symbol);
    ck_assert_msg(function && strlen(function->types) == count, "%s takes other arguments", symbol);
    struct library_call *call = arena_take(sizeof *call);
    call->call = *new_call(symbol, (struct request){OTHER});
    ((struct call_info *)call->call.info)->layer = function->layer;
    call->call.stream = NULL;
    call->form = library_form_of(symbol);
    call->copy = &copy;
    memcpy(call->values, values, count * sizeof *values);
    library_describe(call);
    return call;
}
#define CALL_OF(symbol, ...) describe(#symbol, (int64_t[]){__VA_ARGS__}, COUNT_OF(((int64_t[]){__VA_ARGS__})))
#define AT(variable) ((int64_t) & (variable))

static bool judge(struct library_call *call, struct finding *finding) {
    check_library_call(call);
    return call_take_finding(&call->call, finding);
}

static int64_t floats(void) { return (int64_t)new_block(MEMORY_DEVICE).range.start; }

static struct library_call *product(int64_t k, const float *alpha, int64_t A, int64_t lda) {
    return CALL_OF(cublasSgemm_v2, HANDLE, 0, 0, SIDE, 1, k, (int64_t)alpha, A, lda, floats(), SIDE, AT(zero),
                   floats(), SIDE);
}

// The last column needs no padding.
RULE_TEST(a_leading_dimension_too_long, BAD_SIZE, "cublasSgemm: lda = 993 makes A 4100 B, but #") {
    return judge(product(2, &one, floats(), FLOATS - SIDE + faulty), finding);
}

RULE_TEST(a_matrix_too_large, BAD_SIZE, "m = 32 and k = 32 make A 4096 B, but #1 has 4092 from offset 4") {
    return judge(product(SIDE, &one, floats() + 4 * faulty, SIDE), finding);
}

RULE_TEST(a_null_matrix_unless_alpha_is_0, BAD_POINTER, "A is NULL") {
    return judge(product(SIDE, faulty ? &one : &zero, 0, SIDE), finding);
}

RULE_TEST(a_null_matrix_unless_it_is_empty, BAD_POINTER, "A is NULL") {
    return judge(product(faulty, &one, 0, SIDE), finding);
}

RULE_TEST(a_freed_matrix, USE_AFTER_FREE, "A is freed device memory") {
    int64_t A = floats();
    if (faulty) allocations_set_freed((uintptr_t)A, new_place());
    return judge(product(SIDE, &one, A, SIDE), finding);
}

RULE_TEST(a_matrix_on_the_host, WRONG_MEMORY_SPACE, "A must be on the device") {
    static float host[FLOATS];
    return judge(
        product(SIDE, &one, faulty ? (int64_t)host : (int64_t)new_block(MEMORY_PINNED).range.start, SIDE),
        finding);
}

RULE_TEST(a_device_scalar_in_host_mode, WRONG_MEMORY_SPACE, "the pointer mode puts alpha on the host") {
    pointer_mode = faulty ? CUBLAS_POINTER_MODE_HOST : CUBLAS_POINTER_MODE_DEVICE;
    return judge(CALL_OF(cublasSscal_v2, HANDLE, FLOATS, floats(), floats(), 1), finding);
}

RULE_TEST(a_host_scalar_in_device_mode, WRONG_MEMORY_SPACE, "cublasSetPointerMode") {
    pointer_mode = faulty ? CUBLAS_POINTER_MODE_DEVICE : CUBLAS_POINTER_MODE_HOST;
    return judge(CALL_OF(cublasSscal_v2, HANDLE, FLOATS, AT(one), floats(), 1), finding);
}

RULE_TEST(a_negative_increment, BAD_SIZE, "cublasScopy_64: incy = -2 makes y") {
    return judge(CALL_OF(cublasScopy_v2_64, HANDLE, FLOATS / 2 + faulty, floats(), 0, floats(), -2), finding);
}

static struct library_call *products(int64_t A, int64_t stride) {
    return CALL_OF(cublasSgemmStridedBatched, HANDLE, 0, 0, SIDE, 1, SIDE, AT(one), A, SIDE, stride, floats(),
                   SIDE, SIDE, AT(one), floats(), SIDE, SIDE, 2);
}

RULE_TEST(a_stride_for_a_shared_matrix, BAD_SIZE, "if all of them share it, strideA is 0") {
    return judge(products(floats(), faulty ? FLOATS : 0), finding);
}

RULE_TEST(a_negative_stride, BAD_SIZE, "strideA = -1 takes A 4 B before the start") {
    return judge(products(floats(), -faulty), finding);
}

RULE_TEST(a_gather_without_room_for_all_ranks, BAD_SIZE,
          "sendcount = 257 and nranks = 4 make recvbuff 4112 B") {
    return judge(CALL_OF(ncclAllGather, floats(), floats(), FLOATS / RANKS + faulty, NCCL_FLOAT, HANDLE, 0),
                 finding);
}

RULE_TEST(a_buffer_that_only_the_root_needs, BAD_SIZE, "recvbuff") {
    return judge(CALL_OF(ncclReduce, floats(), floats() + 4, FLOATS, NCCL_FLOAT, 0, faulty, HANDLE, 0),
                 finding);
}

static void succeed(struct library_call *call) {
    call->has_returned = true;
    library_describe(call);
}

RULE_TEST(a_real_transform_in_place_without_padding, BAD_SIZE, "cufftExecR2C: odata is 4104 B") {
    static const int plan = 3;
    int64_t data = floats();
    succeed(CALL_OF(cufftPlan1d, AT(plan), faulty ? FLOATS : FLOATS - 2, CUFFT_R2C, 1));
    return judge(CALL_OF(cufftExecR2C, plan, data, data), finding);
}

RULE_TEST(a_plan_with_a_callback_is_not_checked, BAD_SIZE, "idata") {
    static const int plan = 3;
    succeed(CALL_OF(cufftPlan2d, AT(plan), SIDE, SIDE, CUFFT_C2C));
    if (!faulty) CALL_OF(cufftXtSetCallback, plan, 0, 0, 0);
    return judge(CALL_OF(cufftExecC2C, plan, floats(), floats(), 1), finding);
}

RULE_TEST(a_generator_for_the_other_side, WRONG_MEMORY_SPACE, "outputPtr must be on the host") {
    static const int64_t generator = 5;
    succeed(faulty ? CALL_OF(curandCreateGeneratorHost, AT(generator), 0)
                   : CALL_OF(curandCreateGenerator, AT(generator), 0));
    return judge(CALL_OF(curandGenerateUniform, generator, floats(), FLOATS), finding);
}

RULE_TEST(a_solvers_workspace_freed_after_the_analysis, USE_AFTER_FREE,
          "cusparseSpSV_solve: the analysis's") {
    enum { SOLVER = 9 };
    static const size_t bytes = BYTES;
    int64_t workspace = floats();
    succeed(CALL_OF(cusparseSpSV_bufferSize, HANDLE, 0, AT(one), 0, 0, 0, CUDA_R_32F, 0, SOLVER, AT(bytes)));
    ck_assert(
        !judge(CALL_OF(cusparseSpSV_analysis, HANDLE, 0, AT(one), 0, 0, 0, CUDA_R_32F, 0, SOLVER, workspace),
               finding));
    if (faulty) allocations_set_freed((uintptr_t)workspace, new_place());
    return judge(CALL_OF(cusparseSpSV_solve, HANDLE, 0, AT(one), 0, 0, 0, CUDA_R_32F, 0, SOLVER), finding);
}

TEST(what_the_library_will_refuse_is_explained_only_once_it_has) {
    static struct finding finding;
    struct library_call *call = product(SIDE, &one, 0, SIDE - 1);
    ck_assert(!judge(call, &finding));
    call->call.status = 7;
    check_library_failure(call, &finding);
    ck_assert_str_eq(
        finding.title,
        "cublasSgemm failed with CUBLAS_STATUS_INVALID_VALUE: lda = 31 is less than the 32 rows of A");
}

static bool touches(const struct library_access *access, size_t element) {
    size_t offset = element * sizeof(float);
    return offset < access->bytes.size && (!access->pitch || offset % access->pitch < access->width);
}

// So that two streams can work on the halves of one matrix.
TEST(an_access_has_only_the_elements_that_are_certain) {
    struct library_access access;
    ck_assert(operand_access(&product(2, &one, floats(), 2 * SIDE)->operands[1], &access));
    ck_assert(touches(&access, SIDE - 1) && !touches(&access, SIDE) && touches(&access, 2 * SIDE) &&
              !access.writes);
    ck_assert(!operand_access(&product(2, &zero, floats(), SIDE)->operands[1], &access));

    struct library_call *update = CALL_OF(cublasSsyr_v2, HANDLE, 0, 4, AT(one), floats(), 1, floats(), 4);
    ck_assert(operand_access(&update->operands[2], &access) && access.writes);
    for (size_t i = 0; i < 16; i++) ck_assert(touches(&access, i) == (i % 5 == 0));

    ck_assert(operand_access(&products(floats(), 2 * FLOATS)->operands[1], &access));
    ck_assert(touches(&access, FLOATS - 1) && !touches(&access, FLOATS));
}

TEST(every_form_in_the_table_is_intercepted) {
    static const char *const symbols[] = {
#define FORM(name, ...) #name,
#define H(name) #name,
#define LARGE(name) #name, FORM(name##_c)
#define ROUTINE(identifier, forms, ...) ALL forms
#include "api/libraries.def"
    };
    FOR_EACH_ITEM (symbol, symbols) {
        ck_assert_msg(library_function_named(*symbol) && library_form_of(*symbol).routine, "%s", *symbol);
    }
}
