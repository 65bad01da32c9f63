// What a program or a test harness can rely on when it runs under cudaguard.
// Nothing here needs the library: a program that includes this header runs without it.
#ifndef CUDAGUARD_H
#define CUDAGUARD_H

// The environment variable that holds the options, as name=value,name=value.
#define CUDAGUARD_OPTIONS_VARIABLE "CUDAGUARD_OPTIONS"

// What each 32-bit word of fresh device memory holds, unless the fill option says otherwise.
// It is NaN as half, bfloat16, float and double.
#define CUDAGUARD_FILL_PATTERN 0xfff5fff5U

#endif
