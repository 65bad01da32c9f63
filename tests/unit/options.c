#include "common/options.h"

#include "inputs.h"
#include "unit.h"

static struct options parsed;
static char problem[512];

static enum options_outcome parse(const char *settings) {
    struct text text = text_in(problem, sizeof problem);
    return options_parse(fenced_string(settings), &parsed, &text);
}

TEST(defaults) {
    ck_assert_int_eq(parse(""), OPTIONS_READ);
    ck_assert(parsed.log == LOG_DISTINCT && parsed.color == COLOR_AUTO && parsed.guard == GUARD_END);
    ck_assert(parsed.exitcode == 66 && parsed.dumps && !parsed.halt_on_error && !*parsed.log_file);
    ck_assert(parsed.launches.first == 1 && parsed.launches.last == UINT64_MAX);
}

static const char *const defaults_spelled_out[] = {
#define OPTION_AS(field, name, type, initial, ...) name "=" initial,
#include "common/options.def"
};

TEST_EACH(every_default_is_valid_and_in_the_help, defaults_spelled_out) {
    TEXT(help, 8192);
    options_describe(&help, "");
    ck_assert_int_eq(parse(defaults_spelled_out[run]), OPTIONS_READ);
    ck_assert_ptr_nonnull(strstr(help.data, defaults_spelled_out[run]));
}

static const char *const spellings[] = {
    "log=calls,halt_on_error=1,log_file=My Log",
    "LOG=Calls,Halt-On-Error=YES,LOG_FILE=My Log",
    " log = calls ,\thalt_on_error , log_file = My Log ",
    "log=calls\r\nhalt_on_error=true\r\nlog_file=My Log\r\n",
    "\n\nlog=calls,,\n \nhalt_on_error=on,log_file=My Log,",
    "log=off,log=calls,halt_on_error=0,halt_on_error,log_file=A longer name,log_file=My Log",
};

TEST_EACH(spellings_of_the_same_settings, spellings) {
    ck_assert_int_eq(parse(spellings[run]), OPTIONS_READ);
    ck_assert(parsed.log == LOG_CALLS && parsed.halt_on_error);
    ck_assert_str_eq(parsed.log_file, "My Log");
}

static const struct {
    const char *settings;
    struct span span;
} spans[] = {{"launches=3", {3, 3}}, {"launches=3 - 5", {3, 5}}, {"launches=3-", {3, UINT64_MAX}}};

TEST_EACH(launch_spans, spans) {
    ck_assert_int_eq(parse(spans[run].settings), OPTIONS_READ);
    ck_assert_mem_eq(&parsed.launches, &spans[run].span, sizeof parsed.launches);
}

static const struct {
    const char *settings, *says;
} mistakes[] = {
    {"colour=never", "there is no option \"colour\"; did you mean \"color\"?"},
    {"logfile=x", "did you mean \"log_file\"?"},
    {"log=off,exit_code=1", "did you mean \"exitcode\"?"},
    {"=1", "there is no option \"\""},
    {"\033[2J=1", "there is no option \"\\x1b[2j\""},
    {"log", "log needs a value"},
    {"log=call", "log must be one of off|distinct|launches|calls, not \"call\""},
    {"log=off exitcode=1", "separate options with commas"},
    {"dumps=2", "dumps must be 0 or 1"},
    {"exitcode=256", "a whole number from 0 to 255"},
    {"exitcode=-1", "a whole number"},
    {"exitcode=", "a whole number"},
    {"exitcode=1x", "a whole number"},
    {"align=0", "a power of two"},
    {"align=24", "a power of two"},
    {"launches=0", "counting from 1"},
    {"launches=5-3", "N, N-M or N-"},
    {"launches=1-18446744073709551616", "N, N-M or N-"},
};

TEST_EACH(a_mistake_is_explained, mistakes) {
    ck_assert_int_eq(parse(mistakes[run].settings), OPTIONS_WRONG);
    ck_assert_msg(strstr(problem, mistakes[run].says), "%s", problem);
}

TEST(help) { ck_assert_int_eq(parse("log=off, HELP"), OPTIONS_WANT_HELP); }

TEST(a_text_is_refused_rather_than_cut) {
    TEXT(settings, 2 * OPTION_TEXT_LIMIT);
    text_add(&settings, "kernel=%0*d", OPTION_TEXT_LIMIT - 1, 0);
    ck_assert_int_eq(parse(settings.data), OPTIONS_READ);
    ck_assert_uint_eq(strlen(parsed.kernel), OPTION_TEXT_LIMIT - 1);
    text_add(&settings, "0");
    ck_assert_int_eq(parse(settings.data), OPTIONS_WRONG);
}

TEST(long_settings_are_refused_rather_than_cut) {
    TEXT(settings, 2 * OPTIONS_LIMIT);
    text_add(&settings, "%*s", OPTIONS_LIMIT - 1, "exitcode=1");
    ck_assert_int_eq(parse(settings.data), OPTIONS_READ);
    ck_assert_uint_eq(parsed.exitcode, 1);
    text_add(&settings, "0");
    ck_assert_int_eq(parse(settings.data), OPTIONS_WRONG);
}

TEST(any_settings_give_values_in_range_or_a_printable_reason) {
    static const char *const names[] = {"log=", "exitcode=", "align=", "launches=", "kernel=", "lo", ""};
    static const char *const pieces[] = {"=", "-", " ", "\r",       "\033", "\377",
                                         "0", "1", "2", "99999999", "off"};
    for (int round = 0; round < 5 * ROUNDS; round++) {
        TEXT(settings, 256);
        for (size_t left = 1 + random_below(2); left > 0; left--) {
            text_add(&settings, ",%s", RANDOM_ITEM(names));
            ADD_RANDOM_PIECES(&settings, pieces, 3);
        }
        if (parse(settings.data) == OPTIONS_WRONG) {
            REQUIRE(*problem && !has_control_characters(problem));
            continue;
        }
        REQUIRE(!*problem && parsed.log >= LOG_OFF && parsed.log <= LOG_CALLS && parsed.exitcode <= 255);
        REQUIRE(__builtin_popcountl(parsed.align) == 1);
        REQUIRE(parsed.launches.first >= 1 && parsed.launches.first <= parsed.launches.last);
    }
}
