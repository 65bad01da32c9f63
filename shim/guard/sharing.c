#include "guard/sharing.h"

#include "base/lock.h"
#include "base/thread.h"
#include "common/text.h"
#include "guard/pages.h"
#include "guard/peers.h"
#include "real/driver.h"
#include "real/program_code.h"
#include "report/helper.h"

#include <errno.h>
#include <sys/random.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#define HANDLE_MAGIC "cudagd01"

struct shared_block {
    char magic[8];
    uint64_t owner; // Names the owner's socket.
    uint64_t secret;
    uint64_t address; // In the owner.
    uint64_t offset, size, mapped;
    uint64_t unused;
};
_Static_assert(sizeof(struct shared_block) == sizeof(CUipcMemHandle), "it takes the place of a handle");

static int listener = -1;
static uint64_t own_name;

static socklen_t address_of(uint64_t owner, struct sockaddr_un *address) {
    *address = (struct sockaddr_un){.sun_family = AF_UNIX};
    struct text name =
        text_in(address->sun_path + 1, sizeof address->sun_path - 1); // Abstract: leaves no file.
    text_add(&name, "cudaguard-%lx", owner);
    return (socklen_t)(offsetof(struct sockaddr_un, sun_path) + 1 + name.length);
}

static void set_timeout(int connection, time_t seconds) {
    setsockopt(connection, SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){seconds, 0}, sizeof(struct timeval));
}

// One byte that carries one file.
struct file_message {
    char byte;
    struct iovec data;
    struct msghdr message;
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(int))];
};

static struct cmsghdr *prepare_message(struct file_message *file_message) {
    *file_message = (struct file_message){.data = {&file_message->byte, 1}};
    file_message->message = (struct msghdr){.msg_iov = &file_message->data,
                                            .msg_iovlen = 1,
                                            .msg_control = file_message->control,
                                            .msg_controllen = sizeof file_message->control};
    return CMSG_FIRSTHDR(&file_message->message);
}

static int export_file(const struct shared_block *shared) {
    int file = -1;
    HOLD(LOCK_GUARD);
    const struct block *block = block_at(shared->address);
    if (block && block->life == BLOCK_LIVE && block_is_paged(block) && block->extras->secret &&
        block->extras->secret == shared->secret)
        driver.cuMemExportToShareableHandle(&file, block->extras->memory,
                                            CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR, 0);
    return file;
}

static void serve_one(int connection) {
    struct ucred peer;
    struct shared_block shared;
    set_timeout(connection, 2);
    if (getsockopt(connection, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer}) != 0 ||
        peer.uid != geteuid() || recv(connection, &shared, sizeof shared, MSG_WAITALL) != sizeof shared)
        return;
    int file = export_file(&shared);
    if (file < 0) return;
    struct file_message file_message;
    struct cmsghdr *header = prepare_message(&file_message);
    *header = (struct cmsghdr){
        .cmsg_len = CMSG_LEN(sizeof file), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
    memcpy(CMSG_DATA(header), &file, sizeof file);
    sendmsg(connection, &file_message.message, MSG_NOSIGNAL);
    close(file);
}

static void *serve(void *unused) {
    (void)unused;
    for (;;) {
        int connection = accept4(listener, NULL, NULL, SOCK_CLOEXEC);
        if (connection < 0 && (errno == EBADF || errno == ENOTSOCK)) return NULL;
        if (connection < 0) {
            sleep_for(10 * MILLISECOND);
            continue;
        }
        serve_one(connection);
        close(connection);
    }
}

static bool start_serving(void) {
    if (listener >= 0) return true;
    struct sockaddr_un address;
    int file = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (file < 0) return false;
    listener = file_move_high(file);
    bool serving = getrandom(&own_name, sizeof own_name, 0) == sizeof own_name &&
                   bind(listener, (struct sockaddr *)&address, address_of(own_name, &address)) == 0 &&
                   listen(listener, SOMAXCONN) == 0 && thread_start(serve);
    if (!serving) sharing_after_fork();
    return serving;
}

void sharing_after_fork(void) {
    if (listener >= 0) close(listener);
    listener = -1;
}

