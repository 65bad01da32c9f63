// A mistake that shows only inside two small wrappers, and inside cudart's own template.
static void allocate(float **slot) { cudaMalloc(slot, 64); } // innermost

static void set_up(float *values) { allocate((float **)values); } // middle

int main() {
    set_up(nullptr); // outermost
    return 0;
}
