// clean: Padding and unused tails hold whatever fresh memory does, and no result depends on them.
// tool: hunt
#include "padding_and_partial_output.cu"
