// fault: A struct is copied to the device while its pointer member still points at host memory.
// expect: error[kernel-fault]
// unless: pageable-access
#include <stdio.h>
#include <vector>

struct Route {
    int legs;
    int *leg_km;
};

__global__ void route_length(const Route *route, int *km) {
    if (threadIdx.x < route->legs) atomicAdd(km, route->leg_km[threadIdx.x]); // BUG-DEVICE
}

int main() {
    std::vector<int> legs(50, 12);
    Route route = {(int)legs.size(), legs.data()};
#ifdef FIXED
    cudaMalloc(&route.leg_km, legs.size() * sizeof(int));
    cudaMemcpy(route.leg_km, legs.data(), legs.size() * sizeof(int), cudaMemcpyHostToDevice);
#endif
    Route *d_route;
    int *d_km, km = 0;
    cudaMalloc(&d_route, sizeof(Route));
    cudaMalloc(&d_km, sizeof(int));
    cudaMemset(d_km, 0, sizeof(int));
    cudaMemcpy(d_route, &route, sizeof(Route), cudaMemcpyHostToDevice); // BUG
    route_length<<<1, 64>>>(d_route, d_km);                             // BUG
    cudaMemcpy(&km, d_km, sizeof(int), cudaMemcpyDeviceToHost);
#ifdef FIXED
    cudaFree(route.leg_km);
#endif
    cudaFree(d_route);
    cudaFree(d_km);
    puts(km == 600 ? "result ok" : "result WRONG");
    return 0;
}
