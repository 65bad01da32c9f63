// Finds a fault's place in the source before the driver has written its dump.
#pragma once

#include "common/early_dump.h"
#include "common/wire.h"

// False if the code that faulted could not be found. Takes up to half a second.
bool early_site_find(const struct early_dump *fault, struct fault_site *site);
