// Writes the lines of a recording. tool/formats/recording.h describes them.
#pragma once

#include "device/scan.h"

void record_launch(const struct launch *launch, const struct scanned_buffer *buffers, size_t count);

// Scans what the transfer wrote or read, and waits for that. So no kernel may be waiting for the host.
void record_transfer(struct call *call, const struct transfer *transfer);
