#include "common/wire.h"

#include "inputs.h"
#include "unit.h"

#include <sys/socket.h>
#include <unistd.h>

static void bracket(enum mark kind, const char *payload, size_t length, struct text *out) {
    text_add(out, "[%c:%.*s]", kind, (int)length, payload);
}

static void keep(enum mark kind, const char *payload, size_t length, struct text *out) {
    text_add(out, MARK_OPEN "%c%.*s" MARK_CLOSE, kind, (int)length, payload);
}

static const struct {
    const char *marked, *expanded;
} texts[] = {
    {"", ""},
    {"plain %s", "plain %s"},
    {"at " MARK_OPEN "p1a,2b," MARK_CLOSE MARK_OPEN "q" MARK_CLOSE ".", "at [p:1a,2b,][q:]."},
    {"no" MARK_OPEN MARK_CLOSE " kind", "no kind"},
    {"cut " MARK_OPEN "p1a", "cut "},
    {"cut " MARK_OPEN, "cut "},
};

TEST_EACH(marks_are_expanded, texts) {
    TEXT(out, 64);
    wire_expand(fenced_string(texts[run].marked), &out, bracket);
    ck_assert_str_eq(out.data, texts[run].expanded);
}

// The library rewrites each mark before the helper expands it.
TEST(rewriting_marks_first_changes_nothing) {
    static const char *const pieces[] = {MARK_OPEN, MARK_CLOSE, "p", "1a,", "\n"};
    for (int round = 0; round < 5 * ROUNDS; round++) {
        TEXT(marked, 128);
        TEXT(rewritten, 128);
        TEXT(direct, 256);
        TEXT(relayed, 256);
        ADD_RANDOM_PIECES(&marked, pieces, 16);
        wire_expand(fenced_string(marked.data), &direct, bracket);
        wire_expand(marked.data, &rewritten, keep);
        wire_expand(rewritten.data, &relayed, bracket);
        REQUIRE(strcmp(direct.data, relayed.data) == 0);
    }
}

TEST(a_message_arrives_whole_or_not_at_all) {
    int ends[2];
    struct wire_header header;
    char payload[6];
    ck_assert_int_eq(socketpair(AF_UNIX, SOCK_STREAM, 0, ends), 0);
    ck_assert(!wire_receive(ends[1], &header, sizeof header, 0));

    ck_assert(wire_send(ends[0], WIRE_REPORT, "hello", sizeof payload));
    ck_assert(wire_receive(ends[1], &header, sizeof header, -1));
    ck_assert(header.kind == WIRE_REPORT && header.length == sizeof payload);
    ck_assert(wire_receive(ends[1], payload, sizeof payload, -1));
    ck_assert_str_eq(payload, "hello");

    ck_assert(write_fully(ends[0], "cut", 3));
    close(ends[0]);
    ck_assert(!wire_receive(ends[1], &header, sizeof header, -1));
    ck_assert(!wire_send(ends[1], WIRE_LOG, "", 0));
}
