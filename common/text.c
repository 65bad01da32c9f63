#include "common/text.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

enum { PATIENCE_MS = 1000 };

struct text text_in(char *storage, size_t capacity) {
    storage[0] = '\0';
    return (struct text){storage, capacity, 0};
}

void text_add(struct text *text, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    text_add_list(text, format, arguments);
    va_end(arguments);
}

void text_add_list(struct text *text, const char *format, va_list arguments) {
    size_t room = text->capacity - text->length;
    int wanted = vsnprintf(text->data + text->length, room, format, arguments);
    if (wanted > 0) text->length += smaller((size_t)wanted, room - 1);
}

void text_add_bytes(struct text *text, const char *bytes, size_t length) {
    length = smaller(length, text->capacity - text->length - 1);
    memcpy(text->data + text->length, bytes, length);
    text->length += length;
    text->data[text->length] = '\0';
}

void text_add_untrusted(struct text *text, const char *bytes, size_t length) {
    const unsigned char *unit = (const unsigned char *)bytes;
    for (size_t i = 0; i < length; i++) {
        // U+0080 to U+009F are controls too: one of them opens an escape sequence.
        bool wide_control = unit[i] == 0xc2 && i + 1 < length && unit[i + 1] >= 0x80 && unit[i + 1] <= 0x9f;
        if (wide_control) i++;
        if (wide_control || unit[i] < ' ' || unit[i] == 0x7f)
            text_add(text, "\\x%02x", unit[i]);
        else
            text_add_bytes(text, bytes + i, 1);
    }
}

bool write_fully(int file, const void *bytes, size_t length) {
    sigset_t refusals;
    sigset_t before;
    sigemptyset(&refusals);
    sigaddset(&refusals, SIGPIPE);
    sigaddset(&refusals, SIGXFSZ);
    pthread_sigmask(SIG_BLOCK, &refusals, &before);

    const char *next = bytes;
    while (length > 0) {
        ssize_t written = write(file, next, length);
        if (written < 0 && errno == EINTR) continue;
        // The program may have made its standard error non-blocking.
        if (written < 0 && errno == EAGAIN && poll(&(struct pollfd){file, POLLOUT, 0}, 1, PATIENCE_MS) != 0)
            continue;
        if (written < 0 && (errno == EPIPE || errno == EFBIG))
            sigtimedwait(&refusals, NULL, &(struct timespec){0});
        if (written <= 0) break;
        next += written;
        length -= (size_t)written;
    }
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return length == 0;
}
