// The rules about a call's arguments, and about its failure.
#include "facts.h"
#include "real/driver.h"
#include "state/handles.h"
#include "state/symbols.h"

static bool judge(void (*check)(struct call *call), struct call *call, struct finding *finding) {
    check(call);
    return call_take_finding(call, finding);
}

static struct call *new_transfer(const char *symbol, struct transfer transfer) {
    transfer.height = larger(transfer.height, 1);
    transfer.depth = 1;
    return new_call(symbol,
                    (struct request){TRANSFER, .blocking = true, .transfer = {transfer, .size_argument = 2}});
}

static int host[INTS];

static struct call *new_upload(uintptr_t to, size_t bytes) {
    return new_transfer("cudaMemcpy",
                        (struct transfer){{SPACE_DEVICE, to}, {SPACE_HOST, (uintptr_t)host}, bytes});
}

static struct call *new_download(uintptr_t from, size_t bytes) {
    return new_transfer("cudaMemcpy",
                        (struct transfer){{SPACE_HOST, (uintptr_t)host}, {SPACE_DEVICE, from}, bytes});
}

static uintptr_t new_ints(void) { return new_block(MEMORY_DEVICE).range.start; }

static uintptr_t new_ints_freed_if(bool freed) {
    uintptr_t start = new_ints();
    if (freed) allocations_set_freed(start, new_place());
    return start;
}

static struct call *new_free(uintptr_t address) {
    return new_call("cudaFree", (struct request){RELEASE, .memory = {MEMORY_DEVICE, .address = address}});
}

RULE_TEST(allocation_into_null, BAD_OUT_POINTER, "an & is probably missing") {
    void *pointer;
    struct request request = {ALLOCATE, .memory = {MEMORY_DEVICE, faulty ? NULL : &pointer, .size = BYTES}};
    return judge(check_allocation, new_call("cudaMalloc", request), finding);
}

RULE_TEST(upload_to_the_address_of_a_pointer, EXTRA_AMPERSAND, "the address of a pointer variable") {
    static uintptr_t pointer;
    pointer = new_ints();
    return judge(check_transfer, new_upload(faulty ? (uintptr_t)&pointer : pointer, BYTES), finding);
}

RULE_TEST(upload_to_null, BAD_POINTER, "was given NULL as its destination") {
    return judge(check_transfer, new_upload(faulty ? 0 : new_ints(), BYTES), finding);
}

RULE_TEST(set_of_host_memory, WRONG_MEMORY_SPACE, "needs device memory as its destination") {
    struct transfer set = {{SPACE_DEVICE, faulty ? (uintptr_t)host : new_ints()}, .width = BYTES};
    return judge(check_transfer, new_transfer("cudaMemset", set), finding);
}

RULE_TEST(download_called_an_upload, WRONG_DIRECTION, "use cudaMemcpyDeviceToHost") {
    struct transfer copy = {{faulty ? SPACE_DEVICE : SPACE_HOST, (uintptr_t)host},
                            {faulty ? SPACE_HOST : SPACE_DEVICE, new_ints()},
                            BYTES};
    return judge(check_transfer, new_transfer("cudaMemcpy", copy), finding);
}

RULE_TEST(plain_upload_to_a_device_variable, BAD_SYMBOL, "use cudaMemcpyToSymbol") {
    static int shadow[INTS];
    symbols_add((struct range){(uintptr_t)shadow, sizeof shadow}, "table");
    return judge(check_transfer, new_upload(faulty ? (uintptr_t)shadow : new_ints(), BYTES), finding);
}

RULE_TEST(upload_past_the_end, BAD_SIZE, "has room for 4095") {
    return judge(check_transfer, new_upload(new_ints() + faulty, BYTES), finding);
}

RULE_TEST(pitch_below_the_width, BAD_PITCH, "pitch of only 63 B") {
    struct transfer rows = {{SPACE_DEVICE, new_ints(), .pitch = 64 - faulty}, .width = 64, .height = 4};
    return judge(check_transfer, new_transfer("cudaMemset2D", rows), finding);
}

RULE_TEST(set_to_more_than_a_byte, MEMSET_VALUE, "the value 1000 becomes 0xe8") {
    struct transfer set = {{SPACE_DEVICE, new_ints()}, .width = BYTES, .byte_value = faulty ? 1000 : -1};
    return judge(check_transfer, new_transfer("cudaMemset", set), finding);
}

RULE_TEST(upload_of_a_pointers_size, SIZEOF_POINTER, "sizeof(device) is the size of a pointer") {
    spell_arguments("device", "host", faulty ? "sizeof(device)" : "2 * sizeof(int)");
    return judge(check_transfer, new_upload(new_ints(), sizeof(void *)), finding);
}

RULE_TEST(second_free, DOUBLE_FREE, "already freed") {
    return judge(check_release, new_free(new_ints_freed_if(faulty)), finding);
}

RULE_TEST(free_inside_a_block, BAD_FREE, "16 B inside a block") {
    return judge(check_release, new_free(new_ints() + (faulty ? 16 : 0)), finding);
}

