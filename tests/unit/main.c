#include "unit.h"

enum { TIME_LIMIT_S = 60 };

static SRunner *runner;

// Constructors run file by file.
void add_test(const TTest *test, int runs) {
    static const char *file = "";
    static TCase *tests;
    if (!runner) runner = srunner_create(NULL);
    if (strcmp(file, test->file) != 0) {
        file = test->file;
        tests = tcase_create(base_name(file));
        tcase_set_timeout(tests, TIME_LIMIT_S);
        Suite *suite = suite_create(base_name(file));
        suite_add_tcase(suite, tests);
        srunner_add_suite(runner, suite);
    }
    tcase_add_loop_test(tests, test, 0, runs);
}

int main(void) {
    srunner_run_all(runner, CK_ENV);
    bool passed = srunner_ntests_run(runner) > 0 && srunner_ntests_failed(runner) == 0;
    srunner_free(runner);
    return passed ? EXIT_SUCCESS : EXIT_FAILURE;
}
