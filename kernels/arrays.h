// A typed device array, for programs whose fault lies in the values and not in the allocation.
#pragma once
#include "check.h"

template <typename T> struct DeviceArray {
    T *data;
    size_t count;

    // Leaves the memory fresh.
    explicit DeviceArray(size_t count) : count(count) { CHECK(cudaMalloc(&data, count * sizeof(T))); }
    explicit DeviceArray(const std::vector<T> &values) : DeviceArray(values.size()) { upload(values); }
    DeviceArray(size_t count, T value) : DeviceArray(std::vector<T>(count, value)) {}
    DeviceArray(const DeviceArray &) = delete;
    ~DeviceArray() { cudaFree(data); }

    void upload(const std::vector<T> &values) {
        CHECK(cudaMemcpy(data, values.data(), count * sizeof(T), cudaMemcpyHostToDevice));
    }

    std::vector<T> download() const {
        std::vector<T> values(count);
        CHECK(cudaMemcpy(values.data(), data, count * sizeof(T), cudaMemcpyDeviceToHost));
        return values;
    }

    bool holds_only(T value) const { return download() == std::vector<T>(count, value); }
};
