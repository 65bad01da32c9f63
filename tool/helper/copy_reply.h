// Lays out a worker's answer for one kernel, as common/instrument_wire.h describes.
#pragma once

#include "common/instrument_wire.h"
#include "tool/binary/ptx_lines.h"
#include "tool/ptx/rewrite.h"

// `reply` says why there is no cubin, or how long it is. Replies from several threads do not mix.
void copy_reply_send(int socket, struct copy_reply reply, const char *kernel,
                     const struct ptx_rewrite *rewrite, const struct ptx_lines *lines, const char *cubin);
