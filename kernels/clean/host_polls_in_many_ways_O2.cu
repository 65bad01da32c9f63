// clean: The same polling loops, optimised.
// flags: -O2
#include "host_polls_in_many_ways.cu"
