// The kernels that the stand-in driver offers to test programs.
#pragma once

// fill(int *values, int value): each thread sets its own element, with no bounds check.
#define FILL_KERNEL "_Z4fillPii"
// poke(int *values, long index): sets one element.
#define POKE_KERNEL "_Z4pokePil"
// wait_for(const int *flag): runs until the flag is not 0.
#define WAIT_KERNEL "_Z8wait_forPKi"
// mix(int *into, const int *from): each thread makes its element three times itself, plus the other's.
#define MIX_KERNEL "_Z3mixPiPKi"
// poke_member(struct target {long index; int *values;}) and poke_stored(int **table, long index), which
// sets an element of table[0].
#define POKE_MEMBER_KERNEL "_Z11poke_member6target"
#define POKE_STORED_KERNEL "_Z11poke_storedPPil"
// count_down(int *counter): runs until it has been looked at that many times.
#define COUNT_DOWN_KERNEL "_Z10count_downPi"
// fail(int status): ends with that error.
#define FAIL_KERNEL "_Z4faili"
// Named like NVIDIA's. The first, (const int *values, long index), reads one element. The other is wait_for.
#define VENDOR_KERNEL "_Z11cublas_peekPKil"
#define COLLECTIVE_KERNEL "_Z10ncclKernelPKi"
// These two do nothing. The first is typed(const float *, int, unsigned, float, double).
#define TYPED_KERNEL "_Z5typedPKfijfd"
#define ESCAPING_KERNEL "wipe\033[2J\001p1\002\ncudaguard: error[forged]: x"

// The start of what the stand-in compiler makes. In such a module, fill and poke are the checked ones.
#define COMPILED_MARK "compiled: "
