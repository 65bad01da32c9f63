// Loading a library of this name is cudaguard's sign that PyTorch's allocator is ready.
const int is_loaded = 1;
