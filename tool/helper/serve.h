// The helper: answers the library's messages until the program ends.
#pragma once

#include <sys/types.h>

int serve_library(pid_t program);
