// What a call was given in place of a __device__ or __constant__ variable.
#include "base/host_memory.h"
#include "check/explain.h"

bool explain_bad_symbol(struct finding *finding, struct call *call, uintptr_t symbol) {
    struct address_info where;
    uintptr_t pointee = 0;
    struct symbol meant;
    locate(symbol, &where);
    if (where.region == REGION_SYMBOL && where.symbol.shadow.start == symbol) return false;
    start_about_call(finding, RULE_BAD_SYMBOL, call,
                     "needs a __device__ or __constant__ variable, but was given %s",
                     where.region == REGION_SYMBOL ? "a part of one" : region_phrase(&where).text);
    if (where.region == REGION_SYMBOL)
        finding_help(finding, "pass %s itself, with %lu as the offset", where.symbol.name,
                     symbol - where.symbol.shadow.start);
    else if (host_read(&pointee, symbol, sizeof pointee) && symbols_find(pointee, &meant))
        finding_help(finding, "pass %s by name, with no & and no pointer in between", meant.name);
    else if (where.region == REGION_LIVE || holds_device_pointer(symbol, &where.allocation))
        finding_help(finding, "use cudaMemcpy for memory from cudaMalloc");
    else
        finding_help(finding, "pass the variable's bare name, without quotes");
    return true;
}
