// clean: A million-key sort built with -G runs long kernels with large stacks on packed temporary storage.
// flags: -G
#include "check.h"
#include <thrust/device_vector.h>
#include <thrust/sort.h>

int main() {
    const unsigned n = 1 << 20;
    std::vector<unsigned> keys(n), values(n);
    for (unsigned i = 0; i < n; i++) {
        keys[i] = i * 2654435761u % n;
        values[i] = ~keys[i];
    }
    thrust::device_vector<unsigned> d_keys(keys), d_values(values);
    thrust::sort_by_key(d_keys.begin(), d_keys.end(), d_values.begin());
    thrust::copy(d_keys.begin(), d_keys.end(), keys.begin());
    thrust::copy(d_values.begin(), d_values.end(), values.begin());
    for (unsigned i = 0; i < n; i++) REQUIRE(keys[i] == i && values[i] == ~i);
    puts("result ok");
    return 0;
}
