// The budget's turns, and the count that tells launches of one kernel apart.
#include "common/options.h"
#include "facts.h"
#include "state/budget.h"

static size_t grants_among(size_t visits, struct sample_key key) {
    size_t granted = 0;
    while (visits-- > 0) granted += budget_grants(key);
    return granted;
}

// Large enough that the share of the run's time adds nothing that a test could see.
static void spend_percent(uint64_t percent) {
    options.budget = 1000;
    budget_charge(10 * SECOND * percent);
}

TEST(a_short_program_has_every_launch_checked) {
    ck_assert_uint_eq(grants_among(1000, (struct sample_key){"probe"}), 1000);
}

TEST(the_last_of_the_budget_is_kept_for_what_is_new) {
    const struct stack *site = new_place();
    const struct kernel *first = kernel_named("first");
    spend_percent(80);
    ck_assert_uint_eq(budget_spare(), 0);
    const struct sample_key keys[] = {{"probe", first, site},
                                      {"another probe", first, site},
                                      {"probe", kernel_named("second"), site},
                                      {"probe", first, new_place()},
                                      {"probe", first, site, 1}};
    FOR_EACH_ITEM (key, keys) {
        size_t granted = grants_among(100, *key);
        ck_assert(granted >= 4 && granted < 10);
    }
}

TEST(a_suspect_counts_as_new_again) {
    struct launch *launch = LAUNCH_OF(TAKES_INTS, 1, 0, 0);
    spend_percent(80);
    for (int i = 0; i < 100; i++) budget_grants_launch("probe", launch);
    budget_suspect(launch->kernel);
    for (int i = 0; i < 4; i++) ck_assert(budget_grants_launch("probe", launch));
}

TEST(nothing_is_granted_past_the_budget) {
    spend_percent(101);
    ck_assert_uint_eq(grants_among(10, (struct sample_key){"probe"}), 0);
}

TEST(a_grids_number_names_its_launch_unless_a_set_may_have_taken_one) {
    grids_learn_id(grids_count_launch(), 100);
    struct grid_count before_set = grids_count_launch();
    grids_count_possible(1);
    struct grid_count after_set = grids_count_launch();
    for (uint64_t id = 99; id < 106; id++) {
        ck_assert_int_eq(grid_may_have_id(before_set, id), id == 101);
        ck_assert_int_eq(grid_may_have_id(after_set, id), id == 102 || id == 103);
    }
    grids_learn_id(grids_count_launch(), 104);
    ck_assert(grid_may_have_id(before_set, 101) && !grid_may_have_id(before_set, 103));
}
