// clean: A kernel stores a clock() reading, which differs in each run.
// tool: hunt
#define FIXED
#include "../faulty/sum.cu"
