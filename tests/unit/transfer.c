#include "api/transfer.h"

#include "inputs.h"
#include "unit.h"

enum { DEVICE = 0x100000, HOST = 0x200000 };

// The request's last transfer, which must be number `index`.
static struct transfer last_of(struct transfer_request request, size_t index) {
    struct transfer transfer;
    struct transfer beyond;
    ck_assert(transfer_at(&request, index, &transfer));
    ck_assert(!transfer_at(&request, index + 1, &beyond));
    return transfer;
}

static void expect_operand(struct operand found, struct operand expected) {
    ck_assert_int_eq(found.space, expected.space);
    ck_assert_uint_eq(found.address, expected.address);
    ck_assert_uint_eq(found.pitch, expected.pitch);
    ck_assert_uint_eq(found.rows, expected.rows);
}

TEST(in_place) { ck_assert_uint_eq(last_of((struct transfer_request){.only.width = 5}, 0).width, 5); }

TEST(a_set_with_a_negative_pitch_covers_the_rows_below_its_address) {
    CUDA_MEMSET_NODE_PARAMS node = {
        .dst = DEVICE + 16, .pitch = -8UL, .elementSize = 4, .width = 1, .height = 3};
    struct transfer call = {{SPACE_DEVICE, DEVICE + 16, .pitch = -8UL}, .width = 4, .height = 3, .depth = 1};
    struct transfer sets[] = {transfer_of_set_node(&node),
                              last_of((struct transfer_request){.only = call}, 0)};
    FOR_EACH_ITEM (set, sets) {
        expect_operand(set->to, (struct operand){SPACE_DEVICE, DEVICE, .pitch = 8});
        ck_assert_uint_eq(transfer_extent(set, &set->to).size, 20);
    }
}

TEST(offsets_in_2d_move_the_address) {
    CUDA_MEMCPY2D copy = {.srcMemoryType = CU_MEMORYTYPE_HOST,
                          .srcHost = (void *)HOST,
                          .srcDevice = 1,
                          .srcPitch = 100,
                          .srcXInBytes = 3,
                          .srcY = 2,
                          .dstMemoryType = CU_MEMORYTYPE_UNIFIED,
                          .dstDevice = DEVICE,
                          .dstPitch = 512,
                          .WidthInBytes = 40,
                          .Height = 6};
    struct transfer transfer = last_of((struct transfer_request){.form = FORM_2D, .description = &copy}, 0);
    expect_operand(transfer.from, (struct operand){SPACE_HOST, HOST + 203, .pitch = 100});
    expect_operand(transfer.to, (struct operand){SPACE_ANY, DEVICE, .pitch = 512});
    ck_assert(transfer.width == 40 && transfer.height == 6 && transfer.depth == 1);
}

TEST(offsets_in_3d_count_whole_slices) {
    CUDA_MEMCPY3D copy = {.srcMemoryType = CU_MEMORYTYPE_ARRAY,
                          .dstMemoryType = CU_MEMORYTYPE_DEVICE,
                          .dstDevice = DEVICE,
                          .dstPitch = 100,
                          .dstHeight = 10,
                          .dstXInBytes = 1,
                          .dstY = 2,
                          .dstZ = 3,
                          .WidthInBytes = 4,
                          .Height = 5,
                          .Depth = 6};
    struct transfer transfer = last_of((struct transfer_request){.form = FORM_3D, .description = &copy}, 0);
    expect_operand(transfer.to, (struct operand){SPACE_DEVICE, DEVICE + 3201, .pitch = 100, .rows = 10});
    ck_assert(!operand_is_address(&transfer.from));
    ck_assert(transfer.width == 4 && transfer.height == 5 && transfer.depth == 6);
}

TEST(a_batch_takes_one_item_of_each_array) {
    struct transfer transfer = last_of((struct transfer_request){.form = FORM_BATCH,
                                                                 .description = (CUdeviceptr[]){1, DEVICE},
                                                                 .sources = (CUdeviceptr[]){2, HOST},
                                                                 .sizes = (size_t[]){3, 64},
                                                                 .batch = 2},
                                       1);
    expect_operand(transfer.to, (struct operand){SPACE_ANY, DEVICE});
    expect_operand(transfer.from, (struct operand){SPACE_ANY, HOST});
    ck_assert_uint_eq(transfer_extent(&transfer, &transfer.to).size, 64);
}

TEST(a_3d_batch_is_tightly_packed_unless_it_says_otherwise) {
    CUDA_MEMCPY3D_BATCH_OP copy = {.src = {CU_MEMCPY_OPERAND_TYPE_POINTER, .op.ptr = {HOST}},
                                   .dst = {CU_MEMCPY_OPERAND_TYPE_POINTER, .op.ptr = {DEVICE, 64, 8}},
                                   .extent = {4, 5, 6}};
    struct transfer transfer =
        last_of((struct transfer_request){.form = FORM_3D_BATCH, .description = &copy, .batch = 1}, 0);
    expect_operand(transfer.from, (struct operand){SPACE_ANY, HOST, .pitch = 4, .rows = 5});
    expect_operand(transfer.to, (struct operand){SPACE_ANY, DEVICE, .pitch = 64, .rows = 8});
}

TEST(a_set_node_counts_elements) {
    struct transfer transfer = transfer_of_set_node(
        &(CUDA_MEMSET_NODE_PARAMS){DEVICE, 100, .elementSize = 4, .width = 5, .height = 2});
    ck_assert_uint_eq(transfer_extent(&transfer, &transfer.to).size, 120);
    ck_assert_int_eq(transfer.from.space, SPACE_NONE);
}

static const enum transfer_form described_forms[] = {FORM_2D, FORM_3D, FORM_BATCH, FORM_3D_BATCH};

TEST_EACH(an_unreadable_description_gives_no_transfer, described_forms) {
    struct transfer transfer;
    struct transfer_request request = {.form = described_forms[run], .batch = 1};
    ck_assert(!transfer_at(&request, 0, &transfer));
    request.description = fenced("cut", 4);
    ck_assert(!transfer_at(&request, 0, &transfer));
}

TEST(a_huge_extent_does_not_wrap) {
    struct transfer transfer = {{.pitch = (size_t)1 << 63}, .width = 8, .height = 3, .depth = 1};
    ck_assert_uint_eq(transfer_extent(&transfer, &transfer.to).size, SIZE_MAX);
}

TEST(extents_agree_with_walking_every_row) {
    for (int round = 0; round < ROUNDS; round++) {
        struct transfer transfer = {
            .width = random_below(5), .height = random_below(4), .depth = random_below(4)};
        struct operand side = {SPACE_DEVICE, DEVICE, .pitch = transfer.width + random_below(2),
                               .rows = transfer.height + random_below(2)};
        size_t end = 0;
        bool gaps = false;
        for (size_t row = 0; transfer.width && row < transfer.height * transfer.depth; row++) {
            size_t start = (row / transfer.height * side.rows + row % transfer.height) * side.pitch;
            gaps |= start != end;
            end = start + transfer.width;
        }
        REQUIRE(transfer_extent(&transfer, &side).size == end);
        REQUIRE(transfer_is_dense(&transfer, &side) == !gaps && transfer_is_empty(&transfer) == !end);
    }
}
