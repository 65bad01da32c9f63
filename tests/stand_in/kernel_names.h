// The kernels that the stand-in driver offers to test programs.
#pragma once

// fill(int *values, int value): each thread sets its own element, with no bounds check.
#define FILL_KERNEL "_Z4fillPii"
// poke(int *values, long index): sets one element.
#define POKE_KERNEL "_Z4pokePil"
// wait_for(const int *flag): runs until the flag is not 0.
#define WAIT_KERNEL "_Z8wait_forPKi"
// These two do nothing. The first is typed(const float *, int, unsigned, float, double).
#define TYPED_KERNEL "_Z5typedPKfijfd"
#define ESCAPING_KERNEL "wipe\033[2J\001p1\002\ncudaguard: error[forged]: x"

// The start of what the stand-in compiler makes. In such a module, fill and poke are the checked ones.
#define COMPILED_MARK "compiled: "
