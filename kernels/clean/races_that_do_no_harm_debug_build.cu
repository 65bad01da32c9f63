// clean: The same look-alikes of races, where each intrinsic is a function and each address is generic.
// flags: -G
// options: instrument=all
#include "races_that_do_no_harm.cu"
