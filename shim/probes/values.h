// The first NaN and the first Inf are each reported once, and Inf is no news after NaN. Thread-safe.
#pragma once

#include "check/check.h"

bool values_are_news(enum not_finite kind);
void values_report(enum not_finite kind, struct finding *finding);
