#include "common/wire.h"

#include <errno.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

enum { MOST_TRIES = 10000 };

void wire_expand(const char *marked, struct text *out, mark_expander *expand) {
    for (;;) {
        size_t plain = strcspn(marked, MARK_OPEN);
        text_add_bytes(out, marked, plain);
        marked += plain;
        size_t length = strcspn(marked, MARK_CLOSE);
        if (!marked[length]) return; // The end, or a mark that a full buffer cut short.
        if (length >= 2) expand((enum mark)marked[1], marked + 2, length - 2, out);
        marked += length + 1;
    }
}

bool wire_send(int socket, enum wire_kind kind, const void *payload, size_t length) {
    struct wire_header header = {kind, (uint32_t)length};
    return write_fully(socket, &header, sizeof header) && write_fully(socket, payload, length);
}

union attachment {
    struct cmsghdr header;
    char bytes[CMSG_SPACE(sizeof(int))];
};

bool wire_send_file(int socket, enum wire_kind kind, const void *payload, size_t length, int file) {
    struct wire_header header = {kind, (uint32_t)length};
    union attachment attachment = {.bytes = {0}};
    attachment.header = (struct cmsghdr){
        .cmsg_len = CMSG_LEN(sizeof file), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
    memcpy(CMSG_DATA(&attachment.header), &file, sizeof file);
    struct msghdr message = {.msg_iov = &(struct iovec){&header, sizeof header},
                             .msg_iovlen = 1,
                             .msg_control = &attachment,
                             .msg_controllen = sizeof attachment};
    // A user may have only so many files in transit, and the helpers are taking theirs.
    for (int tries = 0; file >= 0 && tries < MOST_TRIES; tries++) {
        if (sendmsg(socket, &message, MSG_NOSIGNAL) == sizeof header)
            return write_fully(socket, payload, length);
        if (errno != EINTR && errno != ETOOMANYREFS) break;
        sleep_for(MILLISECOND);
    }
    return wire_send(socket, kind, payload, length);
}

bool wire_receive_header(int socket, struct wire_header *header, int *file) {
    union attachment attachment;
    struct msghdr message = {.msg_iov = &(struct iovec){header, sizeof *header},
                             .msg_iovlen = 1,
                             .msg_control = &attachment,
                             .msg_controllen = sizeof attachment};
    *file = -1;
    if (recvmsg(socket, &message, MSG_WAITALL | MSG_CMSG_CLOEXEC) != sizeof *header) return false;
    if (message.msg_controllen >= CMSG_LEN(sizeof *file))
        memcpy(file, CMSG_DATA(&attachment.header), sizeof *file);
    return true;
}

bool wire_receive(int socket, void *into, size_t length, int patience_ms) {
    for (char *next = into; length > 0;) {
        int ready = poll(&(struct pollfd){socket, POLLIN, 0}, 1, patience_ms);
        ssize_t received = ready > 0 ? read(socket, next, length) : ready;
        if (received < 0 && errno == EINTR) continue;
        if (received <= 0) return false;
        next += received;
        length -= (size_t)received;
    }
    return true;
}