RULE_TEST(download_after_free, USE_AFTER_FREE, "freed device memory as its source") {
    return judge(check_transfer, new_download(new_ints_freed_if(faulty), BYTES), finding);
}

RULE_TEST(wait_for_a_destroyed_stream, BAD_HANDLE, "a stream that no longer exists") {
    struct call *call = new_call("cudaStreamSynchronize", (struct request){WAIT});
    call->stream = (CUstream)host;
    call->names_stream = true;
    handles_create(VALUE_STREAM, (uintptr_t)call->stream, NULL);
    if (faulty) handles_set_destroyed((uintptr_t)call->stream, new_place());
    return judge(check_handles, call, finding);
}

RULE_TEST(line_that_loses_its_blocks, LEAK, "no pointer remains to 15 of the 16") {
    struct allocation latest = new_block(MEMORY_DEVICE);
    ((struct stack *)latest.allocated_at)->live_blocks = 16;
    struct call *call = new_call("cudaMalloc", (struct request){ALLOCATE});
    check_leak(call, &latest, (struct losses){16, faulty ? 15 : 1});
    return call_take_finding(call, finding);
}

static bool judge_failure(struct call *call, CUresult status, struct capture_breaker breaker,
                          struct finding *finding) {
    call->status = (int)status;
    if (!failure_matters(call)) return false;
    check_failure(call, &breaker, finding);
    return true;
}

RULE_TEST(failure_that_is_no_answer, FAILED_CALL, "cudaStreamQuery failed with") {
    return judge_failure(new_call("cudaStreamQuery", (struct request){WAIT}),
                         faulty ? CUDA_ERROR_INVALID_HANDLE : CUDA_ERROR_NOT_READY,
                         (struct capture_breaker){0}, finding);
}

static CUresult give_own_address_as_id(CUcontext context, unsigned long long *id) {
    *id = (uintptr_t)context;
    return CUDA_SUCCESS;
}

static CUcontext current;

static CUresult give_current(CUcontext *context) {
    *context = current;
    return CUDA_SUCCESS;
}

static CUresult give_its_device(CUdevice *device) {
    *device = current != (CUcontext)host;
    return CUDA_SUCCESS;
}

RULE_TEST(event_recorded_on_another_device, WRONG_DEVICE, "an event of device 0 while device 1 was current") {
    driver.cuCtxGetCurrent = give_current;
    driver.cuCtxGetId = give_own_address_as_id;
    driver.cuCtxGetDevice = give_its_device;
    uintptr_t event = (uintptr_t)new_place();
    current = (CUcontext)host;
    handles_create(VALUE_EVENT, event, NULL);
    if (faulty) current = (CUcontext)(host + 1);
    struct call *call = new_call("cudaEventRecord", (struct request){RECORD_EVENT});
    call->arguments = &(struct argument){"event", VALUE_EVENT, sizeof event, &event};
    call->argument_count = 1;
    call->names_stream = true;
    return judge_failure(call, CUDA_ERROR_INVALID_HANDLE, (struct capture_breaker){0}, finding) &&
           finding->rule != RULE_FAILED_CALL;
}

RULE_TEST(capture_that_a_wait_ruined, BROKEN_CAPTURE, "cudaDeviceSynchronize ruined a stream capture") {
    struct capture_breaker breaker = {faulty ? new_place() : NULL,
                                      &(struct call_info){.symbol = "cudaDeviceSynchronize"}};
    return judge_failure(new_call("cudaStreamEndCapture", (struct request){END_CAPTURE}),
                         CUDA_ERROR_STREAM_CAPTURE_INVALIDATED, breaker, finding);
}

static CUresult give_context(CUcontext *context) {
    *context = (CUcontext)host;
    return CUDA_SUCCESS;
}

static CUresult give_context_id(CUcontext context, unsigned long long *id) {
    *id = (uintptr_t)context;
    return CUDA_SUCCESS;
}

static CUresult give_device(CUdevice *device) {
    *device = 0;
    return CUDA_SUCCESS;
}

static bool judge_failed_launch(unsigned threads, CUresult status, struct finding *finding) {
    driver.cuCtxGetCurrent = give_context;
    driver.cuCtxGetId = give_context_id;
    driver.cuCtxGetDevice = give_device;
    struct call *call = new_call("cudaLaunchKernel", (struct request){LAUNCH});
    call->launch = LAUNCH_OF(TAKES_INTS, threads, new_ints(), INTS);
    return judge_failure(call, status, (struct capture_breaker){0}, finding);
}

RULE_TEST(launch_with_no_threads, BAD_LAUNCH, "its block has a dimension of 0") {
    return judge_failed_launch(0, faulty ? CUDA_ERROR_INVALID_VALUE : CUDA_ERROR_DEINITIALIZED, finding);
}

RULE_TEST(launch_for_another_gpu, NO_KERNEL_IMAGE, "has no code for this GPU") {
    return judge_failed_launch(32, faulty ? CUDA_ERROR_NO_BINARY_FOR_GPU : CUDA_ERROR_INVALID_VALUE, finding);
}

RULE_TEST(run_with_no_work, NO_CUDA, "no kernel, copy or allocation was seen") {
    return check_cuda_was_used(!faulty, finding);
}
