// The host touches memory that the GPU may still be using.
#include "check/explain.h"

// A loop that waits for a flag reads early on purpose. Its line is all that tells it apart.
static bool looks_like_polling(const struct access *access, const struct stack *stack) {
    struct source_call source;
    if (!output_ask_source(stack, "", &source)) return access->block.size <= 64;
    static const char *const signs[] = {"while", "volatile", "atomic", ".load(", ".wait("};
    FOR_EACH_ITEM (sign, signs) {
        if (strstr(source.arguments[0], *sign)) return true;
    }
    return false;
}

bool check_host_race(const struct access *access, uintptr_t address, bool writing, const struct stack *stack,
                     struct finding *finding) {
    if (!writing && looks_like_polling(access, stack)) return false;
    struct allocation allocation;
    finding_start(finding, RULE_HOST_RACE, stack,
                  "host code %s #%lu at offset %lu, without waiting for %s, which %s it",
                  writing ? "wrote to" : "read", access->allocation, address - access->block.start,
                  access_actor(access).text, access->writes ? "writes" : "reads");
    name_kernel(finding, access->launch);
    finding_quote(finding, stack);
    finding_quote(finding, access->stack);
    finding_help(
        finding,
        "that call returns before its work is done: call %s first, or wait for an event recorded after it",
        access->stream == CU_STREAM_LEGACY ? "cudaDeviceSynchronize" : "cudaStreamSynchronize");
    if (allocations_find(access->block.start, &allocation)) note_allocation(finding, &allocation);
    return true;
}
