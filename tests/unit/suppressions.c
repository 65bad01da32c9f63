#include "tool/formats/suppressions.h"

#include "inputs.h"
#include "tool/formats/entry.h"
#include "unit.h"

#include <ctype.h>

static char problem_storage[1024];

static bool parse(struct suppressions *list, const char *text) {
    struct text problem = text_in(problem_storage, sizeof problem_storage);
    return suppressions_parse(list, fenced(text, strlen(text)), strlen(text), &problem);
}

static bool suppresses(const char *text, const json_t *finding) {
    struct suppressions list;
    REQUIRE(parse(&list, text));
    bool matched = suppressions_match(&list, finding);
    suppressions_clear(&list);
    return matched;
}

// A fault with a device line, launched from a line of Python, as the library would send it.
static json_t *python_fault(void) {
    return entry_of_finding(&(struct finding_text){
        "error", "kernel-fault", "ns::scale<float, 2>",
        MARK_OPEN "p@1a 7\tforward\t/my app/model.py" MARK_CLOSE, "a title",
        MARK_OPEN "l3\toperator[]\t/src/view.cuh" MARK_CLOSE MARK_OPEN "hnote" MARK_CLOSE
                  "allocated at " MARK_OPEN "p@1b 9\tsetup\t/my app/data.py" MARK_CLOSE "\n"});
}

static const struct {
    const char *text;
    bool matches;
} cases[] = {
    {"file=model.py; function=forward", true},
    {"file=my app/*.py", true},
    {"library=Python", true},
    {"function=operator[]; file=/src/view.cuh", true},
    {"kernel=*::scale<float,?>", true},
    {"rule=leak\nrule=kernel-*", true},
    {"kernel=scale", false},
    {"file=odel.py", false},
    {"function=setup", false},
    {"function=[e-g]orward", false},
    {"rule=leak; file=model.py", false},
    {"# rule=kernel-fault\n ; \n", false},
    {"", false},
};

TEST_EACH(what_matches, cases) {
    json_t *finding = python_fault();
    ck_assert(suppresses(cases[run].text, finding) == cases[run].matches);
    json_decref(finding);
}

static const struct {
    const char *text, *problem;
} mistakes[] = {
    {"leak", "line 1: \"leak\" is not KEY=PATTERN"},
    {"\r\n\r\nfun=main", "line 3: \"fun\" is no key"},
    {"\rrule=leek", "line 2: \"leek\" is the name of no rule"},
    {"rule=leak file=a.cu", "put ; between terms"},
    {"file=a.cu; file=b.cu", "comes twice"},
    {"file= # nothing", "has no pattern"},
    {"file=\"a b.cu\"", "quotation mark"},
};

TEST_EACH(a_mistake_names_its_line, mistakes) {
    struct suppressions list;
    ck_assert(!parse(&list, mistakes[run].text));
    ck_assert_msg(strstr(problem_storage, mistakes[run].problem), "%s", problem_storage);
}

static bool loads(const char *bytes, size_t length) {
    struct suppressions list;
    struct text problem = text_in(problem_storage, sizeof problem_storage);
    TEXT(path, 64);
    text_add(&path, "/proc/self/fd/%d", file_holding(bytes, length));
    return suppressions_load(&list, path.data, &problem);
}

TEST(limits_are_exact) {
    static char bytes[LARGEST_SUPPRESSIONS_FILE + 1];
    memset(bytes, '\n', sizeof bytes);
    ck_assert(loads(bytes, LARGEST_SUPPRESSIONS_FILE) && !loads(bytes, sizeof bytes));
    memset(bytes, '#', sizeof bytes);
    ck_assert(loads(bytes, LONGEST_SUPPRESSION) && !loads(bytes, LONGEST_SUPPRESSION + 1));
    ck_assert(!loads("\xff\xfer\0u\0", 6) && strstr(problem_storage, "UTF-8"));
}

static void add_sloppily(struct text *text, const char *line) {
    static const char *const blanks[] = {"", "", " ", "\t"};
    static const char *const tails[] = {"", ";", "# rule=leak; x"};
    static const char *const endings[] = {"\n", "\r\n", "\r", "\n \n", "\n# note\r\n"};
    text_add(text, "%s", random_below(4) ? "" : "\xef\xbb\xbf");
    for (; *line; line++)
        text_add(text, "%s%c", RANDOM_ITEM(blanks), random_below(2) ? toupper(*line) : tolower(*line));
    text_add(text, "%s%s%s", RANDOM_ITEM(blanks), RANDOM_ITEM(tails), RANDOM_ITEM(endings));
}

TEST(spacing_case_and_line_endings_change_nothing) {
    json_t *finding = python_fault();
    for (int round = 0; round < ROUNDS; round++) {
        TEXT(text, 2048);
        bool expected = false;
        for (size_t lines = 1 + random_below(3); lines > 0; lines--) {
            size_t index = random_below(COUNT_OF(cases));
            add_sloppily(&text, cases[index].text);
            expected |= cases[index].matches;
        }
        REQUIRE(suppresses(text.data, finding) == expected);
    }
    json_decref(finding);
}

static const char *const pieces[] = {
    "rule", "file", "leak",         "=", "=", ";", "#", " ", "*", "?", "[", "\\", "/", "\n", "\r", "\033",
    "\377", "é",    "\xef\xbb\xbf", "\""};

TEST(any_text_is_read_or_refused_in_printable_words) {
    json_t *finding = python_fault();
    for (int round = 0; round < 5 * ROUNDS; round++) {
        TEXT(text, 256);
        struct suppressions list;
        ADD_RANDOM_PIECES(&text, pieces, 8);
        bool read = parse(&list, text.data);
        REQUIRE(read == !*problem_storage && !has_control_characters(problem_storage));
        suppressions_match(&list, finding);
        suppressions_clear(&list);
    }
    json_decref(finding);
}

TEST(a_suggestion_matches_its_finding_whatever_the_names) {
    for (int round = 0; round < ROUNDS; round++) {
        TEXT(name, 1024);
        TEXT(line, 1024);
        ADD_RANDOM_PIECES(&name, pieces, round % 10 ? 6 : 200);
        json_t *text = json_of_text(name.data);
        json_t *finding = json_pack("{ss sO s[{sO so}]}", "rule", "leak", "kernel", text, "places",
                                    "function", text, "file", text);
        suppression_suggest(&line, finding);
        REQUIRE(!has_control_characters(line.data) && suppresses(line.data, finding));
        json_decref(finding);
    }
}
