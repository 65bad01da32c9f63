#include "api/transfer.h"

#include "base/host_memory.h"

static struct operand typed_operand(CUmemorytype type, const void *host, CUdeviceptr device, size_t x,
                                    size_t y, size_t pitch) {
    struct operand operand = {SPACE_ARRAY, .pitch = pitch};
    if (type == CU_MEMORYTYPE_HOST) operand.space = SPACE_HOST;
    if (type == CU_MEMORYTYPE_DEVICE) operand.space = SPACE_DEVICE;
    if (type == CU_MEMORYTYPE_UNIFIED) operand.space = SPACE_ANY;
    operand.address = (type == CU_MEMORYTYPE_HOST ? (uintptr_t)host : device) + y * pitch + x;
    return operand;
}

// The driver's 2D, 3D and peer descriptions share their field names. A pitch of 0 means packed rows.
#define OPERAND(copy, side, y)                                                                               \
    typed_operand((copy)->side##MemoryType, (copy)->side##Host, (copy)->side##Device,                        \
                  (copy)->side##XInBytes, (y),                                                               \
                  (copy)->side##Pitch ? (copy)->side##Pitch : (copy)->WidthInBytes)

struct transfer transfer_of_3d(const CUDA_MEMCPY3D *copy) {
    struct transfer transfer = {OPERAND(copy, dst, copy->dstZ * copy->dstHeight + copy->dstY),
                                OPERAND(copy, src, copy->srcZ * copy->srcHeight + copy->srcY),
                                .width = copy->WidthInBytes, .height = copy->Height, .depth = copy->Depth};
    transfer.to.rows = copy->dstHeight ? copy->dstHeight : copy->Height;
    transfer.from.rows = copy->srcHeight ? copy->srcHeight : copy->Height;
    return transfer;
}

// The driver lets a set's pitch wrap around, so that its rows go down in memory. cuBLAS clears a vector with
// a negative increment in that way. The same bytes are set if the lowest row comes first.
static struct transfer with_rising_rows(struct transfer set) {
    if ((ptrdiff_t)set.to.pitch >= 0 || set.height <= 1 || set.depth != 1) return set;
    size_t descent = saturating_multiply(set.height - 1, -set.to.pitch);
    if (descent > set.to.address) return set;
    set.to.address -= descent;
    set.to.pitch = -set.to.pitch;
    return set;
}

struct transfer transfer_of_set_node(const CUDA_MEMSET_NODE_PARAMS *set) {
    return with_rising_rows((struct transfer){{SPACE_DEVICE, set->dst, .pitch = set->pitch},
                                              .width = set->width * set->elementSize,
                                              .height = set->height,
                                              .depth = 1});
}

// The structs inside CUgraphNodeParams extend the plain ones.
bool transfer_of_node(const struct graph_request *change, struct transfer *transfer) {
    const CUgraphNodeParams *any = change->any;
    const CUDA_MEMCPY3D *copy =
        any && any->type == CU_GRAPH_NODE_TYPE_MEMCPY ? &any->memcpy.copyParams : change->copy;
    const CUDA_MEMSET_NODE_PARAMS *set =
        any && any->type == CU_GRAPH_NODE_TYPE_MEMSET ? (const void *)&any->memset : change->set;
    if (copy || set) *transfer = copy ? transfer_of_3d(copy) : transfer_of_set_node(set);
    return copy || set;
}

static bool read_item(void *item, size_t size, const void *array, size_t index) {
    return host_read(item, (uintptr_t)array + index * size, size);
}

static bool read_2d(const void *description, struct transfer *transfer) {
    CUDA_MEMCPY2D copy;
    if (!read_item(&copy, sizeof copy, description, 0)) return false;
    *transfer = (struct transfer){OPERAND(&copy, dst, copy.dstY), OPERAND(&copy, src, copy.srcY),
                                  .width = copy.WidthInBytes, .height = copy.Height, .depth = 1};
    return true;
}

static bool read_3d(const void *description, struct transfer *transfer) {
    _Static_assert(sizeof(CUDA_MEMCPY3D) == sizeof(CUDA_MEMCPY3D_PEER), "peer contexts fill reserved fields");
    CUDA_MEMCPY3D copy;
    if (!read_item(&copy, sizeof copy, description, 0)) return false;
    *transfer = transfer_of_3d(&copy);
    return true;
}

static bool says_out_of_order(const CUmemcpyAttributes *list, size_t index) {
    CUmemcpyAttributes attributes;
    return read_item(&attributes, sizeof attributes, list, index) &&
           attributes.srcAccessOrder != CU_MEMCPY_SRC_ACCESS_ORDER_STREAM;
}

static bool is_source_out_of_order(const struct transfer_request *request, size_t index) {
    for (size_t i = request->attribute_count, start; i-- > 0;) {
        if (!read_item(&start, sizeof start, request->attribute_starts, i)) return false;
        if (start <= index) return says_out_of_order(request->attributes, i);
    }
    return false;
}

static bool read_batch(const struct transfer_request *request, size_t index, struct transfer *transfer) {
    *transfer = (struct transfer){.to.space = SPACE_ANY,
                                  .from.space = SPACE_ANY,
                                  .height = 1,
                                  .depth = 1,
                                  .source_out_of_order = is_source_out_of_order(request, index)};
    return read_item(&transfer->to.address, sizeof(CUdeviceptr), request->description, index) &&
           read_item(&transfer->from.address, sizeof(CUdeviceptr), request->sources, index) &&
           read_item(&transfer->width, sizeof(size_t), request->sizes, index);
}

static struct operand batch_operand(const CUmemcpy3DOperand *operand, CUextent3D extent) {
    if (operand->type != CU_MEMCPY_OPERAND_TYPE_POINTER) return (struct operand){.space = SPACE_ARRAY};
    return (struct operand){SPACE_ANY, operand->op.ptr.ptr,
                            .pitch = operand->op.ptr.rowLength ? operand->op.ptr.rowLength : extent.width,
                            .rows =
                                operand->op.ptr.layerHeight ? operand->op.ptr.layerHeight : extent.height};
}

// Beside an array these sizes count elements, so taking them as bytes gives a lower bound.
static bool read_3d_batch(const void *operations, size_t index, struct transfer *transfer) {
    CUDA_MEMCPY3D_BATCH_OP copy;
    if (!read_item(&copy, sizeof copy, operations, index)) return false;
    *transfer =
        (struct transfer){batch_operand(&copy.dst, copy.extent),
                          batch_operand(&copy.src, copy.extent),
                          .width = copy.extent.width,
                          .height = copy.extent.height,
                          .depth = copy.extent.depth,
                          .source_out_of_order = copy.srcAccessOrder != CU_MEMCPY_SRC_ACCESS_ORDER_STREAM};
    return true;
}

bool transfer_at(const struct transfer_request *request, size_t index, struct transfer *transfer) {
    switch (request->form) {
    case IN_PLACE:
        *transfer = request->only;
        if (transfer->from.space == SPACE_NONE) *transfer = with_rising_rows(*transfer);
        if (request->attributes) transfer->source_out_of_order = says_out_of_order(request->attributes, 0);
        return index == 0;
    case FORM_2D: return index == 0 && read_2d(request->description, transfer);
    case FORM_3D: return index == 0 && read_3d(request->description, transfer);
    case FORM_BATCH: return index < request->batch && read_batch(request, index, transfer);
    case FORM_3D_BATCH: return index < request->batch && read_3d_batch(request->description, index, transfer);
    }
    return false;
}

bool transfer_is_empty(const struct transfer *transfer) {
    return transfer->width == 0 || transfer->height == 0 || transfer->depth == 0;
}

struct range transfer_extent(const struct transfer *transfer, const struct operand *operand) {
    if (transfer_is_empty(transfer)) return (struct range){operand->address, 0};
    size_t last_row =
        saturating_add(saturating_multiply(transfer->depth - 1, operand->rows), transfer->height - 1);
    return (struct range){operand->address,
                          saturating_add(saturating_multiply(last_row, operand->pitch), transfer->width)};
}

bool transfer_is_dense(const struct transfer *transfer, const struct operand *operand) {
    return transfer_extent(transfer, operand).size == transfer->width * transfer->height * transfer->depth;
}
