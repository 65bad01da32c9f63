#include "state/process_state.h"

#include <unistd.h>

struct process_state process_state;

bool process_uses_cuda(void) { return process_state.user == getpid(); }
