// What a kernel may do, as far as its PTX shows.
#pragma once

#include "tool/ptx/provenance.h"

struct ptx_facts find_facts(const struct origins *origins);
