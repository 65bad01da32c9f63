// Links to a call that is newer than cudaguard.
#include "stand_in/future.h"

int main(void) {
    CUcontext context;
    cuInit(0);
    cuDevicePrimaryCtxRetain(&context, 0);
    cuCtxSetCurrent(context);
    return (int)cuStreamFollowContext(NULL);
}
