#include "common/wire.h"

#include <errno.h>
#include <poll.h>
#include <unistd.h>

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
