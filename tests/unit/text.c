#include "inputs.h"
#include "unit.h"

#include <signal.h>
#include <unistd.h>

TEST(what_does_not_fit_is_dropped) {
    TEXT(text, 6);
    text_add(&text, "%d", 123);
    text_add_bytes(&text, "4567", 4);
    text_add(&text, "%d", 89);
    ck_assert_str_eq(text.data, "12345");
    ck_assert_uint_eq(text.length, 5);
}

static const struct {
    const char *given, *shown;
} untrusted[] = {
    {"100%s plain", "100%s plain"},
    {"\033[2J", "\\x1b[2J"},
    {"a\r\nb\t\177", "a\\x0d\\x0ab\\x09\\x7f"},
    {"\001p\002", "\\x01p\\x02"},
    {"\302\233m", "\\x9bm"},                                          // The one-character form of ESC [.
    {"\302\240\303\251\342\200\233", "\302\240\303\251\342\200\233"}, // Letters that share its bytes.
    {"\302", "\302"},
};

TEST_EACH(untrusted_controls_are_spelled_out, untrusted) {
    TEXT(text, 64);
    size_t length = strlen(untrusted[run].given);
    text_add_untrusted(&text, fenced(untrusted[run].given, length), length);
    ck_assert_str_eq(text.data, untrusted[run].shown);
}

TEST(any_bytes_give_a_printable_string_that_fits) {
    for (int round = 0; round < ROUNDS; round++) {
        char bytes[24];
        FOR_EACH_ITEM (byte, bytes) {
            *byte = (char)random_below(256);
        }
        size_t capacity = 1 + random_below(sizeof bytes);
        struct text text = text_in(fenced(bytes, capacity), capacity);
        text_add_untrusted(&text, bytes, random_below(sizeof bytes));
        REQUIRE(text.length == strlen(text.data) && !has_control_characters(text.data));
    }
}

TEST(a_closed_pipe_raises_no_signal) {
    int ends[2];
    ck_assert_int_eq(pipe(ends), 0);
    ck_assert(signal(SIGPIPE, SIG_DFL) != SIG_ERR);
    ck_assert(write_fully(ends[1], "x", 1));
    close(ends[0]);
    ck_assert(!write_fully(ends[1], "x", 1));

    sigset_t blocked;
    pthread_sigmask(SIG_SETMASK, NULL, &blocked);
    ck_assert(!sigismember(&blocked, SIGPIPE));
}
