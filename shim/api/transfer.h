// Reads the copies and sets out of a request, whatever form the call keeps them in.
#pragma once

#include "api/request.h"

// Fills `transfer` with the request's transfer number `index`. False past the last one, or if the
// program's description is unreadable.
bool transfer_at(const struct transfer_request *request, size_t index, struct transfer *transfer);

struct transfer transfer_of_3d(const CUDA_MEMCPY3D *copy);
struct transfer transfer_of_set_node(const CUDA_MEMSET_NODE_PARAMS *set);
// False unless the node that is being added or changed is a copy or a set.
bool transfer_of_node(const struct graph_request *change, struct transfer *transfer);

bool transfer_is_empty(const struct transfer *transfer);

// From the first byte of `operand` that the transfer touches to the last.
struct range transfer_extent(const struct transfer *transfer, const struct operand *operand);

// True if the transfer touches every byte of that extent.
bool transfer_is_dense(const struct transfer *transfer, const struct operand *operand);

static inline bool operand_is_address(const struct operand *operand) {
    return operand->space == SPACE_ANY || operand->space == SPACE_HOST || operand->space == SPACE_DEVICE;
}

static inline enum space space_copied_to(enum cudaMemcpyKind kind) {
    if (kind == cudaMemcpyHostToDevice || kind == cudaMemcpyDeviceToDevice) return SPACE_DEVICE;
    return kind == cudaMemcpyDeviceToHost || kind == cudaMemcpyHostToHost ? SPACE_HOST : SPACE_ANY;
}

static inline enum space space_copied_from(enum cudaMemcpyKind kind) {
    if (kind == cudaMemcpyDeviceToHost || kind == cudaMemcpyDeviceToDevice) return SPACE_DEVICE;
    return kind == cudaMemcpyHostToDevice || kind == cudaMemcpyHostToHost ? SPACE_HOST : SPACE_ANY;
}
