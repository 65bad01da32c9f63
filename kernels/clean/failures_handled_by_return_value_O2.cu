// clean: The same handled failures, with the tests of their return values optimised.
// flags: -O2
#include "failures_handled_by_return_value.cu"
