// Launches instrumented copies of kernels with no library in between: the least that a host must do to follow
// common/instrumentation.h. A program that includes this is also built as PTX, and takes that file's path.
#pragma once
#include "check.h"

extern "C" {
#include "tool/ptx/rewrite.h"
}

#include <algorithm>
#include <cuda.h>
#include <fstream>
#include <sstream>
#include <string>

#define KERNEL extern "C" __global__ void

const unsigned ALL_CHECKS =
    CHECK_BOUNDS | CHECK_FOOTPRINTS | CHECK_INDEX_OVERFLOW | CHECK_UNWRITTEN | CHECK_UNWRITTEN_SHARED;
// What the library uses unless a block has 2 GiB.
const unsigned USUAL_CHECKS = (ALL_CHECKS & ~CHECK_INDEX_OVERFLOW) | CHECK_RACES | CHECK_NAN;

template <typename T> T *device_zeros(size_t count) {
    T *memory;
    CHECK(cudaMalloc(&memory, count * sizeof(T) + 1));
    CHECK(cudaMemset(memory, 0, count * sizeof(T)));
    return memory;
}

template <typename T> std::vector<T> download(const T *device, size_t count) {
    std::vector<T> copy(count);
    CHECK(cudaMemcpy(copy.data(), device, count * sizeof(T), cudaMemcpyDeviceToHost));
    return copy;
}

template <typename T> void upload(T *device, const std::vector<T> &values) {
    CHECK(cudaMemcpy(device, values.data(), values.size() * sizeof(T), cudaMemcpyHostToDevice));
}

inline std::string read_file(const char *path) {
    std::stringstream contents;
    contents << std::ifstream(path).rdbuf();
    return contents.str();
}

// A module, and the blocks that its kernels are checked against.
struct Host {
    std::string text;
    ptx_module *parsed;
    CUmodule original;
    std::vector<bounds> blocks;
    violation_log *log;
    check_scratch *scratch = device_zeros<check_scratch>(1);
    bounds *table = device_zeros<bounds>(MAX_BLOCKS);
    heap_block *heap = device_zeros<heap_block>(HEAP_SLOTS);
    footprint *footprints = device_zeros<footprint>(FOOTPRINT_STRIPES * MAX_ROOTS + MAX_BLOCKS);
    race_shadow *races = device_zeros<race_shadow>(1);
    uint32_t launches = 0;
    bool is_narrow = false; // See race_parameters.
    enum { MAX_BLOCKS = 256, MAX_ROOTS = 32 };

    explicit Host(std::string ptx) : text(ptx) {
        parsed = ptx_module_open(text.data(), text.size());
        CHECK(cuModuleLoadData(&original, text.c_str()));
        CHECK(cudaMallocHost(&log, sizeof *log));
        clear_results();
    }

    // Declares part of some memory to be a block.
    void declare(const void *start, size_t size, uint32_t state = BOUNDS_LIVE, bool is_written = true) {
        uint64_t shadow = is_written ? 0 : (uint64_t)device_zeros<uint8_t>(size / 4 + 1);
        blocks.push_back({(uint64_t)start, size, 0, state, 0, shadow});
        std::sort(blocks.begin(), blocks.end(), [](auto &a, auto &b) { return a.start < b.start; });
        for (bounds &block : blocks) {
            block.clearance = UINT32_MAX;
            for (const bounds &other : blocks) {
                uint64_t gap = other.start > block.start ? other.start - block.start - block.size
                                                         : block.start - other.start - other.size;
                if (&other != &block && other.state == BOUNDS_LIVE && gap < block.clearance)
                    block.clearance = gap;
            }
        }
        upload(table, blocks);
    }

    bounds bounds_for(uint64_t value) const {
        bounds found = {0, value ? UINT64_MAX : 0, value,
                        uint32_t(value ? BOUNDS_UNKNOWN : BOUNDS_UNREACHABLE)};
        for (const bounds &block : blocks)
            if (value - block.start < block.size + (block.state == BOUNDS_LIVE)) found = block;
        found.value = value;
        if (found.state == BOUNDS_FREED) found.size = 0;
        return found;
    }

    void clear_results() {
        memset(log, 0, sizeof *log);
        CHECK(cudaMemset(scratch, 0, sizeof *scratch));
        CHECK(cudaMemset(footprints, 0, (FOOTPRINT_STRIPES * MAX_ROOTS + MAX_BLOCKS) * sizeof(footprint)));
    }
};

struct Shape {
    dim3 grid, block;
    unsigned shared_bytes = 0;
};

inline void launch(CUfunction function, Shape shape, void **arguments) {
    CHECK(cuLaunchKernel(function, shape.grid.x, shape.grid.y, shape.grid.z, shape.block.x, shape.block.y,
                         shape.block.z, shape.shared_bytes, nullptr, arguments, nullptr));
}

inline int attribute_of(CUfunction function, CUfunction_attribute attribute) {
    int value;
    CHECK(cuFuncGetAttribute(&value, attribute, function));
    return value;
}

// A kernel and its instrumented copy.
struct Copy {
    Host &host;
    struct ptx_rewrite rewrite;
    CUfunction original, function;

    Copy(Host &host, const char *name, unsigned checks) : host(host) {
        CHECK(cuModuleGetFunction(&original, host.original, name));
        unsigned limit = ptx_register_limit(attribute_of(original, CU_FUNC_ATTRIBUTE_NUM_REGS));
        rewrite = ::ptx_rewrite(host.parsed, name, {checks, limit});
        if (!rewrite.text) printf("%s: %s\n", name, rewrite.reason);
        REQUIRE(rewrite.text);
        CUmodule module;
        CHECK(cuModuleLoadData(&module, rewrite.text));
        CHECK(cuModuleGetFunction(&function, module, name));
    }
    Copy(const Copy &) = delete;
    ~Copy() { ptx_rewrite_release(&rewrite); }

    bounds bounds_of(const ptx_root &root, const std::vector<void *> &arguments) const {
        if (root.kind == ROOT_PARAMETER)
            return host.bounds_for(load_word((char *)arguments[root.parameter] + root.offset));
        CUdeviceptr address;
        size_t size;
        CHECK(cuModuleGetGlobal(&address, &size, host.original, root.name));
        return {address, size, address, BOUNDS_LIVE};
    }

    void launch(Shape shape, std::vector<void *> arguments) const {
        struct {
            check_parameters header;
            bounds roots[Host::MAX_ROOTS];
        } added = {};
        added.header.log = (uint64_t)host.log;
        added.header.scratch = (uint64_t)host.scratch;
        added.header.blocks = (uint64_t)host.table;
        added.header.block_count = host.blocks.size();
        added.header.root_footprints = (uint64_t)(host.footprints + Host::MAX_BLOCKS);
        added.header.block_footprints = (uint64_t)host.footprints;
        added.header.heap = (uint64_t)host.heap;
        added.header.races = {(uint64_t)host.races, ++host.launches};
        REQUIRE(host.launches <= RACE_LAST_LAUNCH);
        race_choose_sample(&added.header.races, (uint64_t)shape.grid.x * shape.grid.y * shape.grid.z,
                           host.is_narrow, (uint32_t)(hash_word(1, host.launches) >> 32));
        REQUIRE(rewrite.given_root_count <= Host::MAX_ROOTS);
        for (size_t i = 0; i < rewrite.given_root_count; i++)
            added.roots[i] = bounds_of(rewrite.roots[i], arguments);
        arguments.push_back(&added);
        ::launch(function, shape, arguments.data());
    }
};
