// The timeline file: an array of events in the Chrome trace format. It is whole JSON after every write.
#pragma once

#include "tool/base/json_text.h"

// Makes an empty file an empty array.
void trace_create(void);
void trace_name_process(const char *program);

// The payload of a WIRE_TIMELINE, with a NUL after it.
void trace_add_batch(const char *batch, size_t length);
void trace_add_finding(const json_t *finding);
