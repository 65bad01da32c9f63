// Short ways to write what differs between a faulty program and its twin, for programs with many faults.
#pragma once

#ifdef FIXED
#define FIX(...) __VA_ARGS__
#define CHOOSE(faulty, fixed) fixed
#else
#define FIX(...)
#define CHOOSE(faulty, fixed) faulty
#endif
