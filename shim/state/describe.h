// Launches and pointers in words, the same in the log and in findings.
#pragma once

#include "state/launch.h"

// A short string, returned by value for use within one expression.
struct phrase {
    char text[600];
};

// "launch 3 of scale", "launch 4 (a graph)", or "scale" for a node of a graph.
struct phrase launch_title(const struct launch *launch);
// "`div` in the backward pass".
struct phrase operator_title(struct operator_name made_by);

// "<<<(4,1,1), (256,1,1), 0 B, stream 0>>>"
struct phrase launch_configuration(const struct launch *launch);

// "(#1 4096 B, #2+16 of 64 B, NULL, 1000, 0.5)"
struct phrase launch_arguments(const struct launch *launch);

// "#1 4096 B", "NULL" or "0x7ffc...".
void describe_pointer(struct text *text, uintptr_t address);

struct log_line {
    char text[2048];
};
struct log_line launch_log_line(const struct launch *launch, const char *place);

void describe_number(struct text *text, const struct parameter *parameter, uint64_t bits);
