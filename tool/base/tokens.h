// Steps through C++ source without being misled by comments and literals.
#pragma once

#include "common/common.h"

bool is_name_letter(char letter);

// Past a comment, number or literal that starts here, or else one byte on.
const char *skip_token(const char *at);