void sharing_export(struct call *call) {
    const struct memory_request *request = &call->request.memory;
    HOLD(LOCK_GUARD);
    struct block *block = block_at(request->address);
    if (!block || !block_is_paged(block)) return;
    if (block->life != BLOCK_LIVE || block->kind != MEMORY_DEVICE || !request->shared_handle ||
        !range_holds(block->user, request->address)) {
        call_answer(call, CUDA_ERROR_INVALID_VALUE);
        return;
    }
    program_note_ability(CAN_EXPORT_IPC);
    if (!start_serving() ||
        (!block->extras->secret && getrandom(&block->extras->secret, sizeof block->extras->secret, 0) < 0)) {
        call_answer(call, CUDA_ERROR_OPERATING_SYSTEM);
        return;
    }
    struct shared_block shared = {HANDLE_MAGIC,
                                  own_name,
                                  block->extras->secret,
                                  block->user.start,
                                  block->user.start - block->extras->pages.start,
                                  block->user.size,
                                  block->extras->pages.size,
                                  0};
    memcpy(request->shared_handle, &shared, sizeof shared);
    call_answer(call, CUDA_SUCCESS);
}

static int fetch_file(const struct shared_block *shared) {
    struct sockaddr_un address;
    struct file_message file_message;
    struct cmsghdr *header = prepare_message(&file_message);
    int file = -1;
    int connection = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (connection < 0) return -1;
    set_timeout(connection, 60);
    if (connect(connection, (struct sockaddr *)&address, address_of(shared->owner, &address)) == 0 &&
        write_fully(connection, shared, sizeof *shared) &&
        TEMP_FAILURE_RETRY(recvmsg(connection, &file_message.message, MSG_CMSG_CLOEXEC)) == 1 &&
        header->cmsg_type == SCM_RIGHTS)
        memcpy(&file, CMSG_DATA(header), sizeof file);
    close(connection);
    return file;
}

struct earlier_import {
    const struct context *context;
    uint64_t secret;
    uintptr_t address;
};

static void count_if_same(void *record, void *state) {
    struct block *block = record;
    struct earlier_import *import = state;
    if (block->life != BLOCK_LIVE || block->kind != MEMORY_IMPORTED ||
        block->extras->secret != import->secret || block->context != import->context)
        return;
    block->extras->imports++;
    import->address = block->user.start;
}

// Opening a handle twice gives the same address, and must be closed twice.
static uintptr_t reopen(const struct shared_block *shared, const struct context *context) {
    struct earlier_import import = {context, shared->secret, 0};
    HOLD(LOCK_GUARD);
    blocks_visit(count_if_same, &import);
    return import.address;
}

static uintptr_t map_import(const struct shared_block *shared, struct context *context, int file) {
    HOLD(LOCK_GUARD);
    struct block *block = block_new(true);
    if (!block) return 0;
    block->context = context;
    block->kind = MEMORY_IMPORTED;
    block->extras->secret = shared->secret;
    block->extras->imports = 1;
    if (driver.cuMemImportFromShareableHandle(&block->extras->memory, (void *)(uintptr_t)file,
                                              CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR) ||
        pages_adopt(block, shared->mapped) || !block_enter(block)) {
        block_leave(block);
        return 0;
    }
    block->user = (struct range){block->extras->pages.start + shared->offset, shared->size};
    peers_update(block);
    return block->user.start;
}

void sharing_import(struct call *call, struct context *context) {
    const struct memory_request *request = &call->request.memory;
    struct shared_block shared;
    memcpy(&shared, request->shared_handle, sizeof shared);
    if (memcmp(shared.magic, HANDLE_MAGIC, sizeof shared.magic) != 0) return;
    if (listener >= 0 && shared.owner == own_name) {
        call_answer(call, CUDA_ERROR_INVALID_CONTEXT); // As for the driver's own handles.
        return;
    }
    uintptr_t address = reopen(&shared, context);
    int file = address ? -1 : fetch_file(&shared);
    if (file >= 0) {
        address = map_import(&shared, context, file);
        close(file);
    }
    if (address) *(uintptr_t *)request->out = address;
    call_answer(call, address ? CUDA_SUCCESS : CUDA_ERROR_INVALID_HANDLE);
}
