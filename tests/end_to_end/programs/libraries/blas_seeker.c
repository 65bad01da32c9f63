// Looks for cuBLAS in each way, before and after loading the library that its argument names.
#include "blas.h"
#include "device.h"

#include <dlfcn.h>

#pragma weak cublasScopy_v2

int main(int count, char **arguments) {
    REQUIRE(!cublasScopy_v2);
    REQUIRE(!dlsym(RTLD_DEFAULT, "cublasScopy_v2") && dlerror() && !dlsym(RTLD_DEFAULT, "MPI_Send"));
    if (count < 2) return 0;

    void *library = dlopen(arguments[1], RTLD_LAZY | RTLD_LOCAL);
    __typeof__(cublasCreate_v2) *create = dlsym(library, "cublasCreate_v2");
    __typeof__(cublasScopy_v2) *copy = dlsym(library, "cublasScopy_v2");
    REQUIRE(copy && !dlerror() && copy == dlsym(library, "cublasScopy_v2"));
    REQUIRE(!dlsym(library, "cublasDgemm_v2") && !dlsym(RTLD_DEFAULT, "cublasScopy_v2"));

    void *handle;
    start_device();
    float *x = device_block(16);
    REQUIRE(create(&handle) == 0 && copy(handle, 5, x, 1, x, 1) == 0);
    REQUIRE(dlclose(library) == 0 && !dlopen(arguments[1], RTLD_LAZY | RTLD_NOLOAD));
}
