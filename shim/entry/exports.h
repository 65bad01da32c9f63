// The exported wrappers.
#pragma once

#include "api/call.h"

// In the order of enum call_id.
extern void (*const call_wrappers[CALL_COUNT])(void);
