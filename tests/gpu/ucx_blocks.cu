// Prints what UCX takes each kind of block for, and whether it can send one to itself. The first round's
// blocks are older than UCX's context.
#include <cuda.h>
#include <stdio.h>
#include <ucp/api/ucp.h>
#include <vector>

enum Kind { DEVICE, DRIVER, PITCHED, POOL, MANAGED, PINNED, KINDS };

struct Block {
    Kind kind;
    size_t size;
    void *bytes;
};

__global__ void number(char *bytes, size_t size) {
    for (size_t i = threadIdx.x; i < size; i += blockDim.x) bytes[i] = i;
}

static std::vector<Block> allocate_each_kind() {
    std::vector<Block> blocks;
    for (size_t size : {1000, 5 << 20})
        for (int kind = 0; kind < KINDS; kind++) {
            void *bytes = nullptr;
            size_t pitch;
            if (kind == DEVICE) cudaMalloc(&bytes, size);
            if (kind == DRIVER) cuMemAlloc((CUdeviceptr *)&bytes, size);
            if (kind == PITCHED) cudaMallocPitch(&bytes, &pitch, size, 1);
            if (kind == POOL) cudaMallocAsync(&bytes, size, 0);
            if (kind == MANAGED) cudaMallocManaged(&bytes, size);
            if (kind == PINNED) cudaMallocHost(&bytes, size);
            number<<<1, 256>>>((char *)bytes, size);
            blocks.push_back({(Kind)kind, size, bytes});
        }
    cudaDeviceSynchronize();
    return blocks;
}

static int release(const Block &block) {
    if (block.kind == DRIVER) return cuMemFree((CUdeviceptr)block.bytes);
    return block.kind == PINNED ? cudaFreeHost(block.bytes) : cudaFree(block.bytes);
}

struct Loopback {
    ucp_context_h context;
    ucp_worker_h worker;
    ucp_ep_h endpoint;

    bool open() {
        ucp_params_t features = {UCP_PARAM_FIELD_FEATURES, UCP_FEATURE_TAG};
        ucp_worker_params_t defaults = {};
        ucp_address_t *own;
        size_t length;
        if (ucp_init(&features, nullptr, &context) || ucp_worker_create(context, &defaults, &worker) ||
            ucp_worker_get_address(worker, &own, &length))
            return false;
        ucp_ep_params_t to_itself = {UCP_EP_PARAM_FIELD_REMOTE_ADDRESS, own};
        return ucp_ep_create(worker, &to_itself, &endpoint) == UCS_OK;
    }

    const char *type_of(const Block &block) {
        ucp_mem_map_params_t range = {UCP_MEM_MAP_PARAM_FIELD_ADDRESS | UCP_MEM_MAP_PARAM_FIELD_LENGTH,
                                      block.bytes, block.size};
        ucp_mem_attr_t attributes = {UCP_MEM_ATTR_FIELD_MEM_TYPE};
        ucp_mem_h mapping;
        if (ucp_mem_map(context, &range, &mapping)) return "unmappable";
        ucp_mem_query(mapping, &attributes);
        ucp_mem_unmap(context, mapping);
        return ucs_memory_type_names[attributes.mem_type];
    }

    bool sends(const Block &block) {
        std::vector<char> copy(block.size);
        ucp_request_param_t defaults = {};
        for (void *request : {ucp_tag_recv_nbx(worker, copy.data(), block.size, 1, ~0UL, &defaults),
                              ucp_tag_send_nbx(endpoint, block.bytes, block.size, 1, &defaults)}) {
            if (!UCS_PTR_IS_PTR(request)) continue;
            while (ucp_request_check_status(request) == UCS_INPROGRESS) ucp_worker_progress(worker);
            ucp_request_free(request);
        }
        return copy.back() == (char)(block.size - 1);
    }
};

int main() {
    cudaFree(nullptr);
    std::vector<Block> blocks = allocate_each_kind();
    Loopback ucx;
    if (!ucx.open()) return 1;
    for (int round = 0; round < 3; round++) {
        if (round) blocks = allocate_each_kind();
        for (const Block &block : blocks) {
            printf("kind %d of %zu B is %s, ", block.kind, block.size, ucx.type_of(block));
            printf("sent %d, ", ucx.sends(block));
            printf("freed %d\n", release(block));
        }
    }
    return 0;
}
